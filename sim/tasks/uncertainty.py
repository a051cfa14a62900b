"""Whether a gap between two scores is more than the luck of which users were scored."""

import math
from collections.abc import Sequence
from functools import cache

import msgspec
import numpy as np

from veilmesh.protocols.core.arrays import Floats
from veilmesh.sim.results.summary import CONFIDENCE, Verdict, lower_is_better

# Five users who all fall on one side do so by chance once in 16 times, which is over 5%.
FEWEST_DIFFERING = 6


class Score(msgspec.Struct, frozen=True):
    """One method on one metric. `per_user`, where the metric has it, averages to `value`."""

    value: float
    per_user: list[float] | None = None

    @classmethod
    def mean(cls, per_user: Sequence[float]) -> "Score":
        return cls(math.fsum(per_user) / len(per_user), list(map(float, per_user)))

    @classmethod
    def jackknife(cls, value: float, without_each: Floats) -> "Score":
        """A metric that is no mean, from its value with each user left out in turn.

        Tukey's pseudo-values then stand in for users' scores.
        """
        shifts = (len(without_each) - 1) * (without_each.mean() - without_each)
        return cls(value, (value + shifts).tolist())


Metrics = dict[str, Score]  # by name, the headline one first


@cache
def student_reach(freedom: int) -> float:
    """The t within which Student's law has `CONFIDENCE`. SciPy's is slow to import.

    It bisects the finite series of Abramowitz and Stegun, 26.7.3 and 26.7.4.
    """
    steps = np.arange(2 + freedom % 2, freedom, 2)
    ratios = (steps - 1) / steps
    low, high = 0.0, math.atan(1 / (1 - CONFIDENCE) / math.sqrt(freedom))
    for _ in range(52):
        angle = (low + high) / 2
        within = math.sin(angle) * (1 + np.cumprod(ratios * math.cos(angle) ** 2).sum())
        if freedom % 2:
            within = (angle + (freedom > 1) * math.cos(angle) * within) * 2 / math.pi
        low, high = (angle, high) if within < CONFIDENCE else (low, angle)
    return math.sqrt(freedom) * math.tan(high)


def verdict(metric: str, own: Score, rival: Score) -> Verdict:
    """By Student's interval of the difference, user by user."""
    assert own.per_user is not None, f"{metric} has no score for each user"
    assert rival.per_user is not None, f"{metric} has no score for each user"
    difference, gaps = own.value - rival.value, np.subtract(own.per_user, rival.per_user)
    margin = 0.0
    if (count := len(gaps)) > 1:
        margin = float(student_reach(count - 1) * gaps.std(ddof=1) / math.sqrt(count))
    if np.count_nonzero(np.abs(gaps) > 1e-12) < FEWEST_DIFFERING:
        margin = max(margin, abs(difference))
    low, high = difference - margin, difference + margin
    is_better = (difference < 0) == lower_is_better(metric)
    return Verdict(
        difference=difference,
        ci_low=low,
        ci_high=high,
        verdict="level" if low <= 0 <= high else "better" if is_better else "worse",
    )
