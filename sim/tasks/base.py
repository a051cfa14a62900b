"""The shape of a task. Truth stays here, with the experimenter: no role is given it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from veilmesh.protocols.core.tables import Table
from veilmesh.protocols.runtime.probes.snapshots import Snapshot
from veilmesh.sim.hooks import NO_HOOKS, Hooks
from veilmesh.sim.results.output import Output
from veilmesh.sim.results.pictures import Picture
from veilmesh.sim.tasks import SideInputs

HELD_OUT = "held out for testing"  # as a reason for dropping a row


@dataclass(frozen=True, kw_only=True)
class Scores:
    """Metrics by name, the headline one first. `result.lower_is_better` knows their sense."""

    quality: Mapping[str, float] = field(default_factory=dict)
    baselines: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    notes: Sequence[str] = ()


@dataclass(frozen=True, kw_only=True)
class History:
    """What a learning curve can be made from. Parties and friends are places in `users`."""

    users: Sequence[str]
    friends: Sequence[Sequence[int]] | None
    snapshots: Sequence[Snapshot]


class Task(ABC):
    """One experiment's data. The constructor reads every side file, so errors come early."""

    published: ClassVar[type | None] = None  # the type of the collector's output
    delivered: ClassVar[type | None] = None  # the type of a terminal's output
    small_sizes: ClassVar[tuple[int, int]] = (100, 400)  # users, for the latency benchmark
    large_sizes: ClassVar[tuple[int, int]] = (200, 2000)  # and for the benchmark of scale

    table: Table  # the rows that terminals get
    users: Sequence[str]  # everyone who gets a terminal, in any order
    partner: Table | None = None  # organisation B's table, if the protocol has a partner
    catalogue: object = None

    def __init__(
        self,
        data: Table,
        side: SideInputs,
        settings: Any,
        seed: int | None,
        hooks: Hooks = NO_HOOKS,
    ) -> None:
        self._settings, self._seed, self._hooks = settings, seed or 0, hooks
        self._notes: list[str] = []
        self._read(data, side, seed)

    @abstractmethod
    def _read(self, data: Table, side: SideInputs, seed: int | None) -> None:
        """Set `table`, `users` and `catalogue`, and keep the truth."""

    @classmethod
    @abstractmethod
    def sample(cls, folder: Path, users: int | None = None) -> dict[str, Path]:
        """Generate tables, the same each time: "data", and side tables by their option."""

    @property
    def notes(self) -> Sequence[str]:
        """What the constructor assumed or left out."""
        return self._notes

    @classmethod
    def public_catalogue(cls, side: SideInputs) -> object:
        """The catalogue for a standing cluster, whose operator has no data file."""
        return None

    @classmethod
    @abstractmethod
    def tabulate(cls, users: Sequence[str], published: Any, delivered: Mapping[str, Any]) -> Output:
        """The output file. `users` is the run's roster; lost terminals delivered nothing."""

    def answers(self, published: Any, delivered: Mapping[str, Any]) -> list[Output]:
        """Further files, which answer the test rows and so can be made only here."""
        return []

    @abstractmethod
    def score(self, users: Sequence[str], published: Any, delivered: Mapping[str, Any]) -> Scores:
        """Quality beside a baseline that needs no network and a non-private one."""

    def pictures(
        self, users: Sequence[str], published: Any, delivered: Mapping[str, Any]
    ) -> list[Picture]:
        """What the report draws besides traffic and rounds. Asked for only if one is written."""
        return []

    def curves(self, history: History) -> list[Picture]:
        """Learning curves that take more than the run's outputs. A standing cluster has none."""
        return []
