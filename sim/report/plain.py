"""The page's own sentences, for a reader who did not start the run."""

import math
from collections import defaultdict
from typing import NamedTuple

from veilmesh.sim.report import glossary, units, wording
from veilmesh.sim.results.summary import Data, Device, Process, Summary, lower_is_better

_RIVALS = {"unshared": "sharing no data at all", "unprotected": "the best baseline without privacy"}
_TRIVIAL = {"random": "picking at random", "one-cluster": "not clustering at all"}
_OUTCOMES = {1: "better than", 0: "as well as", -1: "worse than"}
_HOSTS_SHOWN = 6
_SLIVER = 0.1
_SUREST = 0.999


class Rival(NamedTuple):
    name: str
    kind: glossary.Kind
    about: str
    score: float
    lead: int  # the protocol's: 1, 0 or -1


def rivals(summary: Summary) -> list[Rival]:
    """The baselines that have the headline metric, best first."""
    if not summary.quality:
        return []
    metric, value = next(iter(summary.quality.items()))
    found = [
        Rival(name, *glossary.baseline(name), own[metric], wording.lead(metric, value, own[metric]))
        for name, own in summary.baselines.items()
        if metric in own
    ]
    return sorted(found, key=lambda rival: rival.score, reverse=not lower_is_better(metric))


def standings(summary: Summary) -> list[tuple[str, float]]:
    own = next(iter(summary.quality.values()))
    return [(summary.protocol, own), *((rival.name, rival.score) for rival in rivals(summary))]


def best_of_each_kind(summary: Summary) -> dict[glossary.Kind, Rival]:
    best = {rival.kind: rival for rival in reversed(rivals(summary))}
    return {kind: best[kind] for kind in ("unshared", "unprotected", "other") if kind in best}


def headline(summary: Summary) -> str:
    subject = f"Under attack, {summary.protocol}" if summary.attack else summary.protocol
    if summary.privacy.guarantee == "none":
        subject += ", run here with no privacy guarantee,"
    if not summary.quality:
        return f"{subject} finished, but its quality was not scored."
    best = best_of_each_kind(summary)
    by_lead = defaultdict(list)
    for kind, rival in best.items():
        if kind in _RIVALS or rival.lead < 0 or len(best) == 1:
            by_lead[rival.lead].append(_TRIVIAL.get(rival.name) or _RIVALS.get(kind, rival.name))
    if not by_lead:
        return f"{subject} finished, with no baseline to set its score against."
    *first, last = (
        f"{outcome} {'both ' * (len(by_lead[lead]) == 2)}{wording.in_words(by_lead[lead])}"
        for lead, outcome in _OUTCOMES.items()
        if lead in by_lead
    )
    if _is_barely_better(summary):
        first[0] = f"barely {first[0]}"
    joint = "but" if -1 in by_lead else "and"
    return f"{subject} does {', '.join([*first, f'{joint} {last}' if first else last])}."


def _is_barely_better(summary: Summary) -> bool:
    """Whether it wins only a sliver of what giving up privacy would win over sharing nothing."""
    best, own = best_of_each_kind(summary), next(iter(summary.quality.values()))
    floor, ceiling = best.get("unshared"), best.get("unprotected")
    if not (floor and ceiling and floor.lead > 0 > ceiling.lead):
        return False
    return (own - floor.score) / (ceiling.score - floor.score) < _SLIVER


def odds(summary: Summary) -> str | None:
    """Differential privacy, as the most that a test between two equal hypotheses can achieve."""
    spent = summary.privacy
    if spent.epsilon is None or spent.guarantee == "none":
        return None
    wrong = (1 - (spent.delta or 0)) * math.exp(-spent.epsilon) / (1 + math.exp(-spent.epsilon))
    if 1 - wrong > _SUREST:
        return "At this epsilon the guarantee promises next to nothing."
    choice = f"Given two equally likely versions of {spent.unit}"
    if spent.guarantee == "edge-ldp":
        choice = f"Given even odds that {spent.unit} exists"
    elif spent.guarantee == "central-dp":  # its neighbours are a user's data and none
        choice = "Given even odds that one user's data was used"
    percent = math.ceil(round(1000 * (1 - wrong), 6)) / 10
    return (
        f"{choice}, someone who studies the messages guesses right at most {percent:g}% of the "
        "time. A coin gets 50%."
    )


def owner(summary: Summary) -> str:
    return "organisation" if summary.terminals.organisations else "user"


def cpu_s(summary: Summary) -> float | None:
    """Two organisations do unlike work, so their mean would describe neither."""
    if summary.terminals.organisations:
        return max((each.cpu_s for each in summary.processes if each.role == "host"), default=None)
    return summary.device.cpu_s if summary.device else None


def cpu_method(summary: Summary) -> str:
    device = summary.device or Device()
    if device.cpu_s is None:
        if summary.engine == "virtual":
            return (
                "CPU is unknown: the virtual engine plays everyone in one process, and its clock "
                "is modelled. A run of real processes measures it."
            )
        return "CPU for each device was not recorded."
    if summary.terminals.organisations:
        return "Each ran as its own process. CPU is the larger of their two measured times."
    used = units.duration(device.cpu_s * device.terminals)
    if device.hosts == device.terminals:
        return (
            f"CPU is the mean of {units.counted(device.hosts, 'host')}, one for each "
            f"user, measured on the machines of this run: {used} in all."
        )
    return (
        f"CPU is a mean: the {used} measured on {units.counted(device.hosts, 'host')}, divided by "
        f"their {device.terminals:,} users. A host does some work once for all of "
        "them, and a phone is slower, so expect more on a real device."
    )


def processes(summary: Summary) -> list[Process]:
    """Many hosts become one line."""
    hosts = [process for process in summary.processes if process.role == "host"]
    if len(hosts) <= _HOSTS_SHOWN:
        return summary.processes
    together = Process(
        role="host",
        name=f"{len(hosts):,} hosts: total CPU, largest memory",
        pid=0,
        cpu_s=sum(host.cpu_s for host in hosts),
        peak_rss_bytes=max(host.peak_rss_bytes for host in hosts),
        restarts=sum(host.restarts for host in hosts),
    )
    return [*(process for process in summary.processes if process.role != "host"), together]


def contents(data: Data) -> str:
    counts = (f"{count:,} {noun}" for noun, count in data.counts.items())
    rows = [units.counted(data.rows, "row")] * (data.rows not in data.counts.values())
    return wording.in_words([*rows, *counts])


def column(name: str | int) -> str:
    return f"column {name}" if isinstance(name, int) else f"“{name}”"
