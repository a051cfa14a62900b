"""Rounds of federated training: who trains when, and how long a round may take.

Each epoch deals all terminals into cohorts afresh.
"""

from collections.abc import Callable, Iterator
from typing import Protocol, TypeVar

import numpy as np

from veilmesh.protocols.core.central import TrainingContext
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.party import Party, Step

TRAIN = "train"  # the name of every training step; rounds count from 1
FINISH = "finish"


class Scheduled(Protocol):
    @property
    def epochs(self) -> int: ...
    def rounds_an_epoch(self, users: int) -> int: ...


class Schedule:
    __slots__ = ("epochs", "rounds", "rounds_an_epoch", "users")

    def __init__(self, settings: Scheduled, users: int, *, more_epochs: int = 0) -> None:
        self.users = users
        self.epochs = settings.epochs + more_epochs
        self.rounds_an_epoch = settings.rounds_an_epoch(users)
        self.rounds = self.epochs * self.rounds_an_epoch

    @property
    def finish(self) -> Step:
        return Step(self.rounds + 1, FINISH)

    def epoch_of(self, round: int) -> int:
        return -(-round // self.rounds_an_epoch)

    def rounds_of(self, epoch: int) -> range:
        """Epochs count from 1."""
        return range(1 + (epoch - 1) * self.rounds_an_epoch, 1 + epoch * self.rounds_an_epoch)

    def snapshot(self, collector: Party, step: Step, state: Callable[[], object]) -> None:
        if step.round % self.rounds_an_epoch == 0:
            collector.snapshot(self.epoch_of(step.round), self.epochs, state)

    def check(self, step: Step) -> None:
        if step.name != TRAIN or not 1 <= step.round <= self.rounds:
            raise Refused(f"the run trains in rounds 1 to {self.rounds}, under the name {TRAIN}")

    def cohorts(self, collector: TrainingContext) -> Iterator[tuple[Step, list[int]]]:
        for epoch in range(1, self.epochs + 1):
            collector.progress(f"training: epoch {epoch} of {self.epochs}")
            yield from self.cohorts_of(collector, epoch)

    def cohorts_of(
        self, collector: TrainingContext, epoch: int
    ) -> Iterator[tuple[Step, list[int]]]:
        order = collector.random("cohorts", epoch - 1).permutation(self.users)
        cohorts = np.array_split(order, self.rounds_an_epoch)
        for round, cohort in zip(self.rounds_of(epoch), cohorts, strict=True):
            yield Step(round, TRAIN), sorted(cohort.tolist())


_SLOWEST_MACHINE = 20  # times the modelled cost
_BYTES_PER_S = 125_000  # the slowest link that a run should survive


def scanning(entries: int) -> float:
    """CPU seconds for one pass over an array: to check, rank or update it."""
    return 1e-9 * entries


def slowly(cpu_s: float, size: int) -> float:
    """Seconds for this work on one slow core, and this many bytes on one slow link."""
    return _SLOWEST_MACHINE * cpu_s + size / _BYTES_PER_S


T = TypeVar("T")


def latest(party: Party, name: str, digest: bytes, compute: Callable[[], T]) -> T:
    """A public memo that keeps only the last question's value, however many questions come."""
    held: dict[bytes, T] = party.public.memo(("latest", name), dict)
    if digest not in held:
        held.clear()
        held[digest] = compute()
    return held[digest]
