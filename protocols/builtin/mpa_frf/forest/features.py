"""A column as a few buckets, and the order in which one tree sees them."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.core.arrays import Indices
from veilmesh.protocols.core.randomness import Random

Cells = Sequence[float | str | None]

MOST_FEATURES_A_TREE = 16
_BLANK = -1


@dataclass(frozen=True)
class Feature:
    codes: Indices  # each row's bucket, from 0, or _BLANK
    is_numeric: bool

    def take(self, rows: Indices) -> "Feature":
        return Feature(self.codes[rows], self.is_numeric)

    def coordinates(self) -> NDArray[np.float64]:
        """Points for clustering, of which the furthest two are 1 apart."""
        if not self.is_numeric:
            return np.where(self.codes[:, None] == np.unique(self.codes), math.sqrt(0.5), 0.0)
        ranks = self.codes / max(self.codes.max(), 1)
        return np.where(self.codes == _BLANK, 0.5, ranks)[:, None]

    def arranged(self, buckets: int, random: Random) -> Indices:
        """Each row's bucket in a new order, of which a tree may cut off any beginning.

        Numbers rise or fall, categories are shuffled, and blanks go to either end. So a forest
        tries all those cuts, and the other organisation is not told which kind a column is.
        """
        has_blanks = bool((self.codes == _BLANK).any())
        filled = buckets - has_blanks
        order = np.arange(filled) if self.is_numeric else random.permutation(filled)
        if random.bits(1):
            order = order[::-1]
        if has_blanks:
            order = np.append(order + 1, 0) if random.bits(1) else np.append(order, filled)
        return order[self.codes]


def is_numeric(cells: Cells) -> bool:
    return not any(isinstance(cell, str) for cell in cells)


def feature_of(cells: Cells, buckets: int) -> Feature | None:
    """None for a column that tells no two rows apart."""
    filled = np.array([cell is not None for cell in cells], bool)
    values = [cell for cell in cells if cell is not None]
    numeric, room = is_numeric(values), buckets - (not filled.all())
    codes = np.full(len(cells), _BLANK)
    if values:
        codes[filled] = _quantiles(np.array(values), room) if numeric else _commonest(values, room)
    return Feature(codes, numeric) if len(np.unique(codes)) > 1 else None


def features_of(columns: Iterable[Cells], buckets: int) -> list[Feature]:
    return [feature for cells in columns if (feature := feature_of(cells, buckets))]


def _quantiles(values: NDArray[np.float64], room: int) -> Indices:
    """A common value, such as 0, counts for one bucket's share at most, and so wastes none."""
    distinct, ranks, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(distinct) <= room:
        return ranks
    commonest = np.sort(counts)[::-1]
    share = min(commonest[apart:].sum() / (room - apart) for apart in range(room))
    weights = np.minimum(counts, share)
    buckets: Indices = ((np.cumsum(weights) - weights / 2) // share).astype(np.intp)
    return buckets[ranks]


def _commonest(values: Sequence[float | str], room: int) -> list[int]:
    """Rare values share the last bucket. One that occurs once would single out its row."""
    counts = Counter(values)
    ranked = sorted((v for v in counts if counts[v] > 1), key=lambda v: (-counts[v], str(v)))
    codes = {value: code for code, value in enumerate(ranked[: room - 1])}
    return [codes.get(value, room - 1) for value in values]


def features_a_tree(features: int) -> int:
    return min(math.ceil(features / 2), MOST_FEATURES_A_TREE)


def for_tree(features: Sequence[Feature], rows: int, buckets: int, random: Random) -> Indices:
    """A random part of the features, in random order, as a row of buckets for each."""
    chosen = random.permutation(len(features))[: features_a_tree(len(features))]
    arranged = [features[at].arranged(buckets, random) for at in chosen]
    return np.array(arranged, np.intp).reshape(len(chosen), rows)
