"""The sentences that the printed summary and the page share."""

from collections import defaultdict

from veilmesh.protocols.core.errors import listed
from veilmesh.sim.report import standing, units
from veilmesh.sim.results.summary import CENTRAL, PerTerminal, Summary

_REASONS_SHOWN = 3
_CHEAPER = {
    "plaintext": "Nothing was encrypted, so these are not the costs of a private run.",
    "short-key": "The key was too short to be safe, so a private run costs more than this.",
}


def warnings(summary: Summary) -> list[str]:
    return list(filter(None, [*summary.warnings, standing.lost(summary)]))


def notes(summary: Summary) -> list[str]:
    return [note for note in summary.notes if note not in summary.warnings]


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
    if given.relay:
        parts.append("peers reached through the relay")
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
        whom = (
            f"Each of {len(users):,} users ({listed(users)})" if users[1:] else f"User {users[0]}"
        )
        lines.append(f"{listed(users) if summary.terminals.organisations else whom}: {reason}")
    if others := sum(len(users) for _, users in groups[_REASONS_SHOWN:]):
        lines.append(f"{units.counted(others, 'more user')}, for reasons given in result.json")
    return lines


def device_bytes(summary: Summary) -> tuple[PerTerminal, PerTerminal | None]:
    """All of a device's bytes, and those of its set-up. An early result has only its messages'."""
    if (device := summary.device) and device.bytes:
        return device.bytes, device.setup_bytes
    return summary.traffic.per_terminal_bytes, None


def cost_warning(summary: Summary) -> str | None:
    return next(filter(None, map(_CHEAPER.get, summary.privacy.weaknesses)), None)


def traffic(summary: Summary) -> str:
    counts, (each, setup) = summary.traffic, device_bytes(summary)
    if summary.engine == CENTRAL:
        return "Nothing was sent."
    if summary.terminals.organisations:
        between = units.size(counts.by_link.get("terminal>terminal", 0))
        text = f"The organisations exchanged {between} of messages"
        if setup:
            text += f", and the busier one sent and received {units.size(each.max)} in all"
    else:
        part = (
            f"of which {units.size(setup.p50)} was set-up" if setup else "counting messages alone"
        )
        text = (
            f"A typical device sent and received {units.size(each.p50)}, {part}; the busiest, "
            f"{units.size(each.max)}"
        )
    text += f". The whole run had {units.counted(counts.messages, 'message')}"
    if counts.wire_bytes:
        return f"{text}, and {units.size(counts.wire_bytes)} on the wire."
    return f"{text}."


def time(summary: Summary) -> str:
    wall, network = map(units.duration, (summary.time.wall_s, summary.time.network_s))
    rounds = units.counted(len(summary.time.rounds), "round")
    if summary.engine == CENTRAL:
        return f"{wall} in all."
    if summary.engine == "virtual":
        return (
            f"By the virtual clock, which models real machines, the protocol took {network}, in "
            f"{rounds}. The simulation itself took {wall}."
        )
    return f"{wall} in all; the protocol took {network}, in {rounds}."
