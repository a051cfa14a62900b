"""Who trains when: each epoch deals all terminals into cohorts afresh."""

from collections.abc import Callable, Iterator

import numpy as np

from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.party import Party, Step
from veilmesh.protocols.fesog.messages import FINISH, TRAIN
from veilmesh.protocols.fesog.settings import FesogSettings


class Schedule:
    __slots__ = ("epochs", "rounds", "rounds_an_epoch", "users")

    def __init__(self, settings: FesogSettings, users: int) -> None:
        self.users = users
        self.epochs = settings.epochs
        self.rounds_an_epoch = settings.rounds_an_epoch(users)
        self.rounds = self.epochs * self.rounds_an_epoch

    @property
    def finish(self) -> Step:
        return Step(self.rounds + 1, FINISH)

    def epoch_of(self, round: int) -> int:
        return -(-round // self.rounds_an_epoch)

    def snapshot(self, collector: Party, step: Step, state: Callable[[], object]) -> None:
        if step.round % self.rounds_an_epoch == 0:
            collector.snapshot(self.epoch_of(step.round), self.epochs, state)

    def check(self, step: Step) -> None:
        if step.name != TRAIN or not 1 <= step.round <= self.rounds:
            raise Refused(f"the run trains in rounds 1 to {self.rounds}, under the name {TRAIN}")

    def cohorts(self, collector: Party) -> Iterator[tuple[Step, list[int]]]:
        for epoch in range(self.epochs):
            collector.progress(f"training: epoch {epoch + 1} of {self.epochs}")
            order = collector.random("cohorts", epoch).permutation(self.users)
            first = 1 + epoch * self.rounds_an_epoch
            for round, cohort in enumerate(np.array_split(order, self.rounds_an_epoch), first):
                yield Step(round, TRAIN), sorted(cohort.tolist())
