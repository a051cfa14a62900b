"""The collector's questions, what a user adds to each sum, and how the sums become scores.

Items are positions in the catalogue.
"""

from collections.abc import Mapping
from typing import Annotated, NamedTuple

import numpy as np
from msgspec import Meta

from veilmesh.protocols.builtin.transitions import MOST_POPULAR
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.ratings import Positions
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.core.sequences import events
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.learning.pairs import pack_pairs, unpack_pairs
from veilmesh.protocols.primitives.secure_sum.messages import SumQuestion

RECENCY = 0.7  # an item's weight falls by this for each later one
GAP = 0.6  # and a pair's for each item between the two
STANDING_OUT = 5.0  # σ, for an item to be chosen
FEWEST_CHOSEN = 10
CUT = 1.5  # σ, taken off each pair
WEIGHT = 1.5  # of transitions, beside popularity

Chosen = Annotated[list[int], Meta(max_length=MOST_POPULAR)]


class RecentQuery(SumQuestion, frozen=True):
    pass


class TransitionsQuery(SumQuestion, frozen=True):
    chosen: Chosen  # ascending


class Transitions(Message, frozen=True):
    """The model. Arrays are little-endian, 32 bits an entry."""

    popularity: bytes  # floats of at least 1, one an item
    chosen: Chosen
    pairs: bytes  # integers: the places, in an upload, of the pairs that stand out from noise
    counts: bytes  # floats, one for each of those


class History(NamedTuple):
    liked: Positions  # distinct, oldest first
    seen: Positions  # never recommended: also the items that were rated too low

    @classmethod
    def of(cls, rows: Rows, position: Mapping[str, int], rating_above: float) -> "History":
        """Items outside the catalogue are left out."""
        liked = [rows["item"][row] for row in events(rows, rating_above)]
        return cls(
            *(
                np.array([position[item] for item in items if item in position], np.intp)
                for items in (liked, rows["item"])
            )
        )


def recency(count: int) -> Floats:
    return RECENCY ** np.arange(count, dtype=np.float64)[::-1]


def recent_items(liked: Positions, items: int) -> Floats:
    """At length 1, or zero throughout for a user with none."""
    vector, weights = np.zeros(items), recency(len(liked))
    vector[liked] = weights / max(np.sqrt((weights**2).sum()), 1)
    return vector


def _among(liked: Positions, chosen: Positions) -> tuple[Positions, Positions]:
    """Where the user's chosen items are: in their sequence, and among the chosen."""
    when = np.flatnonzero(np.isin(liked, chosen))
    return when, np.searchsorted(chosen, liked[when])


def pairs_of(liked: Positions, chosen: Positions) -> tuple[Positions, Floats]:
    """The entries of `transitions` that are not zero, and their values."""
    when, slots = _among(liked, chosen)
    before, after = np.nonzero(when[:, None] < when)
    gaps = when[after] - when[before]
    weights = GAP ** (gaps - gaps.min(initial=len(liked)))  # or far pairs could all underflow
    return slots[before] * len(chosen) + slots[after], weights / max(np.sqrt((weights**2).sum()), 1)


def transitions(liked: Positions, chosen: Positions) -> Floats:
    """At length 1: a row for each chosen item, which marks those that came after it."""
    vector, (entries, weights) = np.zeros(len(chosen) ** 2), pairs_of(liked, chosen)
    vector[entries] = weights
    return vector


def choose(popularity: Floats, sigma: float, most: int) -> list[int]:
    """The items that stand out from noise. If they are few, no pair of them would, so none."""
    clear = int((popularity > STANDING_OUT * sigma).sum())
    if clear < min(FEWEST_CHOSEN, most, len(popularity)) or clear < 2:
        return []
    return sorted(np.argsort(-popularity, kind="stable")[: min(clear, most)].tolist())


def model_of(
    popularity: Floats, sigma: float, chosen: list[int], pairs: Floats, pair_sigma: float
) -> Transitions:
    counts = pairs - CUT * pair_sigma
    return Transitions(*pack_pairs(np.maximum(popularity, 0) + 1, chosen, counts, counts > 0))


class Scorer:
    """`Transitions`, checked and unpacked."""

    def __init__(self, model: Transitions, items: int) -> None:
        popularity, chosen, pairs, counts = unpack_pairs(model, items, lambda count: count**2)
        if (popularity < 1).any():
            raise Invalid("the model's popularity must be at least 1")
        self._chosen = chosen
        following = np.zeros((len(chosen), len(chosen)))
        following.flat[pairs] = counts
        self._following = WEIGHT * following / np.sqrt(popularity[chosen])[:, None]
        self._prior: Floats = popularity / popularity.max()

    def scores(self, liked: Positions) -> Floats:
        scores, (when, slots) = self._prior.copy(), _among(liked, self._chosen)
        weights = recency(len(liked))[when, None]
        scores[self._chosen] += (weights * self._following[slots]).sum(axis=0)
        return scores
