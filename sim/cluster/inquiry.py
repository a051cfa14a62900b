"""A question that is worth only a short wait, and whose failure is an answer too."""

import asyncio
from typing import TypeVar

from veilmesh.protocols.core.errors import Unanswered
from veilmesh.protocols.runtime.wire.frames import Frame
from veilmesh.sim.cluster.caller import Caller

F = TypeVar("F", bound=Frame)


async def inquire(
    caller: Caller, name: str, address: str, question: Frame, expect: type[F], wait: float
) -> F | str:
    """The reply, or why there was none. Heartbeats do not lengthen the wait."""
    try:
        async with asyncio.timeout(wait):
            return await caller.call(name, address, question, expect)
    except (Unanswered, TimeoutError):
        contact = caller.contact(name)
        if contact.link is not None:
            return f"it is up, but gave no answer in {wait:g} s"
        return contact.trouble or f"no answer in {wait:g} s"
