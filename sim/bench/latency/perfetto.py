"""Spans in the Trace Event format, which Perfetto and Chrome open."""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence

from veilmesh.protocols.core.party import COLLECTOR, KEYSERVER, KEYSERVERS
from veilmesh.protocols.runtime.probes.trace import Span

TERMINALS_SHOWN = 50  # a viewer gives each its own tracks
_TRACKS = {"request": "waits", "handler": "answers", "compute": "computes", "wire": "on the link"}
_SERVERS = {COLLECTOR: "collector", KEYSERVER: "key server"}
_SERVERS |= {server: f"key server {n}" for n, server in enumerate(KEYSERVERS[1:], 2)}


def trace_events(spans: Sequence[Span], users: Sequence[str]) -> dict[str, object]:
    shown = {*_SERVERS, *range(0, len(users), -(-len(users) // TERMINALS_SHOWN))}
    kinds = {span.call: span.kind for span in spans if span.what == "request"}
    origin = min(span.start for span in spans)
    by_party: dict[int, list[Span]] = defaultdict(list)
    for span in sorted(spans, key=lambda span: span.start):
        involved = (span.call.asker, span.call.recipient) if span.call else ()
        if span.what in _TRACKS and span.party in shown and (
            span.party >= 0 or shown.issuperset(involved)
        ):  # fmt: skip
            by_party[span.party].append(span)

    def name_of(party: int) -> str:
        return _SERVERS.get(party) or f"terminal {users[party]}"

    events: list[dict[str, object]] = []
    threads: dict[tuple[int, str], int] = {}
    for pid, party in enumerate(sorted(by_party), 1):
        events.append(_name("process_name", name_of(party), pid=pid))
        for track, span in _on_tracks(by_party[party]):
            if (party, track) not in threads:
                # Viewers take a thread's id to be unique in the whole trace, and never a process's.
                tid = threads[party, track] = len(by_party) + len(threads) + 1
                events.append(_name("thread_name", track, pid=pid, tid=tid))
            call = span.call
            details = call and {
                "round": call.round,
                "step": call.step,
                "from": name_of(call.asker),
                "to": name_of(call.recipient),
                **({"bytes": span.size} if span.size else {}),
            }
            start, end = (round(1e6 * (moment - origin)) for moment in (span.start, span.end))
            event = {"ph": "X", "pid": pid, "tid": threads[party, track], "cat": span.what}
            name = kinds.get(call, span.what)
            events.append(
                event | {"name": name, "ts": start, "dur": end - start, "args": details or {}}
            )
    return {"traceEvents": events, "displayTimeUnit": "ms"}


def _name(what: str, name: str, **ids: int) -> dict[str, object]:
    return {"ph": "M", "name": what, "args": {"name": name}, **ids}


def _on_tracks(spans: Sequence[Span]) -> Iterator[tuple[str, Span]]:
    """Slices on one track must not overlap, so concurrent spans get tracks of their own."""
    free_at: dict[str, list[tuple[float, int]]] = defaultdict(list)
    for span in spans:
        tracks = free_at[span.what]
        number = heapq.heappop(tracks)[1] if tracks and tracks[0][0] <= span.start else len(tracks)
        heapq.heappush(tracks, (span.end, number))
        yield f"{_TRACKS[span.what]} {number + 1}", span
