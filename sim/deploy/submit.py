"""A run on a standing cluster, from the operator's folder."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import msgspec
import uvloop

from veilmesh.peers.tables import read_table
from veilmesh.protocols.core.description import Privacy, Protocol
from veilmesh.protocols.core.errors import InputError, NotBegun, RunFailed, Unanswered
from veilmesh.protocols.core.schemas import ACTIVITY, FEEDBACK, FRIENDS
from veilmesh.protocols.runtime.identity import Credentials
from veilmesh.protocols.runtime.machine import RealMachine
from veilmesh.protocols.runtime.wire.plan import Member
from veilmesh.sim.cluster.delivery import collect_outputs
from veilmesh.sim.cluster.operator import Operator, RunReports, RunRequest
from veilmesh.sim.deploy.pending import PendingFile, own_pending
from veilmesh.sim.deploy.register import Register, usual_settings
from veilmesh.sim.experiment.conditions import RunConditions
from veilmesh.sim.experiment.finish import score_run, write_run
from veilmesh.sim.experiment.inputs import Inputs
from veilmesh.sim.experiment.prepare import limits_of, side_inputs
from veilmesh.sim.experiment.recipe import submit_recipe
from veilmesh.sim.experiment.result import Result
from veilmesh.sim.hooks import hooks_of
from veilmesh.sim.options.fields import SubmitOptions
from veilmesh.sim.results.folder import reserve_output
from veilmesh.sim.system.loop import run_to_end
from veilmesh.sim.system.progress import Notice, ShowProgress
from veilmesh.sim.tasks import find_task, friends_option
from veilmesh.sim.tasks.base import Task


def submit(
    folder: Path,
    protocol: Protocol[Any],
    dataset: str,
    options: SubmitOptions,
    settings: Any,
    *,
    without: Sequence[str],
    peer_folders: Sequence[Path],
    progress: ShowProgress,
) -> Result:
    began = time.monotonic()
    with reserve_output(options.out, options.overwrite), ExitStack() as stack:
        if (role := Credentials(folder).identity.role) != "operator":
            raise InputError(f"{folder} is a {role}'s folder; only an operator may submit")
        register = Register.read(folder)
        _check_dealt(register, dataset, protocol, settings)
        further = protocol.privacy(settings).keyservers - 1
        if further > len(register.more_keyservers):
            raise InputError(
                f"--keyservers: the run needs {further + 1}, and the cluster has "
                f"{len(register.more_keyservers) + 1}; `veilmesh init --keyservers` adds more"
            )
        kind = find_task(protocol)
        inputs = Inputs(options)
        task = _scorer(protocol, options, settings, peer_folders, inputs)
        order = RunRequest(
            protocol=protocol.name,
            dataset=dataset,
            settings=settings,
            catalogue=task.catalogue
            if task
            else kind.public_catalogue(side_inputs(protocol, options, inputs)),
            limits=limits_of(options),
            more_keyservers=register.more_keyservers[:further],
        )

        protocol.check_limits(settings, order.catalogue)
        # Friends are placed only once the roster is known, but a bad file can be told now.
        friends = inputs.get(friends_option(protocol) or "friends")
        if friends and os.path.isfile(str(friends.content)):
            read_table(friends, FRIENDS)
        inputs.check_columns_used()
        for line in inputs.understood(task.table if task else None, task.notes if task else ()):
            progress(Notice(line))

        def conditions_of(users: Sequence[str]) -> RunConditions:
            return RunConditions.of(protocol, options, users, None, inputs)

        graph = str(options.friends) if options.friends else options.topology
        identity = (protocol.name, dataset, settings, order.catalogue, sorted(without), graph)
        pending = stack.enter_context(own_pending(folder, identity))
        with _kept_only_if_it_can_be_taken_up(pending, protocol.privacy(settings)):
            reports = run_to_end(
                uvloop.new_event_loop,
                _follow(folder, register, order, without, pending, task, conditions_of, progress),
            )
            reports, delivered = collect_outputs(reports, protocol, kind.delivered, peer_folders)
            scored = score_run(
                protocol,
                settings,
                task,
                reports,
                delivered,
                engine="cluster",
                seed=None,
                began=began,
                conditions=conditions_of(reports.plan.users),
                inputs=inputs,
            )
        outputs, with_peers = list(scored.outputs), []
        if kind.delivered:
            with_peers.append(outputs.pop())
            scored.summary.notes.append(
                f"Each user's output is in output/{reports.plan.id} in their peer's folder."
            )
        cluster: list[tuple[str, object]] = [
            ("operator", folder),
            *(("without", peer) for peer in without),
        ]
        cluster += [("peer_folder", each) for each in peer_folders]
        usual = usual_settings(register, protocol)
        recipe = submit_recipe(protocol, dataset, options, settings, cluster, usual)
        result = write_run(
            scored.summary,
            outputs,
            scored.pictures,
            recipe,
            options,
            unwritten=with_peers,
            trained=scored.trained,
        )
        pending.forget()
    return result


@contextmanager
def _kept_only_if_it_can_be_taken_up(pending: PendingFile, privacy: Privacy) -> Iterator[None]:
    try:
        yield
    except Unanswered as error:
        if not pending.path.exists():
            raise
        raise Unanswered(f"{error}. Submit the same run again to take it up") from None
    except RunFailed as error:
        was_submitted = pending.path.exists()
        pending.forget()
        if privacy.budget is None or not was_submitted:
            raise
        if isinstance(error, NotBegun):
            raise RunFailed(f"{error}. Nobody was charged") from None
        raise RunFailed(f"{error}. What terminals have answered stays charged") from None


def _check_dealt(register: Register, dataset: str, protocol: Protocol[Any], settings: Any) -> None:
    dealt = register.dealt.get(dataset)
    if dealt is None:
        return
    if dealt.schema not in (protocol.schema.name, ACTIVITY if protocol.schema is FEEDBACK else ""):
        raise InputError(
            f"{dataset} holds {dealt.schema}; {protocol.name} reads {protocol.schema.name}"
        )
    if dealt.owners != (owners := protocol.owners(settings)):
        raise InputError(
            f"{dataset} was dealt by {' and '.join(dealt.owners)}, and this run needs it by "
            f"{' and '.join(owners)}; give --undirected to both init and submit, or to neither"
        )


def _scorer(
    protocol: Protocol[Any],
    options: SubmitOptions,
    settings: Any,
    peer_folders: Sequence[Path],
    inputs: Inputs,
) -> Task | None:
    kind, side = find_task(protocol), side_inputs(protocol, options)
    if options.score_with is None:
        if side.labels or side.test or side.partner:
            raise InputError("scores need the whole table too: give it with --score-with")
        return None
    if kind.delivered and not peer_folders:
        raise InputError("outputs stay with the peers: to score them, give each --peer-folder")
    for peer_folder in peer_folders:
        if not peer_folder.is_dir():
            raise InputError(f"{peer_folder}: no such folder")
    table = inputs.read_data(options.score_with, protocol.schema)
    return kind(table, side_inputs(protocol, options, inputs), settings, None, hooks_of(protocol))


async def _follow(
    folder: Path,
    register: Register,
    order: RunRequest,
    without: Sequence[str],
    pending: PendingFile,
    task: Task | None,
    conditions_of: Callable[[Sequence[str]], RunConditions],
    progress: ShowProgress,
) -> RunReports:
    operator = Operator(folder, RealMachine(), order.limits.patience, progress)
    try:
        plan = earlier = pending.load()
        if plan:
            progress(f"taking up run {plan.id}, which was submitted earlier")
        else:
            members = await _members(operator, register, order.dataset, without)
            plan = order.plan(members, operator.machine.wall_clock())
            plan = msgspec.structs.replace(plan, friends=conditions_of(plan.users).topology.friends)
            if task and (strangers := set(plan.users) - set(task.users)):
                raise InputError(f"{task.table.source} lacks the enrolled user {min(strangers)}")
            pending.save(plan)
        try:
            return await operator.conduct(plan)
        except NotBegun as error:
            # The collector may lie, or have lost its store since the run was first submitted.
            if earlier or await operator.has_charged(plan):
                raise RunFailed(str(error)) from None
            raise
    finally:
        operator.stop()


async def _members(
    operator: Operator, register: Register, dataset: str, without: Sequence[str]
) -> list[Member]:
    """Those who were issued and never enrolled are included, to be counted as missing."""
    expected = {
        name: msgspec.structs.replace(peer, datasets={dataset: peer.users} | peer.datasets)
        for name, peer in register.peers.items()
        if name not in without and (dataset in peer.datasets or dataset not in register.dealt)
    }
    enrolled = {
        member.name: member for member in await operator.roster(expected, operator.patience)
    }
    if unknown := set(without) - set(register.peers) - set(enrolled):
        raise InputError(f"--without: there is no peer {min(unknown)}")
    members = expected | enrolled
    if dataset in register.dealt:  # a peer that has lost its shard is missing too
        for name, peer in expected.items():
            datasets = peer.datasets | members[name].datasets
            members[name] = msgspec.structs.replace(members[name], datasets=datasets)
    return [member for name, member in members.items() if name not in without]
