"""Answers in bursts, so that a host holds few at a time and its heartbeats still go out."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from veilmesh.protocols.runtime.link import Link

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.session import Session

# Each burst ends in a commit, so smaller ones would wait on the disk.
BURST_BYTES = 4 << 20
BURST_CHORES = 1024

Chores = Iterator[Callable[[], None]]


class Pacer:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._waiting: dict[Link, deque[Chores]] = {}
        self.made_bytes = 0  # in this burst; chores add to it
        self._done = 0

    def backlog(self, link: Link) -> int:
        return len(self._waiting.get(link, ()))

    def start_burst(self) -> None:
        self.made_bytes = self._done = 0

    def run(self, link: Link, chores: Chores, *, urgent: bool = False) -> None:
        """Do chores now, as far as the burst allows, and the rest as the link drains."""
        if (waiting := self._waiting.get(link)) is not None:
            waiting.insert(0 if urgent else len(waiting), chores)
        elif not self._finish(chores):
            self._waiting[link] = deque([chores])
            self._session.spawn(self._drain(link))

    def _finish(self, chores: Chores) -> bool:
        while self.made_bytes < BURST_BYTES and self._done < BURST_CHORES:
            if (chore := next(chores, None)) is None:
                return True
            self._done += 1
            chore()
        return False

    async def _drain(self, link: Link) -> None:
        waiting = self._waiting[link]
        while waiting:
            turn = asyncio.Event()
            self._session.node.machine.later(0.0, turn.set)  # a virtual clock must move too
            await turn.wait()
            await link.room()
            if link.closed.is_set():
                break  # it will be asked again on the next link
            self.start_burst()
            while waiting:
                if not self._finish(chores := waiting.popleft()):
                    waiting.appendleft(chores)
                    break
        del self._waiting[link]
