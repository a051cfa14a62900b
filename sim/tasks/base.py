"""The shape of a task. Truth stays here, with the experimenter: no role is given it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from veilmesh.peers.tables import Readable
from veilmesh.protocols.core.tables import Table
from veilmesh.protocols.node.snapshots import Snapshot
from veilmesh.sim.pictures import Picture

HELD_OUT = "held out for testing"  # as a reason for dropping a row


@dataclass(frozen=True, kw_only=True)
class SideInputs:
    items: Readable | None = None
    scale: str | None = None
    friends: Readable | None = None
    partner: Readable | None = None
    labels: Readable | None = None
    test: Readable | None = None
    holdout: float | None = None
    sampled_negatives: int | None = None


@dataclass(frozen=True, kw_only=True)
class Output:
    filename: str
    header: tuple[str, ...]
    rows: Sequence[tuple[str | int | float, ...]]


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

    side_inputs: ClassVar[tuple[str, ...]]  # the fields of `SideInputs` that apply
    published: ClassVar[type | None] = None  # the type of the collector's output
    delivered: ClassVar[type | None] = None  # the type of a terminal's output

    table: Table  # the rows that terminals get
    users: Sequence[str]  # everyone who gets a terminal, in any order
    partner: Table | None = None  # organisation B's table, if the protocol has a partner
    catalogue: object = None
    _notes: Sequence[str] = ()

    @abstractmethod
    def __init__(self, data: Table, side: SideInputs, settings: Any, seed: int | None) -> None: ...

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
