"""What an operator asks of a standing cluster, checked before any process is called."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from veilmesh.peers.tables import read_table
from veilmesh.protocols.core.description import Privacy, Protocol
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.schemas import ACTIVITY, FEEDBACK, FRIENDS
from veilmesh.protocols.runtime.identity import Credentials
from veilmesh.protocols.runtime.wire.plan import Member, Plan
from veilmesh.sim.cluster.operator import Operator, RunRequest
from veilmesh.sim.deploy.holdout import holdout_of
from veilmesh.sim.deploy.register import Register
from veilmesh.sim.experiment.conditions import RunConditions
from veilmesh.sim.experiment.inputs import Inputs
from veilmesh.sim.experiment.prepare import limits_of, side_inputs
from veilmesh.sim.hooks import hooks_of
from veilmesh.sim.options.fields import SubmitOptions
from veilmesh.sim.system.progress import Notice, ShowProgress
from veilmesh.sim.tasks import find_task, friends_option
from veilmesh.sim.tasks.base import Task


@dataclass(frozen=True, kw_only=True)
class Submission:
    protocol: Protocol[Any]
    settings: Any
    options: SubmitOptions
    register: Register
    order: RunRequest
    without: Sequence[str]
    inputs: Inputs
    task: Task | None  # if the run is to be scored from the whole table
    identity: object  # the same for a submit that takes this one up

    @property
    def promises(self) -> dict[str, Privacy]:
        """What its terminals pay for or rely on, by purpose."""
        scoring = {"scoring": self.order.holdout.privacy} if self.order.holdout else {}
        return {"run": self.protocol.privacy(self.settings)} | scoring

    def conditions_of(self, users: Sequence[str]) -> RunConditions:
        return RunConditions.of(self.protocol, self.options, users, None, self.inputs)

    async def plan(self, operator: Operator) -> Plan:
        """A new one, for the peers on the key server's roster."""
        order, task = self.order, self.task
        members = await _members(operator, self.register, order.dataset, self.without)
        plan = order.plan(members, operator.machine.wall_clock())
        plan = msgspec.structs.replace(
            plan, friends=self.conditions_of(plan.users).topology.friends
        )
        if task and (strangers := set(plan.users) - set(task.users)):
            raise InputError(f"{task.table.source} lacks the enrolled user {min(strangers)}")
        return plan


def prepare_submission(
    folder: Path,
    protocol: Protocol[Any],
    dataset: str,
    options: SubmitOptions,
    settings: Any,
    *,
    without: Sequence[str],
    peer_folders: Sequence[Path],
    progress: ShowProgress,
) -> Submission:
    if (role := Credentials(folder).identity.role) != "operator":
        raise InputError(f"{folder} is a {role}'s folder; only an operator may submit")
    register = Register.read(folder)
    _check_dealt(register, dataset, protocol, settings)
    holdout = holdout_of(protocol, options, settings, register)
    further = max(protocol.privacy(settings).keyservers, holdout.keyservers if holdout else 1) - 1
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
        holdout=holdout,
    )

    protocol.check_limits(settings, order.catalogue)
    # Friends are placed only once the roster is known, but a bad file can be told now.
    friends = inputs.get(friends_option(protocol) or "friends")
    if friends and os.path.isfile(str(friends.content)):
        read_table(friends, FRIENDS)
    inputs.check_columns_used()
    for line in inputs.understood(task.table if task else None, task.notes if task else ()):
        progress(Notice(line))

    graph = str(options.friends) if options.friends else options.topology
    identity = (protocol.name, dataset, settings, order.catalogue, sorted(without), graph)
    return Submission(
        protocol=protocol,
        settings=settings,
        options=options,
        register=register,
        order=order,
        without=without,
        inputs=inputs,
        task=task,
        identity=(*identity, holdout) if holdout else identity,
    )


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
    revoked = operator.gate.revocations.revoked
    if unknown := set(without) - set(register.peers) - set(enrolled) - revoked:
        raise InputError(f"--without: there is no peer {min(unknown)}")
    members = expected | enrolled
    if dataset in register.dealt:  # a peer that has lost its shard is missing too
        for name, peer in expected.items():
            datasets = peer.datasets | members[name].datasets
            members[name] = msgspec.structs.replace(members[name], datasets=datasets)
    left_out = revoked.union(without)
    return [member for name, member in members.items() if name not in left_out]
