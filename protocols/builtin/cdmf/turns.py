"""The key server's workers, shared equally among the terminals that have work waiting."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from veilmesh.protocols.core.party import Party

T = TypeVar("T")

WIDTH = 16  # pieces that a terminal may have with the workers while nobody else has any


@dataclass
class _Queue:
    pieces: int = 0  # waiting or with the workers
    admitted: int = 0
    finished: asyncio.Event = field(default_factory=asyncio.Event)


class Turns:
    """Workers take pieces in order of arrival, so each terminal gets only its share of places.

    However much one terminal asks for, another waits behind at most `WIDTH` of its pieces.
    """

    def __init__(self, party: Party) -> None:
        self._party = party
        self._queues: dict[int, _Queue] = {}

    async def offload(self, terminal: int, work: Callable[[], T], cost: float) -> T:
        queue = self._queues.setdefault(terminal, _Queue())
        queue.pieces += 1
        try:
            while queue.admitted >= max(1, WIDTH // len(self._queues)):
                await queue.finished.wait()
            queue.admitted += 1
            try:
                return await self._party.offload(work, cost)
            finally:
                queue.admitted -= 1
                queue.finished.set()
                queue.finished.clear()
        finally:
            queue.pieces -= 1
            if not queue.pieces:
                del self._queues[terminal]
