"""One run on a cluster made for it: split the table, start the roles, submit, stop them all."""

import asyncio
import math
import shutil
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from veilmesh.peers.holdings import Users
from veilmesh.peers.policy import Policy
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.codec import decode
from veilmesh.protocols.core.description import ORGANISATIONS, Protocol
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.party import KEYSERVER_NAMES
from veilmesh.protocols.core.tables import Table
from veilmesh.protocols.primitives.holdout.settings import Holdout
from veilmesh.protocols.runtime.folder import NodeConfig
from veilmesh.protocols.runtime.probes.checkpoint import Checkpoint
from veilmesh.protocols.runtime.probes.snapshots import SNAPSHOT_FILE, Snapshot
from veilmesh.protocols.runtime.probes.trace import TRACE_FILE, Span
from veilmesh.protocols.runtime.store import STORE_FILE
from veilmesh.protocols.runtime.wire.plan import RELAYED, Limits, Plan
from veilmesh.sim.adversaries.injection import HOSTILE_HOST, Evidence, Injection
from veilmesh.sim.cluster.authority import Authority
from veilmesh.sim.cluster.delivery import collect_outputs
from veilmesh.sim.cluster.folders import (
    AUTHORITY_FOLDER,
    Issuer,
    deal,
    fewest_hosts,
    in_roster_order,
    write_data,
    write_shards,
)
from veilmesh.sim.cluster.operator import Operator, RunReports, RunRequest
from veilmesh.sim.cluster.roles import VITAL, role_of_process, server_names
from veilmesh.sim.conditions.shaping import LinkConditions
from veilmesh.sim.engines.base import Engine, Setup
from veilmesh.sim.engines.dask import DaskEngine
from veilmesh.sim.engines.processes import ProcessEngine
from veilmesh.sim.engines.virtual import VirtualEngine
from veilmesh.sim.system.loop import run_to_end
from veilmesh.sim.system.stopping import scratch_folder

ENGINES: dict[str, type[Engine]] = {
    engine.name: engine for engine in (ProcessEngine, VirtualEngine, DaskEngine)
}

_DATASET = "data"
_HEARTBEATS_PER_PATIENCE = 10
_MOST_HEARTBEATS_PER_WAIT = 1000


@dataclass(frozen=True, kw_only=True)
class Job:
    protocol: Protocol[Any]
    settings: object
    table: Table
    users: Sequence[str]
    partner: Table | None = None  # organisation B's table; `table` is then A's
    catalogue: object = None
    holdout: Holdout | None = None  # terminals score themselves, as on a standing cluster
    delivered: type | None = None  # the type of a terminal's output
    friends: list[list[int]] | None = None  # by place in roster order
    limits: Limits = field(default_factory=Limits)
    engine: str = "processes"
    hosts: int | None = 2  # None: as many as suit the engine
    seed: int | None = None
    link_conditions: LinkConditions | None = None
    cores: int | None = None
    slowdown: float | None = None
    scheduler: str | None = None
    relay: bool = False  # whether every host only calls out
    take_spans: Callable[[list[Span]], None] | None = None  # traces the run, a process at a time
    snapshots: list[Snapshot] | None = None  # is filled with those that the roles saved
    transcripts: Path | None = None  # an empty folder, in which each party's view is recorded
    checkpoint: Checkpoint | None = None  # where the collector saves and finds its training
    progress: Callable[[str], None] = lambda text: None
    inject_faults: Callable[[Engine], Awaitable[None]] | None = (
        None  # runs beside it, to inject faults
    )
    adversaries: Sequence[Injection] = ()
    evidence: Evidence | None = None  # is filled in, however the run ends
    policies: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # changes, by host
    stores: Path | None = None  # where local hosts' stores last from one job to the next


def launch(job: Job) -> tuple[RunReports, dict[str, Any]]:
    """Returns what the roles reported, and each terminal's own output."""
    setup = Setup(
        protocol=job.protocol.name,
        location=registry.location(job.protocol.name),
        keyservers=max(
            job.protocol.privacy(job.settings).keyservers,
            job.holdout.keyservers if job.holdout else 1,
        ),
        seed=job.seed,
        link_conditions=job.link_conditions,
        traces=job.take_spans is not None,
        snapshots=job.snapshots is not None,
        transcripts=str(job.transcripts) if job.transcripts else None,
        checkpoint=job.checkpoint,
        cores=job.cores,
        slowdown=job.slowdown,
        scheduler=job.scheduler,
        adversaries=tuple(job.adversaries),
    )
    with scratch_folder() as root:
        engine = ENGINES[job.engine](root, setup)
        if job.stores:
            _copy_stores(job.stores, root)
        try:
            return run_to_end(engine.new_loop, _launch(job, engine))
        finally:
            if job.stores:
                _copy_stores(root, job.stores)


def _copy_stores(source: Path, target: Path) -> None:
    """With the authority, which vouches for any plan that a store still holds open."""
    for path in (*source.glob(f"*/{STORE_FILE}"), *source.glob(f"{AUTHORITY_FOLDER}/*")):
        if (name := path.parent.name) not in VITAL:
            (target / name).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, target / name)


async def _launch(job: Job, engine: Engine) -> tuple[RunReports, dict[str, Any]]:
    async with AsyncExitStack() as stack:
        suitable = await stack.enter_async_context(engine.connected())
        placement = _place(job, job.hosts or max(suitable, fewest_hosts(len(job.users))))
        await stack.enter_async_context(engine.running(list(placement)))
        if job.evidence is not None:
            stack.callback(job.evidence.collect, engine.root)
        count = engine.setup.keyservers
        keyservers = f"{count} key servers" if count > 1 else "the key server"
        job.progress(f"starting {keyservers}, the collector and {len(placement)} hosts")
        await _make_folders(job, engine, placement)
        for name in (*server_names(count), *placement):
            await engine.start(name)
        run = asyncio.create_task(_operate(job, engine, list(placement)))
        failure = asyncio.create_task(engine.failure())
        try:
            await asyncio.wait([run, failure], return_when=asyncio.FIRST_COMPLETED)
            if failure.done():
                raise failure.result()
        finally:
            run.cancel()
            failure.cancel()
            await asyncio.gather(run, failure, return_exceptions=True)
        reports = run.result()
        if (heartbeat := _heartbeat(job, engine)) > 1:
            reports.outcome.notes.append(
                f"With waits this long, a heartbeat was played every {heartbeat:g} s and not every "
                "second, so the bytes leave most heartbeats out."
            )
        await engine.fetch_outputs()
        if job.take_spans:
            for path in sorted(engine.root.glob(f"*/{TRACE_FILE}")):
                job.take_spans(decode(path.read_bytes(), list[Span]))
        if job.snapshots is not None:
            for path in sorted(engine.root.glob(f"*/{SNAPSHOT_FILE}")):
                job.snapshots.extend(decode(path.read_bytes(), list[Snapshot]))
        folders = [engine.root / name for name in placement]
        return collect_outputs(reports, job.protocol, job.delivered, folders)


def _place(job: Job, hosts: int) -> dict[str, list[str]]:
    """Whoever holds a host's links holds all its terminals, so such adversaries get their own."""
    roster = in_roster_order(job.users)
    apart = {
        roster[terminal]
        for injection in job.adversaries
        if injection.kind.owns_host
        for terminal in injection.parties(len(roster))
    }
    placement = deal([user for user in roster if user not in apart], hosts)
    return placement | ({HOSTILE_HOST: in_roster_order(list(apart))} if apart else {})


def _hosts_of_adversaries(job: Job, plan: Plan) -> set[str]:
    """The roster is public, so an adversary may read all of it. The network is on every host."""
    everywhere = any(each.kind.role == "network" for each in job.adversaries)
    hostile = {party for each in job.adversaries for party in each.parties(len(plan.users))}
    return {host.name for host in plan.hosts if everywhere or hostile.intersection(host.terminals)}


def _heartbeat(job: Job, engine: Engine) -> float:
    """A virtual clock skips a wait for an absent terminal, but plays every heartbeat in it."""
    limits, conditions = job.limits, job.link_conditions
    usual = min(1.0, limits.patience / _HEARTBEATS_PER_PATIENCE)
    if engine.has_processes or not (conditions and (conditions.dropout or conditions.churn)):
        return usual
    longest_wait = min(limits.patience, limits.deadline, limits.timeout)
    return max(usual, longest_wait / _MOST_HEARTBEATS_PER_WAIT)


async def _make_folders(job: Job, engine: Engine, placement: dict[str, list[str]]) -> None:
    config = NodeConfig(
        keyserver=engine.address("keyserver"),
        collector=engine.address("collector"),
        heartbeat=_heartbeat(job, engine),
    )
    if (authority := engine.root / AUTHORITY_FOLDER).exists():
        issuer = Issuer(engine.root, Authority.load(authority), config)
    else:
        issuer = Issuer.found_cluster(engine.root, config)
    issuer.add("operator", "operator")
    for name in server_names(engine.setup.keyservers):
        issuer.add(name, role_of_process(name), engine.address(name))
    # These terminals exist for this run only, and its experimenter owns their data.
    weaknesses = job.protocol.privacy(job.settings).weaknesses
    policy = Policy(protocols=[job.protocol.name], allow=list(weaknesses), budget=math.inf)
    for name, users in placement.items():
        own = msgspec.structs.replace(policy, **job.policies.get(name, {}))
        issuer.add_host(
            name, Users(users=users), own, RELAYED if job.relay else engine.address(name)
        )
        await asyncio.sleep(0)  # let Ctrl-C through
    if job.partner is None:
        owners = job.protocol.owners(job.settings)
        write_shards(engine.root, _DATASET, job.table, job.protocol.schema, owners, placement)
        return
    tables = dict(zip(ORGANISATIONS, (job.table, job.partner), strict=True))
    for name, (holder,) in placement.items():
        write_data(engine.root / name, _DATASET, tables[holder], job.protocol.schema_of(holder))


async def _operate(job: Job, engine: Engine, hosts: list[str]) -> RunReports:
    order = RunRequest(
        protocol=job.protocol.name,
        dataset=_DATASET,
        settings=job.settings,
        catalogue=job.catalogue,
        limits=job.limits,
        friends=job.friends,
        holdout=job.holdout,
        more_keyservers=[*map(engine.address, KEYSERVER_NAMES[1 : engine.setup.keyservers])],
    )
    # However short the run's own patience, processes need time to start.
    start_up = max(min(job.limits.deadline, job.limits.timeout), Limits().deadline)
    operator = Operator(
        engine.root / "operator", engine.machine("operator"), start_up, job.progress
    )
    injecting = None
    try:
        members = await operator.roster(hosts, start_up)
        if absent := set(hosts) - {member.name for member in members}:
            raise RunFailed(f"the launcher waited for {', '.join(sorted(absent))} to start")
        operator.patience = job.limits.patience
        if job.inject_faults:
            injecting = asyncio.ensure_future(job.inject_faults(engine))
        plan = order.plan(members, operator.machine.now())
        return await operator.conduct(plan, _hosts_of_adversaries(job, plan))
    finally:
        operator.stop()
        if injecting and not injecting.cancel():
            injecting.result()
