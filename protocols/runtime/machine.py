"""All that a process takes from its surroundings. An engine is one choice of Machine."""

import asyncio
import gc
import math
import resource
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.probes.checkpoint import Checkpoint
from veilmesh.protocols.runtime.probes.last_mile import LastMile
from veilmesh.protocols.runtime.sockets import LinkFactory, Sockets

if TYPE_CHECKING:
    from veilmesh.protocols.core.description import RoleCode
    from veilmesh.protocols.runtime.endpoint import Endpoint
    from veilmesh.protocols.runtime.party import NodeParty
    from veilmesh.protocols.runtime.session import Session

T = TypeVar("T")
Chore = Literal["frame", "delivery", "commit", "record", "stored byte", "terminal"]

_RESULTS_AHEAD = 32  # of offloaded work, which wait in memory while their link is full


def split_address(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise InputError(f"{address!r} is not an address; write HOST:PORT")
    return host.strip("[]"), int(port)


def peak_rss_bytes() -> int:
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


class Instruments:
    """What a process's links and roles are made of. An experiment may put adversaries in them."""

    def link(self, endpoint: "Endpoint", dialled: str | None = None) -> Link:
        return Link(endpoint, dialled)

    def code(self, party: "NodeParty", honest: "RoleCode") -> "RoleCode":
        return honest


class Machine(ABC):
    durable: bool  # whether the store must survive a power cut
    modelled = False  # whether its clock charges declared costs, rather than seeing real ones
    open_files: float = math.inf  # that the process may have
    # An experiment's instruments. They come from the process's own start, never from the network.
    instruments = Instruments()
    last_mile: Callable[["Session"], LastMile] | None = None
    traces = False
    snapshots = False
    transcripts: Path | None = None
    checkpoint: Checkpoint | None = None

    @abstractmethod
    def now(self) -> float:
        """For durations: seconds that never jump, and are comparable across restarts."""

    def wall_clock(self) -> float:
        """For dates, such as a plan's expiry. It follows corrections, and counts a suspend."""
        return self.now()

    @abstractmethod
    async def listen(self, address: str, accept: LinkFactory) -> Callable[[], object]:
        """Returns the function that stops listening."""

    @abstractmethod
    async def dial(self, address: str, link: asyncio.Protocol) -> None:
        """Raises `OSError` when nobody answers."""

    def source_address(self, address: str) -> str | None:
        """This machine's own, from which it would now call one that it has dialled before."""
        return None

    @abstractmethod
    async def offload(self, work: Callable[[], T], cost: float) -> T: ...

    def spend(self, cost: float) -> None:  # noqa: B027
        """Told the modelled CPU seconds of work done on the loop. A real clock has seen them."""

    def did(self, chore: Chore, count: int = 1) -> None:  # noqa: B027
        """Likewise for the runtime's own work."""

    def later(self, seconds: float, callback: Callable[[], None]) -> None:
        asyncio.get_running_loop().call_later(seconds, callback)

    def beat(self, period: float, longest_stall: float) -> None:  # noqa: B027
        """Told of each heartbeat. If the next is late, a real machine keeps its links alive."""

    def tidy(self) -> None:  # noqa: B027
        """Told that a run's objects are out of use."""

    @abstractmethod
    def cpu_seconds(self) -> float: ...

    @abstractmethod
    def peak_rss_bytes(self) -> int: ...

    @abstractmethod
    def found_bug(self, error: BaseException) -> None:
        """Told of an error that no code expected, after it has been logged."""

    @abstractmethod
    def close(self) -> None: ...


class RealMachine(Machine):
    durable = True

    def __init__(self, workers: int = 1) -> None:
        self._pool = ThreadPoolExecutor(workers, thread_name_prefix="offload")
        self._places = asyncio.Semaphore(workers + _RESULTS_AHEAD)
        self._epoch = time.time() - time.monotonic()
        if (limit := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) != resource.RLIM_INFINITY:
            self.open_files = limit
        self._stand_in: threading.Thread | None = None
        self._stall = (math.inf, math.inf)  # when it would begin, and become a hang
        self._closed = threading.Event()

    @cached_property
    def _sockets(self) -> Sockets:
        return Sockets()

    def now(self) -> float:
        return self._epoch + time.monotonic()  # uvloop's own clock has whole milliseconds

    def wall_clock(self) -> float:
        return time.time()

    async def listen(self, address: str, accept: LinkFactory) -> Callable[[], object]:
        try:
            return await self._sockets.listen(*split_address(address), accept)
        except OSError as error:
            raise InputError(f"cannot listen on {address}: {error.strerror}") from None

    async def dial(self, address: str, link: asyncio.Protocol) -> None:
        await self._sockets.dial(*split_address(address), link)

    def source_address(self, address: str) -> str | None:
        return self._sockets.source_address(*split_address(address))

    def beat(self, period: float, longest_stall: float) -> None:
        self._stall = (self.now() + 1.5 * period, self.now() + longest_stall)
        if self._stand_in is None:
            self._stand_in = threading.Thread(
                target=self._stand_in_when_late, args=(self._sockets, period), daemon=True
            )
            self._stand_in.start()

    def _stand_in_when_late(self, sockets: Sockets, period: float) -> None:
        while not self._closed.wait(period):
            begins, ends = self._stall
            if begins < self.now() < ends:
                sockets.stand_in(self.open_files / 2)

    async def offload(self, work: Callable[[], T], cost: float) -> T:
        async with self._places:
            return await asyncio.get_running_loop().run_in_executor(self._pool, work)

    def tidy(self) -> None:
        gc.collect()  # they refer to each other, and a role process seldom collects by itself

    def cpu_seconds(self) -> float:
        return time.process_time()

    def peak_rss_bytes(self) -> int:
        return peak_rss_bytes()

    def found_bug(self, error: BaseException) -> None:
        """One terminal's error must not take down the others on its host."""

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._closed.set()
