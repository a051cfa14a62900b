"""From the processes' spans to a row for each round and type of message."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec
import numpy as np

from veilmesh.protocols.core.party import role_of
from veilmesh.protocols.runtime.probes.last_mile import Call
from veilmesh.protocols.runtime.probes.trace import Span


class Split(msgspec.Struct, frozen=True, kw_only=True):
    """Mean milliseconds of a request, with those of the requests that it waited for."""

    computing_ms: float  # CPU in the protocol's handlers
    queueing_ms: float  # the rest: waiting for a core, the loop or the disk, and the runtime's work
    wire_ms: float  # on terminals' links


class Row(msgspec.Struct, frozen=True, kw_only=True):
    """Requests that terminals make for the collector's question belong to that question's round."""

    round: int
    name: str
    message: str
    link: str
    requests: int
    round_trips: int  # the longest chain, one after another, that one such request took
    p50_ms: float
    p95_ms: float
    p99_ms: float
    bytes_per_terminal: float  # both ways, over all the run's terminals
    split: Split


@dataclass
class _Timed:
    """One request, as all processes saw it."""

    request: Span | None = None
    handler: float = 0.0
    computing: float = 0.0
    wire: float = 0.0
    answer_bytes: int = 0
    round_trips: int = 1
    children: list["_Timed"] = field(default_factory=list)

    @property
    def span(self) -> Span:
        assert self.request
        return self.request

    @property
    def latency(self) -> float:
        return self.span.end - self.span.start

    def absorb_children(self) -> None:
        """Where they overlapped, they share the time that the handler really waited."""
        waited = sum(child.latency for child in self.children)
        if waited:
            scale = min(1.0, max(self.handler - self.computing, 0.0) / waited)
            self.computing += scale * sum(child.computing for child in self.children)
            self.wire += scale * sum(child.wire for child in self.children)
            self.round_trips += _longest_chain(self.children)
        # A handler's parallel work, or a repeated request, can add up to more than the wait.
        excess = max(1.0, (self.computing + self.wire) / self.latency) if self.latency else 1.0
        self.computing, self.wire = self.computing / excess, self.wire / excess


def _longest_chain(requests: list[_Timed]) -> int:
    """`requests` is in order of their ends."""
    ends, best = [timed.span.end for timed in requests], [0]
    for at, timed in enumerate(requests):
        before = bisect_right(ends, timed.span.start, hi=at)
        best.append(max(best[-1], best[before] + timed.round_trips))
    return best[-1]


def _join(spans: Iterable[Span]) -> dict[Call, _Timed]:
    """Those that were answered, each after the ones that it waited for."""
    calls: dict[Call, _Timed] = defaultdict(_Timed)
    for span in spans:
        if span.call is None:
            continue
        timed, length = calls[span.call], span.end - span.start
        if span.what == "request":
            timed.request = timed.request or span
        elif span.what == "handler":
            timed.handler = max(timed.handler, length)
        elif span.what == "compute":
            timed.computing += length
        elif span.what == "wire":
            timed.wire += length
        else:
            timed.answer_bytes = span.size
    answered = ((call, timed) for call, timed in calls.items() if timed.request)
    return dict(sorted(answered, key=lambda item: (item[1].span.end, -item[1].span.start)))


def tabulate(spans: Iterable[Span], terminals: int) -> list[Row]:
    calls = _join(spans)
    for timed in calls.values():
        timed.absorb_children()
        if timed.span.parent in calls:
            calls[timed.span.parent].children.append(timed)
    roots: dict[Call, Call] = {}
    groups: dict[tuple[int, str, str, str], list[_Timed]] = defaultdict(list)
    for call, timed in sorted(calls.items(), key=lambda item: item[1].span.start):
        parent = timed.span.parent
        root = roots[call] = roots.get(parent, parent) if parent else call
        link = f"{role_of(call.asker)}>{role_of(call.recipient)}"
        groups[root.round, root.step, timed.span.kind, link].append(timed)
    return [_row(*key, group, terminals) for key, group in groups.items()]


def _row(round: int, name: str, kind: str, link: str, group: list[_Timed], terminals: int) -> Row:
    latencies = 1000 * np.array([timed.latency for timed in group])
    p50, p95, p99 = np.percentile(latencies, (50, 95, 99)).tolist()
    computing, wire = (1000 * np.mean([(t.computing, t.wire) for t in group], axis=0)).tolist()
    size = sum(timed.span.size + timed.answer_bytes for timed in group)
    return Row(
        round=round,
        name=name,
        message=kind,
        link=link,
        requests=len(group),
        round_trips=max(timed.round_trips for timed in group),
        p50_ms=p50,
        p95_ms=p95,
        p99_ms=p99,
        bytes_per_terminal=size * link.count("terminal") / terminals,
        split=Split(
            computing_ms=computing,
            queueing_ms=max(float(latencies.mean()) - computing - wire, 0.0),
            wire_ms=wire,
        ),
    )
