"""What the collector and the terminals of dp-mf tell each other."""

from typing import Annotated

from msgspec import Meta

from veilmesh.protocols.core.outputs import ItemModel
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.primitives.privacy.bounded import STEPS

Position = Annotated[int, Meta(ge=0, lt=2**31)]  # in the catalogue
Noised = Annotated[int, Meta(ge=0, le=STEPS)]
Number = Annotated[float, Meta(ge=-1e30, le=1e30)]  # which rules out NaN too


class RatingsQuery(Message, frozen=True):
    pass


class RatingsReport(Message, frozen=True):
    items: list[Position]  # rising
    values: list[Noised]  # one for each item, or none under gradient perturbation


class ErrorsQuery(Message, frozen=True):
    epoch: int
    predictions: list[Number]  # one for each of the terminal's items


class ErrorsReport(Message, frozen=True):
    errors: list[Noised]


class Portion(Message, frozen=True):
    """What the collector has learnt and drawn for one user."""

    bias: Number
    factors: list[Number]
    negatives: list[Position]


class Trained(Message, frozen=True):
    model: ItemModel
