"""A model of each item's popularity, and of those pairs of chosen items that stand out."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.core.arrays import Floats, Indices
from veilmesh.protocols.core.ratings import Positions, checked_choice
from veilmesh.protocols.primitives.learning import arrays


class PackedPairs(Protocol):
    """A protocol's own message, whose class names it on the wire."""

    @property
    def popularity(self) -> bytes: ...
    @property
    def chosen(self) -> list[int]: ...
    @property
    def pairs(self) -> bytes: ...
    @property
    def counts(self) -> bytes: ...


class PairModel(NamedTuple):
    popularity: Floats  # one an item
    chosen: Positions
    pairs: Indices  # their places in an upload
    counts: Floats  # one for each of those


def pack_pairs(
    popularity: Floats, chosen: list[int], counts: Floats, stands_out: NDArray[np.bool_]
) -> tuple[bytes, list[int], bytes, bytes]:
    """The fields of a `PackedPairs`, in order."""
    kept = np.flatnonzero(stands_out)
    return arrays.pack(popularity), chosen, arrays.pack_indices(kept), arrays.pack(counts[kept])


def unpack_pairs(model: PackedPairs, items: int, places: Callable[[int], int]) -> PairModel:
    """`places` gives the length of an upload for so many chosen items."""
    chosen = checked_choice(model.chosen, items)
    pairs = arrays.unpack_indices(model.pairs, places(len(chosen)), "the model's pairs")
    popularity = arrays.unpack(model.popularity, items, "the model's popularity")
    counts = arrays.unpack(model.counts, len(pairs), "the model's counts")
    return PairModel(popularity.astype(np.float64), chosen, pairs, counts.astype(np.float64))
