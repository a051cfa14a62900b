"""The words for scores that came through a noised sum, from the terminals' own held-out rows."""

from typing import NamedTuple

from veilmesh.sim.report import glossary, units
from veilmesh.sim.results.summary import CONFIDENCE, Interval, Summary, lower_is_better

HEADINGS = ("noised estimate", f"{CONFIDENCE:.0%} interval", f"gap, {CONFIDENCE:.0%} interval")
_SIDES = {"better": "beats", "level": "cannot be told apart from", "worse": "loses to"}
_SPLITS = {
    "lot": "{share} of each user’s items, drawn by lot",
    "coin": "each item with a chance of {share}",
    "time": "the last {share} of each user’s items",
}
_OF_ERRORS = (
    " Each user counts once, where veilmesh run counts each rating once. A user’s error, and "
    "their gap to each baseline, are capped, so a large gap is shown smaller than it is."
)


class Row(NamedTuple):
    name: str
    about: str
    cells: tuple[str, str, str]


def is_told(summary: Summary) -> bool:
    return bool(summary.holdout and summary.holdout.conclusive)


def sentence(summary: Summary) -> str:
    if not summary.quality:
        return "Quality was not scored: the sum of the terminals’ scores failed."
    if not (told := rows(summary)):
        return "No score is shown: with so few users, the noise is all that it would show."
    name, (value, span, _) = next(iter(summary.quality)), told[0].cells
    sense = "; lower is better" * lower_is_better(name)
    clauses = [
        f"{words} {units.in_words(names)}"
        for side, words in _SIDES.items()
        if (names := [who for who, gap in summary.verdicts.items() if gap.verdict == side])
    ]
    return (
        f"By a noised estimate, {summary.protocol} scores {units.metric(name)} "
        f"{value} ({span}{sense}). It {'; it '.join(clauses)}."
    )


def rows(summary: Summary) -> list[Row]:
    """The protocol and then each baseline, unless nothing can be told."""
    holdout = summary.holdout
    if not (holdout and holdout.conclusive and holdout.quality):
        return []
    metric, value = next(iter(summary.quality.items()))
    found = [Row(summary.protocol, "this run", (units.score(value), _span(holdout.quality), ""))]
    for name, scores in summary.baselines.items():
        gap = summary.verdicts[name]
        cells = units.score(scores[metric]), _span(holdout.baselines[name]), units.gap(gap)
        found.append(Row(name, glossary.baseline(name)[1], cells))
    return found


def _span(interval: Interval) -> str:
    return f"{units.score(interval.ci_low)} to {units.score(interval.ci_high)}"


def method(summary: Summary) -> str | None:
    if (holdout := summary.holdout) is None:
        return None
    split = _SPLITS[holdout.split].format(share=f"{100 * holdout.share:g}%")
    text = f"Terminals held out {split}, and the model has not learned from those."
    if not holdout.conclusive:
        return text
    return (
        f"{text} Scores are means over about {holdout.users:,} users. The intervals cover the "
        "noise of their sum and the luck of who was scored, but not the luck of training."
        + _OF_ERRORS
        * ("rmse" in summary.quality)
    )
