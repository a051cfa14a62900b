"""What is kept of a run's scores, and whether a gap between two methods is more than chance."""

import math
import statistics
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import msgspec
from scipy import special

from veilmesh.sim.results.summary import CONFIDENCE, lower_is_better
from veilmesh.sim.tasks.base import Scores
from veilmesh.sim.tasks.uncertainty import Metrics, Score, verdict

GROUPS = 256


class Measured(msgspec.Struct, frozen=True):
    """One run's score, and its mean in each group of users, if the metric has one for each user.

    A user's id picks the group. So a record stays small and names nobody, and groups pair up
    between runs, even if those scored different users. Unequal groups widen an interval a little.
    """

    value: float
    groups: dict[int, float] = {}


Measures = dict[str, Measured]  # by metric, the headline one first
BySeed = Mapping[int, Measured]


class Evidence(msgspec.Struct, frozen=True):
    own: Measures
    rivals: dict[str, Measures]

    @classmethod
    def of(cls, scores: Scores) -> "Evidence":
        groups = [zlib.crc32(user.encode()) % GROUPS for user in scores.users]

        def measured(score: Score) -> Measured:
            each = score.per_user or []
            # A side metric can be of other users than the headline's, who then go by their order.
            keys = groups if len(each) == len(groups) else [at % GROUPS for at in range(len(each))]
            return Measured(float(score.value), _means(zip(keys, each, strict=True)))

        def measures(metrics: Metrics) -> Measures:
            return {name: measured(score) for name, score in metrics.items()}

        return cls(
            measures(scores.own), {name: measures(own) for name, own in scores.rivals.items()}
        )


def _means(pairs: Iterable[tuple[int, float]]) -> dict[int, float]:
    values = defaultdict(list)
    for group, value in pairs:
        values[group].append(value)
    return {group: round(statistics.fmean(values[group]), 7) for group in sorted(values)}


@dataclass(frozen=True)
class Estimate:
    """A mean, and half of its interval. One value shows no spread, so it has no interval."""

    count: int
    mean: float
    margin: float | None

    @classmethod
    def of(cls, values: Sequence[float]) -> "Estimate":
        """By Student's interval."""
        count, mean = len(values), statistics.fmean(values)
        if count == 1:
            return cls(count, mean, None)
        return cls(count, mean, _quantile(count - 1) * statistics.stdev(values) / math.sqrt(count))


def _quantile(freedom: float) -> float:
    return float(special.stdtrit(freedom, (1 + CONFIDENCE) / 2))


def estimate(scores: BySeed) -> Estimate:
    """With an interval for both the luck of the seeds and that of which users were scored."""
    groups = _means(pair for score in scores.values() for pair in score.groups.items())
    over_users = Estimate.of(list(groups.values())) if groups else None
    return _widened(Estimate.of([score.value for score in scores.values()]), over_users)


def lead(metric: str, own: BySeed, rival: BySeed) -> int:
    """1 if `own` is the better and -1 if `rival` is, beyond the interval of their difference."""
    pairs = [(own[seed], rival[seed]) for seed in own if seed in rival]
    if not pairs:
        return 0
    gap = Estimate.of([ours.value - theirs.value for ours, theirs in pairs])
    gaps = _means(
        (group, ours.groups[group] - theirs.groups[group])
        for ours, theirs in pairs
        for group in ours.groups.keys() & theirs.groups.keys()
    )
    if gaps:
        paired = verdict(metric, Score(gap.mean, list(gaps.values())), Score(0, [0] * len(gaps)))
        gap = _widened(gap, Estimate(len(gaps), gap.mean, paired.ci_high - gap.mean))
    if gap.margin is None or abs(gap.mean) <= gap.margin * (1 + 1e-9):
        return 0
    return 1 if (gap.mean < 0) == lower_is_better(metric) else -1


def _widened(over_seeds: Estimate, over_users: Estimate | None) -> Estimate:
    """Adds the variances, with Satterthwaite's degrees of freedom.

    That counts part of the seeds' luck twice, and so errs on the wide side.
    """
    if over_users is None or over_users.margin is None:
        return over_seeds
    parts = [
        ((part.margin / _quantile(part.count - 1)) ** 2, part.count - 1)
        for part in (over_seeds, over_users)
        if part.margin and part.count > 1
    ]
    margin = over_users.margin
    if total := sum(variance for variance, _ in parts):
        freedom = 1 / sum((variance / total) ** 2 / own for variance, own in parts)
        margin = max(margin, _quantile(freedom) * math.sqrt(total))
    return Estimate(over_seeds.count, over_seeds.mean, margin)
