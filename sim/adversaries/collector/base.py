"""What hostile collectors share."""

import asyncio
from collections.abc import AsyncIterator
from typing import TypeVar

from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.party import Step
from veilmesh.protocols.core.records import Message
from veilmesh.sim.adversaries.base import Adversary

M = TypeVar("M", bound=Message)

VICTIM = 0  # the first terminal of the roster
ANSWERED = "hostile questions answered"


class HostileCollector(Adversary):
    role = "collector"
    default_share = None

    async def attempt(self, to: int, step: Step, message: Message, expect: type[M]) -> M | None:
        """Ask outside any round, so that a refusal does not end the run."""
        try:
            answer = await self.party.request(to, step, message, expect)
        except Refused:
            self.did("hostile questions refused")
            return None
        self.did(ANSWERED)
        return answer

    async def chances(self) -> AsyncIterator[int]:
        """Now; and with the tactic `pause`, again after that long, in which others may restart."""
        yield 1
        if pause := self.context.options.get("pause"):
            await asyncio.sleep(pause)
            yield 2
