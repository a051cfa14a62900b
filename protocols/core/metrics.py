"""Scores of one user's list. The experimenter and terminals must agree on them."""

import math
from collections.abc import Iterable, Sequence, Set

HIT_CUT = 5  # a next item's headline score is whether it is among this many


def hits(ranking: Sequence[str], wanted: Set[str], top: int) -> list[int]:
    """The places, from 0, of wanted items among the first `top`. A repeat gains nothing."""
    first = list(ranking[:top])
    return [first.index(item) for item in set(first) if item in wanted]


def recall(ranking: Sequence[str], wanted: Set[str], top: int) -> float:
    return len(hits(ranking, wanted, top)) / len(wanted)


def precision(ranking: Sequence[str], wanted: Set[str], top: int) -> float:
    return len(hits(ranking, wanted, top)) / top


def ndcg(ranking: Sequence[str], wanted: Set[str], top: int) -> float:
    return _gain(hits(ranking, wanted, top)) / _gain(range(min(len(wanted), top)))


def hr(ranking: Sequence[str], wanted: Set[str], top: int) -> float:
    return float(bool(hits(ranking, wanted, top)))


def _gain(positions: Iterable[int]) -> float:
    return math.fsum(1 / math.log2(position + 2) for position in positions)
