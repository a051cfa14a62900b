"""What an engine provides."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from pathlib import Path

import msgspec

from veilmesh.protocols.core.party import KEYSERVER_NAMES
from veilmesh.protocols.runtime.machine import Machine
from veilmesh.protocols.runtime.probes.checkpoint import Checkpoint
from veilmesh.sim.adversaries.injection import Injection, Intrusion
from veilmesh.sim.conditions.shaping import LinkConditions, Shaper
from veilmesh.sim.system.cpu import cores


def workers_of(name: str, available: int | None = None) -> int:
    """Threads for heavy arithmetic. Hosts are already one a core."""
    return available or cores() if name in KEYSERVER_NAMES else 1


class Setup(msgspec.Struct, frozen=True, kw_only=True):
    """What the experimenter tells each process directly, outside the protocol."""

    protocol: str
    location: str  # of the protocol, for processes whose registry lacks it
    keyservers: int = 1
    seed: int | None = None
    link_conditions: LinkConditions | None = None
    traces: bool = False
    snapshots: bool = False
    transcripts: str | None = None
    checkpoint: Checkpoint | None = None
    cores: int | None = None  # that the virtual engine models
    slowdown: float | None = None  # likewise
    scheduler: str | None = None
    adversaries: tuple[Injection, ...] = ()

    def equip(self, machine: Machine) -> Machine:
        machine.traces = self.traces
        machine.snapshots = self.snapshots
        machine.transcripts = Path(self.transcripts) if self.transcripts else None
        machine.checkpoint = self.checkpoint
        if self.link_conditions:
            machine.last_mile = partial(Shaper, self.link_conditions)
        if self.adversaries:
            machine.instruments = Intrusion(self.adversaries)
        return machine


class Engine(ABC):
    """Runs the roles of one cluster, each from its own folder under `root`."""

    name: str
    has_processes: bool

    def __init__(self, root: Path, setup: Setup) -> None:
        self.root = root
        self.setup = setup

    @staticmethod
    @abstractmethod
    def new_loop() -> asyncio.AbstractEventLoop: ...

    def connected(self) -> AbstractAsyncContextManager[int]:
        """Reach the engine's machines, and give the number of hosts that suits them."""
        return nullcontext(max(2, self.setup.cores or cores()))

    @abstractmethod
    def running(self, hosts: Sequence[str]) -> AbstractAsyncContextManager[None]:
        """Whatever is started inside is stopped on leaving, however that comes about."""

    @abstractmethod
    def address(self, name: str) -> str:
        """Where a process will listen."""

    @abstractmethod
    def machine(self, name: str) -> Machine:
        """For a party inside this process, such as the operator."""

    @abstractmethod
    async def start(self, name: str) -> None:
        """Start a process, or start it again after `kill`."""

    @abstractmethod
    async def kill(self, name: str) -> None: ...

    @abstractmethod
    async def freeze(self, name: str) -> None:
        """Make a process fall silent, with its connections left open."""

    @abstractmethod
    async def failure(self) -> BaseException:
        """Wait for something that dooms the run."""

    async def fetch_outputs(self) -> None:  # noqa: B027
        """Bring what hosts wrote elsewhere into their folders under `root`."""
