"""What the parties of a `fesog` run say. Arrays are packed by `learning.arrays`."""

from veilmesh.protocols.core.outputs import ItemModel
from veilmesh.protocols.core.party import Step
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.primitives.secure_sum.messages import SumQuestion

CENSUS = Step(0, "census")


class Census(SumQuestion, frozen=True):
    """Collector to all: which items do you have, and what is your mean?"""


class PackedModel(Message, frozen=True):
    biased: bytes  # a bit for each item of the catalogue: whether it has a bias of its own
    embedded: bytes  # likewise, an embedding
    parameters: bytes


class SocialModel(ItemModel, frozen=True, kw_only=True):
    """The collector's output, with the final model as terminals got it."""

    whole: PackedModel


class Train(SumQuestion, frozen=True):
    """Collector to a cohort."""

    model: PackedModel


class Finish(Message, frozen=True):
    """Collector to all: fit yourself to this model, and keep the result."""

    model: PackedModel


class WantEmbedding(Message, frozen=True):
    """Terminal to friend: yours, as it was before this step's round."""


class Embedding(Message, frozen=True):
    values: bytes  # empty if it has none yet


class PaperModel(Message, frozen=True):
    """In the paper's method the collector holds everything."""

    network: bytes
    items: bytes
    users: bytes


class PaperTrain(Message, frozen=True):
    model: PaperModel


class PaperFinish(Message, frozen=True):
    model: PaperModel


class SparseGradient(Message, frozen=True):
    """All empty if the terminal has nothing to teach."""

    items: bytes = b""  # catalogue positions, real and pseudo alike
    values: bytes = b""  # for the network, those items, the user, and each friend in roster order
