"""Asking a role, with its own credentials, whether it is well."""

import asyncio
from contextlib import suppress
from pathlib import Path

import uvloop

from veilmesh.protocols.core.errors import InputError, Invalid, RunFailed, Unanswered, listed
from veilmesh.protocols.runtime import health_file
from veilmesh.protocols.runtime.machine import RealMachine
from veilmesh.protocols.runtime.wire.frames import Health, HealthQuery
from veilmesh.sim.cluster.caller import Caller
from veilmesh.sim.system.loop import run_to_end

_PATIENCE_S = 3.0


def check_health(folder: Path) -> str:
    """Returns the role's name if it answers, has its links and can read its data."""
    return run_to_end(uvloop.new_event_loop, _ask(folder))


async def _through_port(caller: Caller, address: str) -> Health | None:
    with suppress(Unanswered):
        return await caller.call(caller.name, address, HealthQuery(), Health)
    return None


async def _through_folder(folder: Path) -> Health | None:
    with suppress(OSError, Invalid):
        return await health_file.ask(folder)
    return None


async def _first_answer(ways: list[asyncio.Task[Health | None]], wait: float) -> Health | None:
    with suppress(TimeoutError):  # a role whose loop is held up still beats
        for way in asyncio.as_completed(ways, timeout=wait):
            if health := await way:
                return health
    return None


async def _ask(folder: Path) -> str:
    caller = Caller(folder, RealMachine(), _PATIENCE_S, lambda text: None)
    name, listen = caller.name, caller.config.listen
    address = listen.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:")
    role = caller.credentials.identity.role
    try:
        if role == "operator":
            raise InputError(f"{folder} is an operator's folder; it runs no process")
        if why := caller.gate.own_refusal:
            raise RunFailed(f"{why}, so the cluster refuses it")
        # A peer's folder does not say whether it was started with --outbound-only.
        ways = [caller.spawn(_through_folder(folder))] if role == "host" else []
        ways += [caller.spawn(_through_port(caller, address))] if address else []
        health = await _first_answer(ways, _PATIENCE_S + 2 * caller.heartbeat)
    finally:
        caller.stop()
    if health is None:
        raise RunFailed(f"{name} does not answer" + f" at {address}" * bool(address))
    if health.waiting_for:
        raise RunFailed(f"{name} is up, but cannot reach the {' or the '.join(health.waiting_for)}")
    if health.unreadable:
        raise RunFailed(f"{name} is up, but cannot read {listed(health.unreadable)}")
    return name
