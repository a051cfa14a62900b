"""Carrying the authority's list to the servers, and theirs back, with a certificate of its own."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

import uvloop

from veilmesh.protocols.core.errors import Unanswered
from veilmesh.protocols.runtime.folder import CONFIG_FILE, NodeConfig
from veilmesh.protocols.runtime.identity import COURIER
from veilmesh.protocols.runtime.machine import RealMachine
from veilmesh.protocols.runtime.wire.frames import Holders, HoldersQuery
from veilmesh.sim.cluster.authority import Authority
from veilmesh.sim.cluster.caller import Caller
from veilmesh.sim.cluster.folders import AUTHORITY_FOLDER, write_toml
from veilmesh.sim.system.loop import run_to_end

_PATIENCE_S = 8.0
_HOSTS_WAIT_S = 2.0  # for those that are connected to say that they have it
_POLL_S = 0.05


@dataclass
class Visits:
    servers: list[str] = field(default_factory=list)  # that said they had stored the list
    hosts: set[str] = field(default_factory=set)  # that told one of those so
    failed: dict[str, str] = field(default_factory=dict)  # the other servers, and why


def visit(authority: Authority, servers: Mapping[str, str]) -> Visits:
    """Afterwards the authority also holds whatever the servers knew and it did not."""
    with TemporaryDirectory() as made:
        folder = Path(made)
        authority.issue(folder, AUTHORITY_FOLDER, COURIER, [])
        config = NodeConfig(keyserver=servers["keyserver"], collector=servers["collector"])
        write_toml(folder / CONFIG_FILE, config)
        return run_to_end(uvloop.new_event_loop, _visit_all(folder, authority, servers))


async def _visit_all(folder: Path, authority: Authority, servers: Mapping[str, str]) -> Visits:
    courier, visits = Caller(folder, RealMachine(), _PATIENCE_S, lambda text: None), Visits()
    try:
        found = await asyncio.gather(*(_visit(courier, *server) for server in servers.items()))
    finally:
        courier.stop()
    for name, outcome in zip(servers, found, strict=True):
        if isinstance(outcome, str):
            visits.failed[name] = outcome
        else:
            visits.servers.append(name)
            visits.hosts.update(outcome.holding)
    authority.revocations.add(courier.gate.revocations.lists)
    return visits


async def _visit(courier: Caller, name: str, address: str) -> Holders | str:
    contact = courier.keep_dialling(name, address)
    compared = courier.spawn(courier.gate.compare(contact))
    give_up_at = courier.loop.time() + _PATIENCE_S
    while not compared.done():
        if contact.trouble.startswith("no answer") or courier.loop.time() > give_up_at:
            return contact.trouble or f"no answer at {address}"
        await asyncio.wait([compared], timeout=_POLL_S)
    holders = Holders([], [])
    with suppress(TimeoutError, Unanswered):
        async with asyncio.timeout(_HOSTS_WAIT_S):
            while digest := courier.gate.revocations.digest:
                holders = await courier.call(name, address, HoldersQuery(digest), Holders)
                if not holders.lacking:
                    break
                await asyncio.sleep(_POLL_S)
    return holders
