"""The runs of the latency benchmark."""

import math
import os
import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from veilmesh.peers.tables import read_table
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.tables import Table
from veilmesh.protocols.runtime.probes.trace import Span
from veilmesh.sim.bench import samples
from veilmesh.sim.bench.latency.analysis import Row, tabulate
from veilmesh.sim.bench.latency.perfetto import trace_events
from veilmesh.sim.bench.ping import ping
from veilmesh.sim.cluster.operator import RunReports
from veilmesh.sim.conditions.links import Device, Links, find_links
from veilmesh.sim.conditions.shaping import LinkConditions
from veilmesh.sim.engines.launcher import Job, launch
from veilmesh.sim.experiment.prepare import prepare
from veilmesh.sim.experiment.summarise import device_costs
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.results import summary
from veilmesh.sim.tasks import find_task

_DELAYS_MS = (10.0, 60.0)


class Costs(msgspec.Struct, frozen=True, kw_only=True):
    network_s: float
    device_bytes: float  # the median user's
    wire_bytes: float


class Relayed(msgspec.Struct, frozen=True, kw_only=True):
    """The same run, with every terminal outbound-only."""

    missing: int
    costs: Costs
    over_direct: Costs  # ratios
    rows: list[Row]


class Case(msgspec.Struct, frozen=True, kw_only=True):
    links: str
    terminals: int
    missing: int  # terminals; their unanswered requests are in no row
    network_s: float
    virtual_network_s: float | None  # of the same run on the virtual clock, beside a real one
    trace: str
    rows: list[Row]
    device: summary.Device  # as in `result.json`, without CPU, which tracing adds to
    notes: list[str]
    relayed: Relayed | None = None


class AddedDelay(msgspec.Struct, frozen=True, kw_only=True):
    """A check on the instrument itself: empty rounds under two fixed delays."""

    each_way_ms: float
    round_trip_ms: float


class Measurement(msgspec.Struct, frozen=True, kw_only=True):
    format: int = 1
    protocol: str
    engine: str
    seed: int | None
    settings: dict[str, Any]
    added_delay: AddedDelay
    slowdown: float | None  # of the virtual clock; fitted to this machine, beside real runs
    cases: list[Case]


def measure(
    protocol: Protocol[Any],
    data: Path | None,
    options: RunOptions,
    settings: Any,
    *,
    links: Sequence[str],
    sizes: Sequence[int] | None,
    folder: Path,
    progress: Callable[[str], None],
    relay: bool | None = None,
) -> Measurement:
    """Writes each case's trace into `folder`.

    With `relay`, each case is repeated through the relay; with None, if its terminals talk.
    """
    if relay is None and options.relay:
        relay = True
    options = msgspec.structs.replace(options, relay=False)
    if options.engine == "dask":
        raise InputError("bench latency needs one machine's clock: use processes or virtual")
    names = [find_links(profile).name for profile in links]
    if len(set(names)) < len(names):
        raise InputError("--links names two profiles alike")
    if protocol.partner:
        if sizes or data is None:
            raise InputError(
                f"{protocol.name} always has two terminals, so it takes no --sizes. Give DATA, "
                "--items, and a --config that names its partner"
            )
        sizes = [len(samples.users_of(read_table(data, protocol.schema)))]
    cases: list[Case] = []
    tables, slowdown = _tables(protocol, data, sizes, options.seed or 0), options.slowdown
    if options.engine != "virtual":
        progress("fitting the virtual clock to this machine")
        slowdown = fit_slowdown([prepare(protocol, each, options, settings)[2] for each in tables])
    for table in tables:
        for profile, name in zip(links, names, strict=True):
            shaped = msgspec.structs.replace(options, links=profile)
            _, conditions, job = prepare(protocol, table, shaped, settings)
            progress(f"{protocol.name} with {len(job.users):,} terminals on {name} links")
            spans: list[Span] = []
            reports = launch(replace(job, take_spans=spans.extend))[0]
            twin = None
            if job.engine != "virtual":
                twin = launch(replace(job, engine="virtual", slowdown=slowdown))[0]
            users = reports.plan.users
            rows, relayed = tabulate(spans, len(users)), None
            if any(row.link == "terminal>terminal" for row in rows) if relay is None else relay:
                progress(f"the same on {name} links, through the relay")
                relayed = _relayed(job, reports)
            trace = re.sub(r"[^\w.-]", "-", f"trace-{name}-{len(users)}.json")
            (folder / trace).write_bytes(msgspec.json.encode(trace_events(spans, users)))
            cases.append(
                Case(
                    links=name,
                    terminals=len(users),
                    missing=len(reports.outcome.absences),
                    network_s=reports.outcome.network_s,
                    virtual_network_s=twin.outcome.network_s if twin else None,
                    trace=trace,
                    rows=rows,
                    relayed=relayed,
                    device=device_costs(protocol, reports, has_processes=False),
                    notes=[*table.notes, *conditions.topology.notes, *reports.outcome.notes],
                )
            )
    progress("checking what 50 ms each way adds")
    return Measurement(
        protocol=protocol.name,
        engine=options.engine,
        seed=options.seed,
        settings=msgspec.to_builtins(settings),
        added_delay=added_delay(options.engine),
        slowdown=slowdown,
        cases=cases,
    )


def _relayed(job: Job, direct: RunReports) -> Relayed:
    spans: list[Span] = []
    reports = launch(replace(job, relay=True, take_spans=spans.extend))[0]
    costs, before = _costs(job, reports), _costs(job, direct)
    return Relayed(
        missing=len(reports.outcome.absences),
        costs=costs,
        over_direct=Costs(
            network_s=costs.network_s / before.network_s,
            device_bytes=costs.device_bytes / before.device_bytes,
            wire_bytes=costs.wire_bytes / before.wire_bytes,
        ),
        rows=tabulate(spans, len(reports.plan.users)),
    )


def _costs(job: Job, reports: RunReports) -> Costs:
    device = device_costs(job.protocol, reports, has_processes=False).bytes
    return Costs(
        network_s=reports.outcome.network_s,
        device_bytes=device.p50 if device else math.nan,
        wire_bytes=sum(stats.meter.wire_bytes for stats in reports.stats.values()),
    )


def fit_slowdown(jobs: Sequence[Job]) -> float:
    """Real time over modelled time, on runs of their own with no links: those are all CPU."""

    def seconds(engine: str) -> float:
        runs = (launch(replace(job, engine=engine, link_conditions=None))[0] for job in jobs)
        return sum(reports.outcome.network_s for reports in runs)

    return round(seconds("processes") / seconds("virtual"), 2)


def _tables(
    protocol: Protocol[Any], data: Path | None, sizes: Sequence[int] | None, seed: int
) -> list[Table]:
    if data is None:
        wanted = sizes or find_task(protocol).small_sizes
        return [samples.generated_table(protocol, size) for size in sorted(set(wanted))]
    table = read_table(data, protocol.schema)
    everyone = len(samples.users_of(table))
    wanted = sizes or (-(-everyone // 2), everyone)
    return [samples.sampled(table, size, seed) for size in sorted(set(wanted))]


def added_delay(engine: str) -> AddedDelay:
    def round_trip_ms(delay_ms: float) -> float:
        links = Links(name="fixed", devices={"all": Device(delay_ms=delay_ms)})
        link_conditions = LinkConditions(key=os.urandom(32), links=links)
        rounds = ping(4, 10, engine=engine, link_conditions=link_conditions).outcome.rounds
        return statistics.median(round.p50_ms for round in rounds if round.name == "ping")

    short, long = _DELAYS_MS
    return AddedDelay(
        each_way_ms=long - short, round_trip_ms=round_trip_ms(long) - round_trip_ms(short)
    )
