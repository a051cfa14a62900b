"""A cluster's servers, peers and runs. Only the servers are asked, so no peer is woken."""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec
import uvloop

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.records import Record
from veilmesh.protocols.runtime.identity import Credentials
from veilmesh.protocols.runtime.machine import RealMachine
from veilmesh.protocols.runtime.wire.frames import Roster, RosterQuery, StatusQuery, StatusReply
from veilmesh.protocols.runtime.wire.plan import RELAYED, Member
from veilmesh.protocols.runtime.wire.status import RunSummary, ServerStatus
from veilmesh.sim.cluster.caller import Caller
from veilmesh.sim.cluster.inquiry import inquire
from veilmesh.sim.deploy.pending import pending_files
from veilmesh.sim.deploy.register import Register
from veilmesh.sim.system.loop import run_to_end

_PATIENCE_S = 1.5  # for a server that is silent
_WAIT_S = 5.0  # for one that is up, and busy

PeerState = Literal["connected", "disconnected", "invited", "never enrolled", "revoked", "unknown"]


class Server(Record, frozen=True, kw_only=True):
    name: str
    address: str
    up: bool
    trouble: str | None = None
    version: str | None = None
    run: str | None = None  # the one that it is in


class Peer(Record, frozen=True, kw_only=True):
    """None is what no server that answered can tell."""

    name: str
    state: PeerState
    enrolled: bool | None
    connected: bool | None
    connected_by: str | None  # the server whose word `connected` is
    outbound_only: bool | None
    revoked: bool
    users: int
    datasets: dict[str, int]  # each one's users


class Run(RunSummary, frozen=True, kw_only=True):
    state: Literal["open", "finished", "failed", "not begun", "unknown"]
    told_by: Literal["collector", "keyserver", "operator"]
    pending: bool  # whether a submit from this folder has yet to fetch its result


class Status(Record, frozen=True, kw_only=True):
    format: Literal[1] = 1
    servers: list[Server]
    peers: list[Peer]
    runs: list[Run]  # the latest first
    revoked: list[str] = []  # operators too, and peers that this folder never knew


def read_status(folder: Path) -> Status:
    if (role := Credentials(folder).identity.role) != "operator":
        raise InputError(f"{folder} is a {role}'s folder; only an operator may ask for the status")
    return run_to_end(uvloop.new_event_loop, _ask(folder, Register.read(folder)))


async def _ask(folder: Path, register: Register) -> Status:
    caller = Caller(folder, RealMachine(), _PATIENCE_S, lambda text: None)
    caller.patience = max(_PATIENCE_S, caller.heartbeat)
    addresses = register.servers | {
        "keyserver": caller.config.keyserver,
        "collector": caller.config.collector,
    }
    roster = None
    try:
        replies = await asyncio.gather(
            *(
                inquire(caller, name, address, StatusQuery(), StatusReply, _WAIT_S)
                for name, address in addresses.items()
            )
        )
        said = dict(zip(addresses, replies, strict=True))
        if not isinstance(said["keyserver"], str):
            address = addresses["keyserver"]
            reply = await inquire(caller, "keyserver", address, RosterQuery(), Roster, _WAIT_S)
            if isinstance(reply, str):
                said["keyserver"] = reply
            else:
                roster = {member.name: member for member in reply.members}
        answered = (caller.contact(name) for name in said if not isinstance(said[name], str))
        with suppress(TimeoutError):  # a server may hold a newer list of revocations
            async with asyncio.timeout(caller.patience):
                await asyncio.gather(*map(caller.gate.compare, answered))
    finally:
        caller.stop()
    revoked = caller.gate.revocations.revoked
    up = {name: reply.status for name, reply in said.items() if not isinstance(reply, str)}
    invited = {
        name: Member(name=name, address=RELAYED, users=each.users, datasets={})
        for name, each in register.invited.items()
        if each.users  # the others are to replace a key
    }
    known = register.peers | (roster or {})
    return Status(
        servers=[_server(name, addresses[name], reply) for name, reply in said.items()],
        peers=_peers(invited | known, roster, invited.keys() - known, revoked, up),
        runs=_runs(folder, up),
        revoked=sorted(revoked),
    )


def _server(name: str, address: str, reply: StatusReply | str) -> Server:
    if isinstance(reply, str):
        return Server(name=name, address=address, up=False, trouble=reply)
    run = reply.status.open_run
    return Server(
        name=name,
        address=address,
        up=True,
        version=reply.status.version,
        run=run.id if run else None,
    )


def _peers(
    members: dict[str, Member],
    roster: dict[str, Member] | None,
    invited: Collection[str],
    revoked: Collection[str],
    up: dict[str, ServerStatus],
) -> list[Peer]:
    links = {server: set(status.connected) for server, status in up.items()}
    peers = []
    for name in sorted(members, key=lambda name: (len(name), name)):
        member = members[name]
        enrolled = None if roster is None or name in revoked else name in roster
        is_relayed = member.address == RELAYED
        # An idle peer that only calls out keeps no link to the key server.
        witnesses = ["collector"] if is_relayed else ["collector", "keyserver"]
        witness = next((server for server in witnesses if server in links), None)
        connected = name in links[witness] if witness else None
        state: PeerState
        if name in revoked:
            state = "revoked"
        elif name in invited:
            state = "invited"
        elif enrolled is False:
            state = "never enrolled"
        else:
            state = "unknown" if connected is None else "connected" if connected else "disconnected"
        peers.append(
            Peer(
                name=name,
                state=state,
                enrolled=enrolled,
                connected=connected,
                connected_by=witness,
                # A peer with an address in the register may be started with --outbound-only.
                outbound_only=is_relayed if enrolled or is_relayed else None,
                revoked=name in revoked,
                users=len(member.users),
                datasets={dataset: len(users) for dataset, users in member.datasets.items()},
            )
        )
    return peers


def _runs(folder: Path, up: dict[str, ServerStatus]) -> list[Run]:
    pending = {}
    for file in pending_files(folder):
        with suppress(InputError):  # a damaged one is for `submit` to name
            if plan := file.load():
                pending[plan.id] = RunSummary.of(plan.id, plan)
    teller = "collector" if "collector" in up else "keyserver"
    told = up.get(teller, ServerStatus(version="", connected=[]))
    by_id = {run.id: run for run in filter(None, [told.open_run, *reversed(told.kept)])}
    found = [(teller, run) for run in by_id.values()]
    found += [("operator", run) for run in pending.values() if run.id not in by_id]
    return [
        msgspec.convert(
            msgspec.structs.asdict(run)
            | {"state": _state(run, by), "told_by": by, "pending": run.id in pending},
            Run,
        )
        for by, run in found
    ]


def _state(run: RunSummary, told_by: str) -> str:
    if told_by == "operator":
        return "unknown"
    if not run.ended:
        return "open"
    return "finished" if run.failure is None else "failed" if run.began else "not begun"
