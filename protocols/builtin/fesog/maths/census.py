"""The first sum: which items are worth learning, and where the global mean starts."""

import math

import numpy as np

from veilmesh.protocols.builtin.fesog.maths.model import REACH
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.primitives.learning.arrays import Indices

BUDGET_SHARE = 0.2
_ITEMS_LENGTH = 0.95  # under noise; with the two last entries, a reply is shorter than 1
_MEAN_WEIGHT = 0.2


def bound(catalogue: int, *, noised: bool) -> float:
    return 1.0 if noised else math.sqrt(catalogue + 1)


def reply(catalogue: int, positions: Indices, centred: Floats, *, noised: bool) -> Floats:
    """A mark on each item, then the user's mean, and a weight to divide the means by.

    Without noise a mark is 1: one that shrank with the number of ratings would link a user's items.
    """
    vector = np.zeros(catalogue + 2)
    if len(positions):
        vector[positions] = _ITEMS_LENGTH / math.sqrt(len(positions)) if noised else 1
        vector[-2:] = _MEAN_WEIGHT * centred.mean() / REACH, _MEAN_WEIGHT
    return vector


def read(total: Floats, sigma: float, fewest_raters: int) -> tuple[Indices, float]:
    """The items that can be learned, most popular first, and the mean.

    Noise alone rarely lifts any of n items past σ·√(2 ln n).
    """
    popularity, (means, weight) = total[:-2], total[-2:]
    floor = sigma * math.sqrt(2 * math.log(len(total))) if sigma else fewest_raters - 0.5
    best = np.argsort(-popularity, kind="stable")
    mean = REACH * means / max(weight, sigma, _MEAN_WEIGHT)
    return best[popularity[best] > floor], float(np.clip(mean, -REACH, REACH))
