"""The real engine: a process for each role, on this machine's loopback."""

import asyncio
import signal
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress

import uvloop

from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.runtime.machine import Machine, RealMachine
from veilmesh.sim.cluster.roles import VITAL
from veilmesh.sim.engines.base import Engine
from veilmesh.sim.engines.site import Site, check_capacity


def _signal_name(number: int) -> str:
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")


class ProcessEngine(Engine):
    name = "processes"
    has_processes = True
    new_loop = staticmethod(uvloop.new_event_loop)
    ip = "127.0.0.1"

    @asynccontextmanager
    async def running(self, hosts: Sequence[str]) -> AsyncIterator[None]:
        check_capacity(len(hosts) + self.setup.keyservers + 1)
        loop = asyncio.get_running_loop()
        self._killed: dict[str, asyncio.Event] = {}
        self._failure: asyncio.Future[BaseException] = loop.create_future()
        with Site(self.root, self.setup, self.ip) as self.site:
            loop.add_reader(self.site.reports, self._read_exits)
            try:
                yield
            finally:
                loop.remove_reader(self.site.reports)

    def _read_exits(self) -> None:
        try:
            exits = self.site.read_exits()
        except EOFError:
            asyncio.get_running_loop().remove_reader(self.site.reports)
            self._fail("the parent of the role processes was lost")
            return
        for name, code in exits:
            if name in self._killed:
                self._killed.pop(name).set()
            elif name in VITAL:
                self._fail(f"the {name} was lost: {self._cause(name, code)}")

    def _cause(self, name: str, code: int) -> str:
        if code < 0:
            return f"it was killed by {_signal_name(-code)}"
        with suppress(OSError, IndexError):
            if code:
                return (self.root / f"{name}.log").read_text(errors="replace").splitlines()[-1]
        return f"it could not write why in {self.root.parent}" if code else "it was told to stop"

    def _fail(self, message: str) -> None:
        if not self._failure.done():
            self._failure.set_result(RunFailed(message))

    async def failure(self) -> BaseException:
        return await asyncio.shield(self._failure)

    def address(self, name: str) -> str:
        return self.site.address(name)

    def machine(self, name: str) -> Machine:
        return RealMachine()

    async def start(self, name: str) -> None:
        self.site.start(name)

    async def kill(self, name: str) -> None:
        exited = self._killed[name] = asyncio.Event()
        self.site.command(name=name, signal=signal.SIGKILL)
        await exited.wait()

    async def freeze(self, name: str) -> None:
        self.site.command(name=name, signal=signal.SIGSTOP)
