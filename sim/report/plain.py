"""The page's own sentences, for a reader who did not start the run."""

from datetime import UTC, datetime
from pathlib import PurePath

from veilmesh.sim.report import units
from veilmesh.sim.results.summary import Data, Device, Process, Summary

_HOSTS_SHOWN = 6


def date(finished: datetime | None) -> str | None:
    return f"{finished.day} {finished:%B %Y, %H:%M:%S %Z}" if finished else None


def now() -> str | None:
    return date(datetime.now(UTC))


def short_path(source: str) -> str:
    return str(PurePath(*PurePath(source).parts[-2:]))


def title(summary: Summary, finished: datetime | None) -> str:
    """Enough to tell one open tab from another."""
    what, epsilon = summary.protocol, summary.privacy.epsilon
    if summary.data:
        what += f" on {short_path(summary.data.source)}"
    if epsilon:
        what += f", epsilon {epsilon:.4g}"
    return ", ".join(filter(None, [what, date(finished)]))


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
    return units.in_words([*rows, *counts])


def column(name: str | int) -> str:
    return f"column {name}" if isinstance(name, int) else f"“{name}”"
