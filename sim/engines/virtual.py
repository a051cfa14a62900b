"""The virtual engine: the same nodes, TLS and frames, in one process, on a virtual clock."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from veilmesh.protocols.core import registry
from veilmesh.protocols.runtime.machine import Chore, Machine
from veilmesh.protocols.runtime.node import Node
from veilmesh.protocols.runtime.sockets import LinkFactory
from veilmesh.sim.cluster.roles import VITAL, make_node
from veilmesh.sim.engines.base import Engine, workers_of
from veilmesh.sim.engines.processor import Processor, Thread
from veilmesh.sim.engines.virtual_loop import VirtualLoop
from veilmesh.sim.system.cpu import cores

T = TypeVar("T")

# Seconds that the runtime's own work takes on an AMD EPYC core. Protocols declare theirs.
SYSTEM_CALL_S = 30e-6  # a socket read or write, with its turn of the loop
WIRE_BYTE_S = 1.2e-9
HOLD_S = 25e-6  # playing one leg of a shaped link
HAND_OVER_S = 150e-6  # to a worker thread and back
CHORE_S: dict[Chore, float] = {
    "frame": 5e-6,
    "delivery": 7e-6,
    "commit": 1.2e-3,
    "record": 12e-6,
    "stored byte": 5e-9,
    "terminal": 20e-6,
}


class _PipeEnd(asyncio.Transport):
    """One end of a connection in memory."""

    other: "_PipeEnd"

    def __init__(self, machine: "VirtualMachine", link: asyncio.Protocol) -> None:
        super().__init__()
        self._machine = machine
        self._link = link
        self._loop = asyncio.get_running_loop()
        self._closing = False
        self._reading = True
        self._backlog = 0  # what the other end has left unread
        self._high_water = 0

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if not self._machine.frozen:
            self._machine.spend(SYSTEM_CALL_S + len(data) * WIRE_BYTE_S)
            self._pass_on(partial(self.other._arrive, bytes(data)))

    def _pass_on(self, event: Callable[[], None]) -> None:
        """It leaves when this process has done its work so far, and waits for the other's."""
        self._machine.thread.then(lambda: self.other._machine.thread.then(event))

    def _arrive(self, data: bytes) -> None:
        if self._closing or self._machine.frozen:
            return
        if self._reading:
            self._machine.spend(SYSTEM_CALL_S + len(data) * WIRE_BYTE_S)
            self._link.data_received(data)
        else:
            self.other._backlog += len(data)
            if self.other._backlog > self.other._high_water:
                self.other._link.pause_writing()

    def pause_reading(self) -> None:
        """For good: only an adversary does this here."""
        self._reading = False

    def abort(self) -> None:
        if not self._closing:
            self._closing = True
            self._loop.call_soon(self._link.connection_lost, None)
            if not self._machine.frozen:
                self._pass_on(self.other.abort)

    def is_closing(self) -> bool:
        return self._closing

    def get_write_buffer_size(self) -> int:
        return self._backlog

    def set_write_buffer_limits(self, high: int | None = None, low: int | None = None) -> None:
        self._high_water = high or 0


class VirtualMachine(Machine):
    durable = False
    modelled = True

    def __init__(self, engine: "VirtualEngine", workers: int) -> None:
        self.frozen = False
        self._engine = engine
        self._loop = asyncio.get_running_loop()
        self.thread = Thread(engine.processor)
        self._workers = [Thread(engine.processor) for _ in range(workers)]

    def now(self) -> float:
        return self._loop.time() + self.thread.backlog

    def spend(self, cost: float) -> None:
        self.thread.spend(cost)

    def did(self, chore: Chore, count: int = 1) -> None:
        self.thread.spend(CHORE_S[chore] * count)

    def later(self, seconds: float, callback: Callable[[], None]) -> None:
        self.spend(HOLD_S)
        self._loop.call_later(self.thread.backlog + seconds, self.thread.then, callback)

    async def listen(self, address: str, accept: LinkFactory) -> Callable[[], object]:
        self._engine.listeners[address] = (self, accept)
        return lambda: self._engine.listeners.pop(address)

    async def dial(self, address: str, link: asyncio.Protocol) -> None:
        if address not in self._engine.listeners:
            raise ConnectionRefusedError("connection refused")
        machine, accept = self._engine.listeners[address]
        accepted = accept()
        near, far = _PipeEnd(self, link), _PipeEnd(machine, accepted)
        near.other, far.other = far, near
        accepted.connection_made(far)
        link.connection_made(near)

    async def offload(self, work: Callable[[], T], cost: float) -> T:
        """Charge the modelled cost, never the measured one, so that a seed replays exactly."""
        finished = asyncio.Event()

        def begin() -> None:
            worker = min(self._workers, key=lambda worker: worker.backlog)
            worker.spend(cost)
            worker.then(lambda: self.thread.then(finished.set))

        self.spend(HAND_OVER_S)
        self.thread.then(begin)
        await finished.wait()
        return work()

    def cpu_seconds(self) -> float:
        return 0.0

    def peak_rss_bytes(self) -> int:
        return 0

    def found_bug(self, error: BaseException) -> None:
        self._engine.fail(error)

    def close(self) -> None:
        """It holds nothing."""


class VirtualEngine(Engine):
    name = "virtual"
    has_processes = False
    new_loop = staticmethod(VirtualLoop)

    @asynccontextmanager
    async def running(self, hosts: Sequence[str]) -> AsyncIterator[None]:
        self.listeners: dict[str, tuple[VirtualMachine, LinkFactory]] = {}
        self.nodes: dict[str, Node] = {}
        self._machines: dict[str, VirtualMachine] = {}
        self._cores = self.setup.cores or cores()
        self.processor = Processor(self._cores, self.setup.slowdown or 1.0)
        loop = asyncio.get_running_loop()
        self._failure: asyncio.Future[BaseException] = loop.create_future()
        loop.set_exception_handler(self._on_loop_error)
        protocol = registry.find(self.setup.protocol)
        for role in ("terminal", "collector", "keyserver"):
            protocol.role(role)  # only libraries that are loaded can be pinned
        try:
            with threadpool_limits(1):
                yield
        finally:
            for node in self.nodes.values():
                node.stop()

    def _on_loop_error(self, loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        self.fail(context.get("exception") or RuntimeError(context["message"]))

    def fail(self, error: BaseException) -> None:
        if not self._failure.done():
            self._failure.set_result(error)

    async def failure(self) -> BaseException:
        return await asyncio.shield(self._failure)

    def address(self, name: str) -> str:
        return f"{name}:0"

    def machine(self, name: str) -> Machine:
        self._machines[name] = VirtualMachine(self, workers_of(name, self._cores))
        return self.setup.equip(self._machines[name])

    async def start(self, name: str) -> None:
        folder, seed = self.root / name, self.setup.seed
        node = self.nodes[name] = make_node(name, folder, self.machine(name), seed)
        if name in VITAL:
            node.halted.add_done_callback(lambda halted: self.fail(halted.result()))
        await node.start()

    async def kill(self, name: str) -> None:
        self.nodes[name].stop()

    async def freeze(self, name: str) -> None:
        self._machines[name].frozen = True
