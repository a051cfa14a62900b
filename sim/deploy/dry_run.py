"""What a submit would do. Each process is asked directly, with a plan that nobody has signed."""

import asyncio
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import uvloop

from veilmesh.collector.readiness import shortfall
from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.description import Privacy, Protocol
from veilmesh.protocols.core.party import Run
from veilmesh.protocols.core.records import Record
from veilmesh.protocols.runtime.machine import RealMachine
from veilmesh.protocols.runtime.wire.frames import Ready, Rehearse, StatusQuery, StatusReply
from veilmesh.protocols.runtime.wire.parts import Parts, places_of
from veilmesh.protocols.runtime.wire.plan import Placement, Plan
from veilmesh.protocols.runtime.wire.status import ServerStatus
from veilmesh.sim.cluster.inquiry import inquire
from veilmesh.sim.cluster.operator import Operator
from veilmesh.sim.deploy.holdout import too_few
from veilmesh.sim.deploy.pending import pending_file
from veilmesh.sim.deploy.submission import Submission
from veilmesh.sim.experiment.estimate import Estimate
from veilmesh.sim.hooks import hooks_of
from veilmesh.sim.system.cpu import cores
from veilmesh.sim.system.loop import run_to_end
from veilmesh.sim.system.progress import ShowProgress


class PeerAnswer(Record, frozen=True, kw_only=True):
    name: str
    users: int
    able: int = 0
    unable: dict[str, list[str]] = {}  # users, by the peer's reason
    unknown: str | None = None  # why nothing is known of it


class Charge(Record, frozen=True, kw_only=True):
    """The most that goes into one user's ledger."""

    purpose: str
    unit: str
    epsilon: float
    delta: float
    payer: str | None  # the only one who is charged, if not everyone is
    once: bool  # whether it is free for a user who has answered this same question before


class Cost(Record, frozen=True, kw_only=True):
    guarantee: str
    charges: list[Charge]
    plan_bytes: int  # the most that a peer downloads before the first round
    bytes: int | None = None  # of the whole run, estimated
    seconds: float | None = None
    no_estimate: str | None = None  # why there is none


class DryRun(Record, frozen=True, kw_only=True):
    format: Literal[1] = 1
    protocol: str
    dataset: str
    would_begin: bool | None  # None if that rests on peers that did not answer
    obstacles: list[str]
    users: int
    able: int
    unknown: int
    quorum: int
    cohort: int | None
    peers: list[PeerAnswer]
    cost: Cost
    notes: list[str]
    warnings: list[str]


def dry_run(folder: Path, submission: Submission, wait: float, progress: ShowProgress) -> DryRun:
    return run_to_end(uvloop.new_event_loop, _rehearse(folder, submission, wait, progress))


async def _rehearse(
    folder: Path, submission: Submission, wait: float, progress: ShowProgress
) -> DryRun:
    protocol, settings = submission.protocol, submission.settings
    operator = Operator(folder, RealMachine(), wait, progress)
    try:
        plan = await submission.plan(operator)
        whole = Rehearse(encode(plan))
        servers = {"collector": operator.config.collector}
        if plan.holdout or (protocol.keyserver and protocol.needs_keyserver(settings)):
            servers |= {"keyserver": operator.config.keyserver, **plan.further_servers}
        parts = dict(_parts(protocol, plan, whole))
        addresses = servers | {host.name: host.address for host in plan.hosts}
        progress(f"asking {len(plan.hosts):,} peers")
        replies = await asyncio.gather(
            *(
                inquire(operator, name, address, parts.get(name, whole), Ready, wait)
                for name, address in addresses.items()
            )
        )
        said = dict(zip(addresses, replies, strict=True))
        collector = None
        if not isinstance(said["collector"], str):
            address = servers["collector"]
            reply = await inquire(operator, "collector", address, StatusQuery(), StatusReply, wait)
            if isinstance(reply, str):
                said["collector"] = reply
            else:
                collector = reply.status
    finally:
        operator.stop()

    linked = set(collector.connected if collector else addresses)
    peers = [_answer(plan, host, said[host.name], host.name in linked) for host in plan.hosts]
    able = sum(peer.able for peer in peers)
    unknown = sum(peer.users for peer in peers if peer.unknown)
    privacy = max(submission.promises.values(), key=lambda each: each.cohort or 0)
    run = Run(plan.id, plan.users, places_of(plan), plan.limits.quorum, None, protocol.noun)
    obstacles = list(_in_the_way({name: said[name] for name in servers}, collector))
    is_ruled_out = obstacles or shortfall(run, privacy, able + unknown)
    obstacles += filter(None, [shortfall(run, privacy, able)])
    plan_bytes = max(len(part.plan) + len(part.part) for part in parts.values())
    return DryRun(
        protocol=protocol.name,
        dataset=plan.dataset,
        would_begin=False if is_ruled_out else None if obstacles else True,
        obstacles=obstacles,
        users=len(plan.users),
        able=able,
        unknown=unknown,
        quorum=run.needed(len(plan.users)),
        cohort=privacy.cohort,
        peers=peers,
        cost=_cost(submission, plan, plan_bytes),
        notes=list(_notes(folder, submission, said, collector)),
        warnings=list(filter(None, [too_few(protocol, submission.order, able + unknown)])),
    )


def _parts(protocol: Protocol[Any], plan: Plan, whole: Rehearse) -> Iterator[tuple[str, Rehearse]]:
    """A host is told no more of the roster than in a real run."""
    if protocol.needs_whole_roster(plan.friends):
        return ((host.name, whole) for host in plan.hosts)
    parts = Parts(plan, indexed=protocol.roster == "index")
    return ((host.name, Rehearse(parts.common, parts.own(host))) for host in plan.hosts)


def _answer(plan: Plan, host: Placement, reply: Ready | str, is_linked: bool) -> PeerAnswer:
    name, users = host.name, len(host.terminals)
    if isinstance(reply, str):
        return PeerAnswer(name=name, users=users, unknown=reply)
    refused = {reply.declined: host.terminals} if reply.declined else reply.unable
    reasons = {terminal: why for why, terminals in refused.items() for terminal in terminals}
    unable: dict[str, list[str]] = {}
    for terminal in host.terminals:  # a host speaks only for its own
        if terminal in reasons:
            unable.setdefault(reasons[terminal], []).append(plan.users[terminal])
    able = users - sum(map(len, unable.values()))
    if able and not is_linked:
        why = "it answers, but the collector says that they have no link"
        return PeerAnswer(name=name, users=users, unknown=why)
    return PeerAnswer(name=name, users=users, able=able, unable=unable)


def _in_the_way(servers: dict[str, Ready | str], collector: ServerStatus | None) -> Iterator[str]:
    for name, reply in servers.items():
        if isinstance(reply, str):
            yield f"the {name} does not answer: {reply}"
        elif reply.declined:
            yield f"the {name} declines: {reply.declined}"
    if collector and collector.open_run:
        yield f"the collector is busy with run {collector.open_run.id}, which may spend more"


def _charges(promises: dict[str, Privacy]) -> Iterator[Charge]:
    for purpose, privacy in promises.items():
        if (budget := privacy.budget) is None:
            continue
        yield Charge(
            purpose=purpose,
            unit=budget.unit,
            epsilon=budget.allowance * budget.reports,
            delta=budget.delta,
            payer=budget.payer,
            once=budget.lasting is not None,
        )


def _cost(submission: Submission, plan: Plan, plan_bytes: int) -> Cost:
    protocol, task = submission.protocol, submission.task
    estimate, why_not = hooks_of(protocol).load("estimate"), None
    expected: Estimate | None = None
    if estimate is None:
        why_not = f"{protocol.name} has no model of its costs"
    elif plan.holdout:
        why_not = "--holdout has no model of its costs"
    elif task is None:
        why_not = "they follow the rows; give a table like the peers' with --score-with"
    else:
        expected = estimate(
            submission.settings,
            submission.order.catalogue,
            task.table,
            task.users,
            hosts=len(plan.hosts),
            cores=cores(),
            friends=plan.friends if list(plan.users) == list(task.users) else None,
        )
    return Cost(
        guarantee=submission.promises["run"].guarantee,
        charges=list(_charges(submission.promises)),
        plan_bytes=plan_bytes,
        bytes=round(expected.bytes) if expected else None,
        seconds=expected.seconds if expected else None,
        no_estimate=why_not,
    )


def _notes(
    folder: Path,
    submission: Submission,
    said: dict[str, Ready | str],
    collector: ServerStatus | None,
) -> Iterator[str]:
    order = submission.order
    if earlier := pending_file(folder, submission.identity).load():
        yield (
            f"This run was submitted earlier, as {earlier.id}, and its result was not fetched. "
            "Submitting it takes that run up, at no further cost. The above is for a new run."
        )
    if rationing := sum(isinstance(reply, Ready) and reply.rationed for reply in said.values()):
        yield f"It would use up the one exact release that {rationing:,} of the peers allow."
    for run in reversed(collector.kept if collector else ()):
        is_alike = (run.protocol, run.dataset) == (order.protocol, order.dataset)
        if is_alike and run.failure is None and run.seconds is not None:
            yield (
                f"The collector says that the last {order.protocol} run on {order.dataset} took "
                f"{run.seconds:.1f} s, whatever its settings were."
            )
            break
