"""The collector's three questions. Items are positions in the catalogue."""

from typing import Annotated

from msgspec import Meta

from veilmesh.protocols.builtin.cooccurrence.settings import MOST_POPULAR
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.primitives.secure_sum.messages import SumQuestion

Chosen = Annotated[list[int], Meta(max_length=MOST_POPULAR)]


class PopularityQuery(SumQuestion, frozen=True):
    pass


class PairsQuery(SumQuestion, frozen=True):
    chosen: Chosen  # ascending


class Counts(Message, frozen=True):
    """The model. Arrays are little-endian, 32 bits an entry."""

    popularity: bytes  # floats, one an item
    chosen: Chosen
    pairs: bytes  # integers: the places, in an upload, of the pairs that stand out from noise
    counts: bytes  # floats, one for each of those
