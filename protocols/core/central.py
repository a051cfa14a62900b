"""What training needs from its surroundings, with a network or without one."""

from collections.abc import Callable
from typing import Protocol, TypeVar

from veilmesh.protocols.core.party import Run
from veilmesh.protocols.core.randomness import Random

T = TypeVar("T")


class TrainingContext(Protocol):
    """The part of the collector's `Party` that talks to nobody."""

    run: Run

    def random(self, purpose: str, round: int = 0) -> Random: ...
    async def offload(self, work: Callable[[], T], cost: float) -> T: ...
    def progress(self, text: str) -> None: ...
    def note(self, text: str) -> None: ...
    def save_training(self, state: object) -> None: ...
    def saved_training(self, kind: type[T]) -> T | None: ...


class CentralContext(TrainingContext, Protocol):
    """A central run's one process, which stands in for every terminal too."""

    device: str

    def random_of(self, terminal: int, purpose: str, round: int = 0) -> Random:
        """What that terminal would draw in a run with the same seed."""

    def count(self, name: str, amount: int) -> None: ...
