"""Making answers no faster than their link carries them, however many terminals a host has.

`Pacer` starts a broadcast's handlers in bursts. `Gate` holds back those that are coroutines, as
each makes its answer at some later step of its own.
"""

import asyncio
import types
from collections import deque
from collections.abc import Awaitable, Callable, Generator, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

from veilmesh.protocols.runtime.link import Link

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.session import Session

T = TypeVar("T")

# Each burst ends in a commit, so smaller ones would wait on the disk.
BURST_BYTES = 4 << 20
BURST_JOBS = 1024
_WOKEN_AT_ONCE = 64

Jobs = Iterator[Callable[[], None]]


async def _next_room(session: "Session", link: Link) -> None:
    turn = asyncio.Event()
    session.node.machine.later(0.0, turn.set)  # a virtual clock must move too
    await turn.wait()
    await link.room()


class Pacer:
    """Answers in bursts, so that a host holds few answers at a time."""

    def __init__(self, session: "Session") -> None:
        self._session = session
        self._waiting: dict[Link, deque[Jobs]] = {}
        self.made_bytes = 0  # in this burst; jobs add to it
        self._done = 0

    def backlog(self, link: Link) -> int:
        return len(self._waiting.get(link, ()))

    def start_burst(self) -> None:
        self.made_bytes = self._done = 0

    def run(self, link: Link, jobs: Jobs, *, urgent: bool = False) -> None:
        """Do jobs now, as far as the burst allows, and the rest as the link drains."""
        if (waiting := self._waiting.get(link)) is not None:
            waiting.insert(0 if urgent else len(waiting), jobs)
        elif not self._finish(jobs):
            self._waiting[link] = deque([jobs])
            self._session.spawn(self._drain(link))

    def _finish(self, jobs: Jobs) -> bool:
        while self.made_bytes < BURST_BYTES and self._done < BURST_JOBS:
            if (job := next(jobs, None)) is None:
                return True
            self._done += 1
            job()
        return False

    async def _drain(self, link: Link) -> None:
        waiting = self._waiting[link]
        while waiting:
            await _next_room(self._session, link)
            if link.closed.is_set():
                break  # it will be asked again on the next link
            self.start_burst()
            while waiting:
                if not self._finish(jobs := waiting.popleft()):
                    waiting.appendleft(jobs)
                    break
        del self._waiting[link]


class Gate:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._waiting: dict[Link, deque[asyncio.Future[None]]] = {}

    @types.coroutine
    def paced(self, handler: Awaitable[T], link: Callable[[], Link]) -> Generator[Any, None, T]:
        """Await `handler`, and take each of its steps only while `link()` is not full."""
        steps = handler.__await__()
        awaited: list[Any] = []
        while True:
            error = None
            try:
                yield from awaited
                while _is_full(link()):
                    yield from self._turn(link())
            except BaseException as thrown:
                error = thrown
            try:
                awaited = [steps.send(None) if error is None else steps.throw(error)]
            except StopIteration as end:
                result: T = end.value
                return result

    def _turn(self, link: Link) -> asyncio.Future[None]:
        if link not in self._waiting:
            self._waiting[link] = deque()
            self._session.spawn(self._let_through(link))
        self._waiting[link].append(turn := self._session.node.loop.create_future())
        return turn

    async def _let_through(self, link: Link) -> None:
        waiting = self._waiting[link]
        while waiting:
            await _next_room(self._session, link)
            for _ in range(min(len(waiting), _WOKEN_AT_ONCE)):
                if not (turn := waiting.popleft()).cancelled():
                    turn.set_result(None)
        del self._waiting[link]


def _is_full(link: Link) -> bool:
    return (link.is_backed_up or link.queued_bytes >= BURST_BYTES) and not link.closed.is_set()
