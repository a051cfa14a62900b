"""The Laplace mechanism on integers, for values within public bounds."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.core.arrays import Integers
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.privacy.samplers import CERTAIN, decay, two_sided_geometric

STEPS = 1024


class BoundedLaplace:
    """Releases values from 0 to 1, each `releases` times for a total of `epsilon`.

    Why it is private. Whatever a value is, it becomes a whole number of steps from 0 to `STEPS`.
    The noise takes every integer k, with probability proportional to r^|k| for an
    r ≥ exp(−epsilon ÷ (releases · STEPS)), so any change of the value changes the probability of
    an answer by a factor of at most exp(epsilon ÷ releases). Clamping the answer only hides more.
    """

    def __init__(self, epsilon: float, releases: int = 1) -> None:
        exact = Fraction(epsilon) / (releases * STEPS)
        nearest = float(exact)
        self._ratio = decay(nearest if nearest <= exact else math.nextafter(nearest, 0))
        # In units of the range: how far, on average, noise that reaches a bound goes past it.
        self._overshoot = self._ratio / (CERTAIN - self._ratio) / STEPS

    def release(self, random: Random, values: NDArray[np.float64]) -> Integers:
        steps: Integers = np.rint(np.nan_to_num(values).clip(0, 1) * STEPS).astype(np.int64)
        steps += two_sided_geometric(random, self._ratio, len(steps))
        return steps.clip(0, STEPS)

    def unbiased(self, answers: Integers) -> NDArray[np.float64]:
        """Estimates whose mean is the value: an answer at a bound stands for the tail beyond it."""
        beyond = (answers == STEPS).astype(np.float64) - (answers == 0)
        estimates: NDArray[np.float64] = answers / STEPS + beyond * self._overshoot
        return estimates

    @property
    def variance(self) -> float:
        """Roughly that of `unbiased`, for a value in the middle."""
        return self._overshoot**2 * (2 - math.exp(-0.5 / self._overshoot))
