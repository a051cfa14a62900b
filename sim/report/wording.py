"""The sentences that the printed summary and the page share."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Literal, NamedTuple

from veilmesh.protocols.core.errors import listed
from veilmesh.sim.report import units
from veilmesh.sim.results.summary import CENTRAL, Attack, Figures, Summary, lower_is_better

SIDES = {-1: "loses to", 0: "is level with", 1: "beats"}  # by `lead`
_REASONS_SHOWN = 3
_GUARANTEES = {
    "edge-ldp": "Local differential privacy for edges",
    "rating-ldp": "Local differential privacy for ratings",
    "central-dp": "Differential privacy",
    "secure-sum": "A secure sum",
    "paillier": "Paillier encryption",
    "psi": "A private set intersection",
    "no-exchange": "Exchanging nothing",
}


class Verdict(NamedTuple):
    tone: Literal["ahead", "level", "behind", "unscored"]
    text: str


def lead(metric: str, value: float, rival: float) -> int:
    """1 if `value` is the better, and -1 if `rival` is. Scores that print alike are level."""
    gap = (round(value, 3) - round(rival, 3)) * (-1 if lower_is_better(metric) else 1)
    return (gap > 0) - (gap < 0)


def verdict(summary: Summary) -> Verdict:
    """The headline metric against each baseline."""
    if not summary.quality:
        return Verdict("unscored", "Quality was not scored: the run had no labels or test data.")
    name, value = next(iter(summary.quality.items()))
    sides = defaultdict(list)
    for baseline, scores in summary.baselines.items():
        if name in scores:
            side = SIDES[lead(name, value, scores[name])]
            sides[side].append(f"{baseline} ({units.score(scores[name])})")
    sense = " (lower is better)" * lower_is_better(name)
    text = f"{summary.protocol} scores {units.metric(name)} {units.score(value)}{sense}."
    if clauses := [f"{side} {in_words(sides[side])}" for side in SIDES.values() if side in sides]:
        text += f" It {'; it '.join(clauses)}."
    return Verdict(
        "behind" if "loses to" in sides else "ahead" if list(sides) == ["beats"] else "level", text
    )


def privacy(summary: Summary) -> str:
    spent = summary.privacy
    name = _GUARANTEES.get(spent.guarantee, spent.guarantee)
    if summary.engine == CENTRAL:
        text = "Nothing was private: the model was trained in one process."
    elif spent.guarantee == "none":
        text = "This run has no formal privacy guarantee."
    elif spent.epsilon is None:
        text = f"{name} protects {spent.unit}, except for what is listed as leaking."
    else:
        factor = f"{math.exp(spent.epsilon):,.1f}" if spent.epsilon < 14 else f"e^{spent.epsilon:g}"
        text = (
            f"{name} at epsilon {spent.epsilon:.4g}: changing {spent.unit} makes anything that "
            f"terminals report at most {factor} times more or less likely"
        )
        text += f", up to a delta of {spent.delta:g}." if spent.delta else "."
    return text


def data(summary: Summary) -> str | None:
    if summary.data is None:
        return None
    text = f"{units.counted(summary.data.rows, 'row')} from {summary.data.source}"
    dropped = [f"{reason} ({count:,})" for reason, count in summary.data.dropped.items() if count]
    return f"{text}; left out: {', '.join(dropped)}." if dropped else f"{text}."


def conditions(summary: Summary) -> str | None:
    given, parts = summary.conditions, []
    if given is None:
        return None
    if given.links:
        parts.append(f"{given.links['name']} links")
    if given.topology:
        parts.append(f"friends: {given.topology}")
    if given.dropout:
        parts.append(f"{given.dropout * 100:g}% drop out")
    if given.churn:
        parts.append(f"offline {given.churn * 100:g}% of the time, {given.outage:g} s at a stretch")
    return f"{'; '.join(parts)}." if parts else None


def terminals(summary: Summary) -> str:
    counts = summary.terminals
    if summary.engine == CENTRAL:
        return f"None: one process served all {counts.enrolled:,} users."
    text = f"{counts.finished:,} of {counts.enrolled:,}{' organisations' * counts.organisations}"
    text += " finished"
    if counts.returned:
        text += f" ({counts.returned:,} after missing a round)"
    for count, what in ((counts.dropped, "dropped out"), (counts.refused, "refused")):
        text += f", {count:,} {what}" if count else ""
    return f"{text}."


def missing(summary: Summary) -> list[str]:
    """Who missed a round, grouped by reason and cut short."""
    by_reason = defaultdict(list)
    for user, reason in summary.terminals.missing.items():
        by_reason[reason].append(user)
    groups = sorted(by_reason.items(), key=lambda group: -len(group[1]))
    lines = []
    for reason, users in groups[:_REASONS_SHOWN]:
        lines.append(f"{listed(users)}: {reason}")
    if others := sum(len(users) for _, users in groups[_REASONS_SHOWN:]):
        lines.append(f"{others:,} more, for reasons given in result.json")
    return lines


def traffic(summary: Summary) -> str:
    counts = summary.traffic
    if summary.engine == CENTRAL:
        return "Nothing was sent."
    text = (
        f"A typical terminal sent and received {units.size(counts.per_terminal_bytes.p50)}, the "
        f"busiest {units.size(counts.per_terminal_bytes.max)}. "
        f"{units.counted(counts.messages, 'message')}"
    )
    if summary.terminals.organisations:
        between = units.size(counts.by_link.get("terminal>terminal", 0))
        text = f"The organisations exchanged {between}. {units.counted(counts.messages, 'message')}"
    if counts.wire_bytes:
        return f"{text}; {units.size(counts.wire_bytes)} on the wire."
    return f"{text}."


def time(summary: Summary) -> str:
    spent = summary.time
    if summary.engine == CENTRAL:
        return f"{units.duration(spent.wall_s)} in all."
    clock = " on the virtual clock" if summary.engine == "virtual" else ""
    return (
        f"{units.duration(spent.wall_s)} in all; the protocol took "
        f"{units.duration(spent.network_s)}{clock}, in {units.counted(len(spent.rounds), 'round')}."
    )


def counts(counted: Mapping[str, int]) -> str:
    return ("; ".join(f"{what}: {count:,}" for what, count in counted.items()) or "none") + "."


def adversaries(attack: Attack) -> str:
    seats = {"collector": "as the collector", "keyserver": "as the key server"}
    named = []
    for each in attack.adversaries:
        if each.role == "terminal":
            named.append(f"{each.name}, in {units.counted(len(each.users), 'terminal')}")
        elif each.role == "network":
            named.append(f"{each.name}, in the network, with a share of {each.share:g}")
        else:
            named.append(f"{each.name}, {seats[each.role]}")
    return f"{'; '.join(named)}. Its acts: {counts(attack.did)}"


def outputs(attack: Attack, seed: int | None) -> str:
    if attack.same_output:
        return "The output is the same as the clean run's."
    if seed is None:
        return "The two runs drew different noise. Give --seed to see the adversary's part alone."
    return "The output differs from that of the clean run, which had the same seed."


def damage(attack: Attack) -> list[tuple[str, str, str]]:
    """Each figure's name, its clean value, and its value under attack."""

    def shown(run: Figures) -> dict[str, str]:
        cells = {units.metric(name): units.score(score) for name, score in run.quality.items()}
        if run.epsilon is not None:
            cells["epsilon spent"] = f"{run.epsilon:.4g}"
        cells["terminals finished"] = f"{run.finished:,}"
        cells["bytes on the wire"] = units.size(run.wire_bytes)
        cells["protocol's time"] = units.duration(run.network_s)
        if run.peak_rss_bytes:
            cells["largest honest process"] = units.size(run.peak_rss_bytes)
        return cells

    attacked = shown(attack.attacked)
    return [(name, cell, attacked.get(name, "")) for name, cell in shown(attack.clean).items()]


def detected(attack: Attack) -> list[str]:
    lines = [f"{what}: {count:,}" for what, count in attack.detected.items()]
    if attack.hostile_left_out or attack.honest_left_out:
        lines.append(
            f"terminals left out of a round: {attack.hostile_left_out:,} hostile, "
            f"{attack.honest_left_out:,} honest"
        )
    if attack.new_notes:
        lines.append(f"{units.counted(len(attack.new_notes), 'note')} that the clean run lacks")
    return lines or ["nothing"]


def in_words(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
