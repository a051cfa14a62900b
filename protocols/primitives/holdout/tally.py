"""One user's scores as a short vector, and the means that a noised sum of those vectors allows.

A vector holds a count of 1, the user's score, and for each baseline the gap to it and that gap's
square. A gap is clipped to the baseline's reach, and measured in reaches.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from veilmesh.protocols.core.arrays import Floats

_COUNT = 0.5  # a mean is seldom over a half, so the count needs less weight than a score
# For gaps from -1 to 1, the points (gap / 2, _SQUARE × gap²) and zero are at most 1 apart.
_GAP, _SQUARE = 0.5, 0.8
_Z = 1.96  # standard deviations in a 95% interval
_UNSEEN = 3.0  # full-sized gaps that a sample could have missed by chance: the rule of three
_FEWEST = 10
_MOST_NOISE = 0.1  # either way, of a score that runs from 0 to 1


def length(baselines: int) -> int:
    return 2 + 2 * baselines


def _weights(baselines: int) -> Floats:
    """They leave any two vectors at most 1 apart."""
    return np.divide([_COUNT, 1, *[_GAP, _SQUARE] * baselines], _diameter(baselines))


def _diameter(baselines: int) -> float:
    return math.sqrt(_COUNT**2 + 1 + baselines)


def vector_of(scores: Sequence[float] | None, reaches: Sequence[float]) -> Floats:
    """`scores` are the output's and then each baseline's. Without them it is all zeros."""
    if scores is None or not np.isfinite(scores).all():
        return np.zeros(length(len(reaches)))
    bounded = np.clip(scores, 0, 1)
    gaps = ((bounded[0] - bounded[1:]) / reaches).clip(-1, 1)
    entries = np.concatenate([[1, bounded[0]], np.column_stack([gaps, gaps**2]).ravel()])
    return np.asarray(entries * _weights(len(reaches)))


def fewest_users(sigma: float, baselines: int) -> int:
    """With fewer scored users than this, the noise leaves nothing to be told."""
    return max(math.ceil(_Z * sigma * _diameter(baselines) / _MOST_NOISE), _FEWEST)


def enough_users(sigma: float, baselines: int) -> int:
    """With this many, the noised count is all but sure to reach `fewest_users`."""
    return fewest_users(sigma, baselines) + math.ceil(_Z * sigma * _diameter(baselines) / _COUNT)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def within(self, least: float, most: float) -> "Estimate":
        return Estimate(*(min(max(float(each), least), most) for each in self))


@dataclass(frozen=True)
class Means:
    """Over users. If there are too few, each interval is all that its mean could be."""

    users: Estimate
    conclusive: bool
    own: Estimate
    baselines: list[Estimate]
    gaps: list[Estimate]


def means_of(total: Sequence[float], sigma: float, uploads: int, reaches: Sequence[float]) -> Means:
    """`sigma` is the noise's standard deviation in each entry of the total."""
    weights = _weights(len(reaches))
    sums, noise = (total / weights).tolist(), (sigma / weights).tolist()
    users = Estimate(sums[0], sums[0] - _Z * noise[0], sums[0] + _Z * noise[0]).within(0, uploads)
    conclusive = users.value >= fewest_users(sigma, len(reaches))
    # Not the count as shown: cutting that to the uploads would bias every mean.
    count, most = max(sums[0], 1.0), users.high

    def score(summed: float, its_noise: float) -> Estimate:
        summed = min(max(summed, 0), count)
        if not conclusive:
            return Estimate(summed / count, 0.0, 1.0)
        # No score from 0 to 1 with mean μ has a variance over μ(1 − μ).
        return _ratio(summed, count, its_noise**2, most, noise[0] ** 2 - most).within(0, 1)

    def gap(summed: float, squares: float, reach: float) -> Estimate:
        summed = min(max(summed, -count), count)
        if not conclusive:
            return Estimate(reach * summed / count, -reach, reach)
        # Sampling adds the sum of (gap − μ)², for which the squares are taken at their highest.
        squares = max(min(squares + _Z * noise[3], most), summed**2 / most) + _UNSEEN
        found = _ratio(summed, count, noise[2] ** 2 + squares, -2 * summed, noise[0] ** 2 + most)
        return Estimate(*(reach * each for each in found.within(-1, 1)))

    rivals = list(zip(sums[2::2], sums[3::2], reaches, strict=True))
    return Means(
        users,
        conclusive,
        score(sums[1], noise[1]),
        [
            score(sums[1] - reach * summed, math.hypot(noise[1], reach * noise[2]))
            for summed, _, reach in rivals
        ],
        [gap(*rival) for rival in rivals],
    )


def _ratio(summed: float, count: float, flat: float, linear: float, square: float) -> Estimate:
    """Fieller's interval: each μ for which summed − μ × count is plausibly zero.

    That difference has the variance flat + linear × μ + square × μ².
    """
    lead = count**2 - _Z**2 * square
    middle = (summed * count + _Z**2 * linear / 2) / lead
    reach = math.sqrt(max(middle**2 - (summed**2 - _Z**2 * flat) / lead, 0))
    return Estimate(summed / count, middle - reach, middle + reach)
