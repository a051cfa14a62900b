"""`--central`: a protocol's training in this process, with no roles, network or privacy."""

import asyncio
import os
import time
from collections.abc import Callable
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from veilmesh.peers.shards import split_rows
from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.party import COLLECTOR, Run
from veilmesh.protocols.core.randomness import Random, seed_secret
from veilmesh.protocols.runtime.machine import peak_rss_bytes
from veilmesh.sim.cluster.folders import in_roster_order
from veilmesh.sim.engines.launcher import Job
from veilmesh.sim.options.fields import RunOptions, flag
from veilmesh.sim.results import summary as result
from veilmesh.sim.system.loop import run_to_end

T = TypeVar("T")

_OF_NETWORKS = (
    "engine", "hosts", "links", "topology", "dropout", "churn", "outage", "adversary", "record",
    "quorum", "deadline", "patience", "timeout", "relay",
)  # fmt: skip


def check_options(protocol: Protocol[Any], options: RunOptions) -> None:
    if options.central and protocol.central is None:
        raise InputError(f"--central is not an option of {protocol.name}")
    usual = RunOptions()
    for name in _OF_NETWORKS if options.central else ():
        if getattr(options, name) != getattr(usual, name):
            raise InputError(f"--central has no network, so {flag(name)} does not apply")


class CentralRun:
    """It draws what the collector and each terminal would, so a seed gives the same training."""

    def __init__(self, job: Job, device: str | None) -> None:
        users = in_roster_order(job.users)
        self.run = Run("", users, {user: at for at, user in enumerate(users)}, 1.0, None)
        self.device = device or "cpu"
        self.notes: list[str] = []
        self.work = {"examples": 0}
        self.job = job
        self._cpu_before = time.process_time()
        self._secret = os.urandom(32) if job.seed is None else seed_secret(job.seed)

    def train(self) -> tuple[Any, dict[str, Any]]:
        """What the collector would publish, and each user's own output."""
        job, users = self.job, self.run.users
        code = job.protocol.role("central")
        assert code is not None
        shards = split_rows(job.table, job.protocol.owners(job.settings), users)
        work = code(self, job.settings, job.catalogue, [shards[user] for user in users])
        with threadpool_limits(1):
            trained: Any = run_to_end(asyncio.new_event_loop, work)
        published, outputs = trained
        return published, dict(zip(users, outputs, strict=True))

    def process(self) -> result.Process:
        return result.Process(
            role=result.CENTRAL,
            name=self.device,
            pid=os.getpid(),
            cpu_s=time.process_time() - self._cpu_before,
            peak_rss_bytes=peak_rss_bytes(),
        )

    def random(self, purpose: str, round: int = 0) -> Random:
        return self.random_of(COLLECTOR, purpose, round)

    def random_of(self, terminal: int, purpose: str, round: int = 0) -> Random:
        return self.run.random(self._secret, terminal, purpose, round)

    async def offload(self, work: Callable[[], T], cost: float) -> T:
        await asyncio.sleep(0)  # let Ctrl-C through
        return work()

    def progress(self, text: str) -> None:
        self.job.progress(text)

    def note(self, text: str) -> None:
        self.notes.append(text)

    def count(self, name: str, amount: int) -> None:
        self.work[name] = self.work.get(name, 0) + amount

    def save_training(self, state: object) -> None:
        if checkpoint := self.job.checkpoint:
            checkpoint.save(encode(state))

    def saved_training(self, kind: type[T]) -> T | None:
        state = self.job.checkpoint.load() if self.job.checkpoint else None
        return None if state is None else decode(state, kind)
