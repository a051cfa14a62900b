"""The collector's two questions."""

from veilmesh.protocols.core.outputs import ItemModel
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.primitives.secure_sum.messages import SumQuestion


class RatingsQuery(SumQuestion, frozen=True):
    pass


class Biases(Message, frozen=True):
    model: ItemModel
