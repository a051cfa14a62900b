"""Asking a role, with its own credentials, whether it is well."""

import asyncio
from pathlib import Path

import uvloop

from veilmesh.protocols.core.errors import InputError, RunFailed, Unanswered, listed
from veilmesh.protocols.runtime.machine import RealMachine
from veilmesh.protocols.runtime.wire.frames import Health, HealthQuery
from veilmesh.sim.cluster.caller import Caller
from veilmesh.sim.system.loop import run_to_end

_PATIENCE_S = 3.0


def check_health(folder: Path) -> str:
    """Returns the role's name if it answers, has its links and can read its data."""
    return run_to_end(uvloop.new_event_loop, _ask(folder))


async def _ask(folder: Path) -> str:
    caller = Caller(folder, RealMachine(), _PATIENCE_S, lambda text: None)
    name, listen = caller.name, caller.config.listen
    address = listen.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:")
    try:
        if not address:
            raise InputError(f"{folder} is an operator's folder; it runs no process")
        # A role whose loop is held up still beats.
        async with asyncio.timeout(_PATIENCE_S + 2 * caller.heartbeat):
            health = await caller.call(name, address, HealthQuery(), Health)
    except (Unanswered, TimeoutError):
        raise RunFailed(f"{name} does not answer at {address}") from None
    finally:
        caller.stop()
    if health.waiting_for:
        raise RunFailed(f"{name} is up, but cannot reach the {' or the '.join(health.waiting_for)}")
    if health.unreadable:
        raise RunFailed(f"{name} is up, but cannot read {listed(health.unreadable)}")
    return name
