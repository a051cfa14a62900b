"""Where a result stands among its baselines, and whether it is of any use."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from veilmesh.sim.report import estimates, glossary, guarantee, units
from veilmesh.sim.report.units import in_words
from veilmesh.sim.results.summary import (
    CONFIDENCE,
    NO_NOISE,
    OURS,
    Summary,
    Verdict,
    lower_is_better,
)

Tone = Literal["ahead", "level", "behind", "useless", "unscored"]

LEADS = {"worse": -1, "level": 0, "better": 1}
SIDES = {-1: "loses to", 0: "is level with", 1: "beats"}
_OUTCOMES = {1: "better than", 0: "level with", -1: "worse than"}
_USELESS = {
    1: "is of little use here: it is barely better than",
    0: "shows no gain here: it is level with",
    -1: "is of no use here: it is worse than",
}
_ESTIMATED = {1: "is better than", 0: "cannot be told apart from", -1: "is worse than"}
_UNSHARED, _UNPROTECTED = "sharing no data at all", "the best baseline without privacy"
_TRIVIAL = {"random": "picking at random", "one-cluster": "not clustering at all"}
SLIVER = 0.1  # of what giving up privacy would win


class Rival(NamedTuple):
    name: str
    kind: glossary.Kind
    about: str
    score: float
    lead: int  # the protocol's: 1, 0 or -1
    gap: Verdict | None = None


def rivals(summary: Summary) -> list[Rival]:
    """The baselines that have the headline metric, best first."""
    if not summary.quality:
        return []
    metric, value = next(iter(summary.quality.items()))
    sense, found = -1 if lower_is_better(metric) else 1, []
    for name, scores in summary.baselines.items():
        if metric not in scores:
            continue
        gap, (kind, about) = summary.verdicts.get(name), glossary.baseline(name)
        if kind == "unprotected" and _has_partner(summary):
            kind = "unshared"  # A holds all the ratings, and needs no partner to pool them
        # An early result has no intervals. Its scores are level if they print alike.
        printed = sense * (round(value, 3) - round(scores[metric], 3))
        lead = LEADS[gap.verdict] if gap else (printed > 0) - (printed < 0)
        found.append(Rival(name, kind, about, scores[metric], lead, gap))
    return sorted(found, key=lambda rival: -sense * rival.score)


def _has_partner(summary: Summary) -> bool:
    return summary.terminals.organisations and summary.privacy.guarantee != "no-exchange"


def best_of_each_kind(among: Sequence[Rival]) -> dict[glossary.Kind, Rival]:
    """From rivals that are best first. Each gets the protocol's poorest lead over its kind."""
    best: dict[glossary.Kind, Rival] = {}
    for rival in among:
        first = best.setdefault(rival.kind, rival)
        # Noise cannot help a method, so a win over its exact twin is luck.
        lead = min(first.lead, rival.lead, 0 if rival.name == NO_NOISE else 1)
        best[rival.kind] = first._replace(lead=lead)
    return {kind: best[kind] for kind in ("unshared", "unprotected", "other") if kind in best}


def share_won(score: float, among: Sequence[Rival]) -> float | None:
    """Of what giving up privacy would win over sharing nothing, if it lies clearly between."""
    best = best_of_each_kind(among)
    floor, ceiling = best.get("unshared"), best.get("unprotected")
    if not (floor and ceiling and floor.lead > 0 > ceiling.lead):
        return None
    return (score - floor.score) / (ceiling.score - floor.score)


def is_useless(score: float, among: Sequence[Rival]) -> bool:
    """Whether it shows no gain, or a sliver, over sharing nothing. `among` is best first.

    A run that is level with both ends is too small to tell, and is not called useless.
    """
    best = best_of_each_kind(among)
    floor, ceiling = best.get("unshared"), best.get("unprotected")
    if floor is None or (ceiling and floor.lead == ceiling.lead == 0):
        return False
    share = share_won(score, among)
    return floor.lead <= 0 or (share is not None and share < SLIVER)


def score_of(summary: Summary) -> float:
    return next(iter(summary.quality.values()))


def tone(summary: Summary) -> Tone:
    if not summary.quality:
        return "unscored"
    among = rivals(summary)
    if summary.holdout and not summary.holdout.conclusive:
        return "unscored"
    # Under noise, level says that a gain could not be seen, and not that there is none.
    is_unseen = summary.holdout and best_of_each_kind(among)["unshared"].lead == 0
    if is_useless(score_of(summary), among) and not is_unseen:
        return "useless"
    leads = {rival.lead for rival in best_of_each_kind(among).values()}
    if -1 in leads or (summary.scored and summary.scored.lost):
        return "behind"
    spent = summary.privacy
    is_private = spent.guarantee != "none" and not guarantee.is_hollow(spent.epsilon)
    return "ahead" if leads == {1} and is_private else "level"


def headline(summary: Summary) -> str:
    subject = f"Under attack, {summary.protocol}" if summary.attack else summary.protocol
    if summary.privacy.guarantee == "none":
        subject += ", run here with no privacy guarantee,"
    elif guarantee.is_claim(summary.privacy):
        subject += ", whose privacy is its author’s claim,"
    elif guarantee.is_hollow(summary.privacy.epsilon):
        subject += ", at an epsilon that promises next to nothing,"
    if not summary.quality:
        return f"{subject} finished, but its quality was not scored."
    among, score = rivals(summary), score_of(summary)
    best = best_of_each_kind(among)
    if summary.holdout:
        return f"{subject} {_estimated(summary, best)}."
    if is_useless(score, among):
        floor = best["unshared"]
        return f"{subject} {_USELESS[floor.lead]} {_called(summary, floor)}."
    by_lead = defaultdict(list)
    for rival in best.values():
        if rival.kind != "other" or rival.lead < 0 or len(best) == 1:
            by_lead[rival.lead].append(_called(summary, rival))
    if not by_lead:
        return f"{subject} finished, with no baseline to set its score against."
    *first, last = (
        f"{outcome} {'both ' * (len(by_lead[lead]) == 2)}{in_words(by_lead[lead])}"
        for lead, outcome in _OUTCOMES.items()
        if lead in by_lead
    )
    joint = "but" if -1 in by_lead else "and"
    text = f"{subject} is {', '.join([*first, f'{joint} {last}' if first else last])}"
    if "unshared" in best and best["unshared"].lead == 0:
        return f"{text}: this run shows no gain from sharing."
    return f"{text}."


def _estimated(summary: Summary, best: dict[glossary.Kind, Rival]) -> str:
    if not estimates.is_told(summary):
        return "finished, but nothing can be told of its quality: too few users were scored"
    floor, other = best["unshared"], best.get("other")
    text = f"{_ESTIMATED[floor.lead]} {_called(summary, floor)}"
    # Without this, a model that only knows what is popular would pass for a good one.
    if other and (other.lead < 0 or other.lead < floor.lead):
        text += f", {'and' if floor.lead < 0 else 'but'} {_ESTIMATED[other.lead]} {other.name}"
    return f"{text}, by a noised estimate"


def _called(summary: Summary, rival: Rival) -> str:
    if rival.kind == "unshared":
        alone = "what A can do without its partner" if summary.terminals.organisations else None
        return _TRIVIAL.get(rival.name) or alone or _UNSHARED
    if rival.kind == "unprotected":
        return "the baselines tried without privacy" if rival.lead > 0 else _UNPROTECTED
    return rival.name


def against_each(summary: Summary) -> str:
    """The headline metric against each baseline."""
    if not summary.quality:
        return "Quality was not scored: the run had no labels or test data."
    name, value = next(iter(summary.quality.items()))
    sides = defaultdict(list)
    for rival in rivals(summary):
        sides[rival.lead].append(f"{rival.name} ({units.score(rival.score)})")
    sense = " (lower is better)" * lower_is_better(name)
    text = f"{summary.protocol} scores {units.metric(name)} {units.score(value)}{sense}."
    if clauses := [f"{side} {in_words(sides[at])}" for at, side in SIDES.items() if at in sides]:
        text += f" It {'; it '.join(clauses)}."
    return text


def price_of_noise(summary: Summary) -> str | None:
    spent = summary.privacy
    if not summary.quality or spent.guarantee == "none":
        return None
    twin = next((rival for rival in rivals(summary) if rival.name == NO_NOISE), None)
    if twin is None:
        if spent.epsilon is not None:
            return "What its noise costs was not measured."
        exact = "It adds no noise, so there is no version without noise to score."
        return exact if spent.claimed_by == OURS else None
    alone = f"the same method scores {units.score(twin.score)}"
    if twin.lead >= 0:
        text = f"This run cannot show a cost from the noise: {alone} without it."
        # If no user's score differs, the interval has no width, and bounds nothing.
        if twin.gap is None or twin.lead or twin.gap.ci_low == twin.gap.ci_high:
            return text
        is_error = lower_is_better(next(iter(summary.quality)))
        most = twin.gap.ci_high if is_error else -twin.gap.ci_low
        return f"{text} The interval allows a cost of up to {units.score(most)}."
    cost = units.score(abs(twin.score - score_of(summary)))
    cost += f" of {units.metric(next(iter(summary.quality)))}"
    if summary.terminals.missing or summary.attack:
        faults = "the attack" if summary.attack else "this run’s faults"
        return f"The noise and {faults} together cost {cost}: {alone} with neither."
    return f"The noise costs {cost}: {alone} without it."


def caveat(summary: Summary) -> str | None:
    if not rivals(summary):
        return None
    if not (summary.verdicts and summary.scored):
        return "This result has no intervals, so a small gap may be chance."
    return (
        f"Level means that a {CONFIDENCE:.0%} interval of the gap, over "
        f"{units.counted(summary.scored.count, summary.scored.unit)}, includes 0. It leaves out "
        "the luck of any noise, of training and of the split, so another run may differ."
    )


def lost(summary: Summary) -> str | None:
    scored = summary.scored
    if not (scored and scored.lost and scored.with_lost is not None):
        return None
    return (
        f"{scored.lost:,} of {scored.lost + scored.count:,} users with test rows got no output, "
        "and are left out of every score, the baselines’ too. Counting them as unserved, "
        f"{units.metric(next(iter(summary.quality)))} is {units.score(scored.with_lost)}."
    )
