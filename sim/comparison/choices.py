"""Which of a comparison's rows a user should consider: those of use that nothing else beats."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from veilmesh.protocols.core.description import Privacy
from veilmesh.sim.comparison.common import is_of_lists
from veilmesh.sim.comparison.evidence import BySeed, Estimate, estimate, lead
from veilmesh.sim.comparison.table import Row
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.report import glossary
from veilmesh.sim.report.standing import SLIVER, Rival, best_of_each_kind, is_useless
from veilmesh.sim.report.units import in_words
from veilmesh.sim.results.summary import NO_NOISE, OURS, lower_is_better

Standing = Literal["unbeaten", "beaten", "useless", "not private", "failed", "unproven", "baseline"]

# A cost within this share of another is level with it.
CLOSE = {"device_bytes": 0.1, "virtual_s": 0.25, "network_s": 0.25}
SHORTFALL = 0.1  # of what a rival gains over sharing no data
POPULARITY = "popularity"  # the baseline
POOR_LIST = 0.5  # of the most popular items' score

_CHOSEN = {"preset", "central", "device", "friends", "partner"}
# Nobody chooses a slower network or another test file, so rows that differ so are not rivals.
_CIRCUMSTANCES = frozenset(RunOptions.__struct_fields__) - _CHOSEN


@dataclass(frozen=True, kw_only=True)
class Choice:
    """A row, on one metric."""

    row: Row
    metric: str
    score: Estimate
    standing: Standing
    leads: Sequence[tuple[str, int]] = ()  # over the baselines that matter most, by name
    gain: float = 0.0  # its score's distance from that of sharing no data
    why: str = ""  # for a row that is not marked

    @property
    def by_seed(self) -> BySeed:
        return self.row.scores[self.metric]


@dataclass(frozen=True)
class Board:
    """The rows that have a metric, best first. Their cuts can differ, as when `top` is swept."""

    wanted: str
    choices: Sequence[Choice]

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(choice.metric for choice in self.choices))

    @property
    def protocols(self) -> list[Choice]:
        return [choice for choice in self.choices if not choice.row.is_baseline]

    @property
    def marked(self) -> list[Choice]:
        return [choice for choice in self.choices if choice.standing == "unbeaten"]


def stem(metric: str) -> str:
    return metric.partition("@")[0]


def metric_of(row: Row, wanted: str) -> str | None:
    """`ndcg` stands for the row's first NDCG, at whatever cut."""
    return next((name for name in row.quality if wanted in (name, stem(name))), None)


def headlines(rows: Sequence[Row]) -> list[str]:
    """Across tasks, the common metric, and then any that is not of lists and leads its own task."""
    first = [stem(next(iter(row.quality))) for row in rows if row.quality and not row.is_baseline]
    own = [row.own_headline for row in rows if row.own_headline]
    return list(dict.fromkeys([*first, *(name for name in own if not is_of_lists(name))]))


def board(rows: Sequence[Row], wanted: str) -> Board:
    scored = [
        Choice(row=row, metric=metric, score=estimate(row.scores[metric]), standing="baseline")
        for row in rows
        if (metric := metric_of(row, wanted))
    ]
    scored.sort(key=lambda choice: choice.score.mean, reverse=not lower_is_better(wanted))
    baselines = [choice for choice in scored if choice.row.is_baseline]
    judged = [c if c.row.is_baseline else _against_baselines(c, baselines) for c in scored]
    useful = [choice for choice in judged if choice.standing == "unbeaten"]
    return Board(wanted, [_against_rivals(choice, useful) for choice in judged])


def _against_baselines(choice: Choice, baselines: Sequence[Choice]) -> Choice:
    """`baselines` come best first."""
    row, own = choice.row, choice.score.mean
    rivals = [_as_rival(each, choice) for each in baselines if _applies(each, choice)]
    best = best_of_each_kind(rivals)
    floor, ceiling = best.get("unshared"), best.get("unprotected")
    popular = next((rival for rival in rivals if rival.name == POPULARITY), None)
    shown = {each.name for each in (floor, popular, ceiling) if each}
    leads = {rival.name: rival.lead for rival in reversed(rivals) if rival.name in shown}

    def ended(standing: Standing, why: str = "") -> Choice:
        gain = abs(own - (floor.score if floor else 0))
        return replace(choice, standing=standing, why=why, leads=list(leads.items()), gain=gain)

    if not leads:
        return ended("unproven", "no baseline has this metric, so it may be of no use")
    if floor and is_useless(own, rivals) and not _may_gain(own, floor, ceiling):
        how = {-1: "worse than", 0: "no better than", 1: "barely better than"}[floor.lead]
        return ended("useless", f"{how} sharing no data")
    if popular and popular.lead < 0 and own < POOR_LIST * popular.score:
        return ended("useless", "under half the score of the most popular items")
    if floor and floor.lead == 0:
        return ended("unproven", "not shown to beat sharing no data")
    if row.guarantee == "none":
        return ended("not private", "run with no privacy guarantee")
    if row.failed:
        return ended("failed", "some of its runs failed")
    return ended("unbeaten")


def _may_gain(score: float, floor: Rival, ceiling: Rival | None) -> bool:
    """Whether a fair gain is lost in a wide interval, as happens with two seeds."""
    if floor.lead or ceiling is None or ceiling.score == floor.score:
        return False
    return (score - floor.score) / (ceiling.score - floor.score) >= SLIVER


def _as_rival(baseline: Choice, choice: Choice) -> Rival:
    kind, about = glossary.baseline(baseline.row.name)
    if kind == "unprotected" and choice.row.point and choice.row.point.protocol.partner:
        kind = "unshared"  # one organisation holds all the rows, and needs no partner to pool them
    side = lead(choice.metric, choice.by_seed, baseline.by_seed)
    return Rival(baseline.row.name, kind, about, baseline.score.mean, side)


def _applies(baseline: Choice, choice: Choice) -> bool:
    swept = choice.row.swept
    if baseline.row.name == NO_NOISE and baseline.row.beside not in (None, choice.row.name):
        return False
    return baseline.metric == choice.metric and all(
        swept.get(name, value) == value for name, value in baseline.row.swept.items()
    )


def _against_rivals(choice: Choice, useful: Sequence[Choice]) -> Choice:
    if choice.standing == "unbeaten":
        for other in useful:
            if other is not choice and (gains := _gains(other, choice)):
                why = f"{other.row.label} has {in_words(gains)}, and loses on nothing"
                return replace(choice, standing="beaten", why=why)
    return choice


def _gains(one: Choice, other: Choice) -> list[str]:
    """What `one` wins on. Nothing, if it loses on anything or the two cannot be compared."""
    circumstances = _CIRCUMSTANCES & one.row.swept.keys() & other.row.swept.keys()
    if one.metric != other.metric or any(
        one.row.swept[name] != other.row.swept[name] for name in circumstances
    ):
        return []
    gains = []
    for gain, side in _sides(one, other):
        if side < 0:
            return []
        gains += [gain] * side
    return gains


def _sides(one: Choice, other: Choice) -> Iterator[tuple[str, int]]:
    """Cheapest first. What cannot be compared counts as a loss, so that neither beats the other."""
    ours, theirs = one.row.privacy, other.row.privacy
    assert ours
    assert theirs
    same_kind = (ours.guarantee, ours.unit) == (theirs.guarantee, theirs.unit)
    if not same_kind or one.row.claimed_by not in (OURS, other.row.claimed_by):
        yield "", -1
    yield "a smaller epsilon", _less(one.row.epsilon or 0, other.row.epsilon or 0)
    yield "a smaller delta", _less(_delta(ours), _delta(theirs))
    yield "fewer weaknesses", _fewer(set(ours.weaknesses), set(theirs.weaknesses))
    if ours.trusts is not None and theirs.trusts is not None:
        yield "fewer parties to trust", _fewer(set(ours.trusts), set(theirs.trusts))
    elif one.row.name != other.row.name and ours.trusts != ():
        yield "", -1
    yield "fewer bytes", _cheaper(one.row.costs, other.row.costs, "device_bytes")
    for clock in ("virtual_s", "network_s"):
        yield "a shorter time", _cheaper(one.row.costs, other.row.costs, clock)
    side = lead(one.metric, one.by_seed, other.by_seed)
    shortfall = (other.score.mean - one.score.mean) * (-1 if lower_is_better(one.metric) else 1)
    # A wide interval shows no win, but nor does it show that a far lower score is as good.
    yield "a better score", -1 if shortfall > SHORTFALL * other.gain else side


def _delta(privacy: Privacy) -> float:
    return privacy.budget.delta if privacy.budget else 0.0


def _less(ours: float, theirs: float) -> int:
    return 0 if abs(ours - theirs) <= 1e-3 * theirs else 1 if ours < theirs else -1


def _fewer(ours: set[str], theirs: set[str]) -> int:
    return 0 if ours == theirs else 1 if ours < theirs else -1


def _cheaper(ours: Mapping[str, Estimate], theirs: Mapping[str, Estimate], cost: str) -> int:
    if cost not in ours or cost not in theirs:
        return 0
    one, other = ours[cost], theirs[cost]
    if cost == "network_s" and None in (one.margin, other.margin):
        slack = min(one.mean, other.mean)  # one real timing can easily be out by this much
    else:
        slack = CLOSE[cost] * min(one.mean, other.mean) + (one.margin or 0) + (other.margin or 0)
    return 0 if abs(one.mean - other.mean) <= slack else 1 if one.mean < other.mean else -1
