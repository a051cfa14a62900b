"""The collector's questions, what a user contributes to each sum, and how sums become scores.

Items are positions in the catalogue.
"""

import math
from typing import Annotated

import numpy as np
from msgspec import Meta

from veilmesh.protocols.builtin.cooccurrence import MOST_POPULAR
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.ratings import Positions
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.primitives.learning.pairs import pack_pairs, unpack_pairs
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


_SIGNIFICANT = 2.5  # σ; noise alone passes it in 0.6% of pairs
_POPULARITY_WEIGHT = 0.1
_LEAST_POPULARITY = 1.0  # rows are divided by its root, which noise must not bring near zero


def pair_count(items: int) -> int:
    return items * (items - 1) // 2


def unit_vector(length: int, ones: Positions) -> Floats:
    """Equal at `ones`, and zero elsewhere. With no `ones` it is zero throughout."""
    vector = np.zeros(length)
    vector[ones] = 1 / math.sqrt(max(len(ones), 1))
    return vector


def _places(owned: Positions, chosen: Positions) -> Positions:
    return np.intersect1d(chosen, owned, assume_unique=True, return_indices=True)[1]


def pairs_of(owned: Positions, chosen: Positions) -> Floats:
    """The user's pairs of chosen items: xxᵀ below the diagonal, row by row, scaled to length 1.

    The rest of xxᵀ repeats this or popularity, and would only use up the clip.
    """
    places = _places(owned, chosen)
    pairs = (places * (places - 1) // 2)[:, None] + places
    return unit_vector(pair_count(len(chosen)), pairs[places[:, None] > places])


def most_popular(popularity: Floats, count: int) -> list[int]:
    return sorted(np.argsort(-popularity, kind="stable")[:count].tolist())


def significant(popularity: Floats, chosen: list[int], pairs: Floats, sigma: float) -> Counts:
    return Counts(*pack_pairs(popularity, chosen, pairs, pairs > _SIGNIFICANT * sigma))


class Scorer:
    """`Counts`, checked and unpacked."""

    def __init__(self, model: Counts, items: int) -> None:
        popularity, chosen, pairs, counts = unpack_pairs(model, items, pair_count)
        self._chosen = chosen
        rows, columns = (side[pairs] for side in np.tril_indices(len(chosen), -1))
        together = np.zeros((len(chosen), len(chosen)))
        together[rows, columns] = together[columns, rows] = counts
        roots = np.sqrt(np.maximum(popularity[chosen], _LEAST_POPULARITY))
        self._similarity = together / roots[:, None]
        self._prior: Floats = (
            _POPULARITY_WEIGHT * popularity / popularity.max(initial=_LEAST_POPULARITY)
        )

    def scores(self, owned: Positions) -> Floats:
        scores = self._prior.copy()
        scores[self._chosen] += self._similarity[_places(owned, self._chosen)].sum(axis=0)
        return scores
