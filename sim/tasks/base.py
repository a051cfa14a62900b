"""The shape of a task. Truth stays here, with the experimenter: no role is given it."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.tables import Table
from veilmesh.protocols.runtime.probes.snapshots import Snapshot
from veilmesh.sim.hooks import NO_HOOKS, Hooks
from veilmesh.sim.results.output import Output
from veilmesh.sim.results.pictures import Picture
from veilmesh.sim.results.summary import NO_NOISE, Scored, Verdict
from veilmesh.sim.tasks import SideInputs
from veilmesh.sim.tasks.uncertainty import Metrics, verdict

HELD_OUT = "held out for testing"  # as a reason for dropping a row

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Scores:
    """The protocol's metrics and each baseline's, all on the same users in the same order."""

    own: Metrics = field(default_factory=dict)
    rivals: Mapping[str, Metrics] = field(default_factory=dict)
    users: Sequence[str] = ()  # whose the headline metric's `per_user` scores are
    scored: Scored | None = None
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()  # further notes, for the first screen

    @classmethod
    def among_served(
        cls,
        measure: Callable[[T, Sequence[str]], Metrics],
        own: T,
        baselines: Mapping[str, T],
        tested: Collection[str],
        lost: Collection[str],
        notes: Sequence[str],
    ) -> "Scores":
        """Leaves the `lost` out for every method alike, unless that would leave nobody."""
        everyone = sorted(tested)
        served = [user for user in everyone if user not in lost]
        with_lost = None
        if not served:
            notes = [*notes, "No user with test rows got an output, so all count as unserved."]
        elif len(served) < len(everyone):
            with_lost = next(iter(measure(own, everyone).values())).value
        users = served or everyone
        return cls(
            own=measure(own, users),
            rivals={name: measure(answers, users) for name, answers in baselines.items()},
            users=users,
            scored=Scored(
                unit="user", count=len(users), lost=len(everyone) - len(users), with_lost=with_lost
            ),
            notes=notes,
        )

    @property
    def quality(self) -> dict[str, float]:
        return _values(self.own)

    @property
    def baselines(self) -> dict[str, dict[str, float]]:
        return {name: _values(metrics) for name, metrics in self.rivals.items()}

    @property
    def verdicts(self) -> dict[str, Verdict]:
        """Against each baseline that has the headline metric, if that is scored user by user."""
        metric = next(iter(self.own), None)
        return {
            name: verdict(metric, self.own[metric], theirs[metric])
            for name, theirs in self.rivals.items()
            if metric in theirs and theirs[metric].per_user is not None
        }


def _values(metrics: Metrics) -> dict[str, float]:
    return {name: score.value for name, score in metrics.items()}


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
        self._warnings: list[str] = []  # for `Scores.warnings`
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

    def _without_noise(self, notes: list[str], *given: object) -> dict[str, Any]:
        """The baseline that shows the price of privacy, if the protocol adds noise."""
        hook = self._hooks.load("no_noise")
        try:
            with threadpool_limits(1):  # sums of floats depend on how many threads share them
                found = hook and hook(self._settings, *given)
        except (
            RunFailed,
            np.linalg.LinAlgError,
        ) as error:  # the run itself has finished, and must not be lost
            notes.append(f"There is no {NO_NOISE} baseline: {error}.")
            return {}
        return {} if found is None else {NO_NOISE: found}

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

    def quality(
        self, users: Sequence[str], published: Any, delivered: Mapping[str, Any]
    ) -> dict[str, float]:
        """For measuring damage: the headline counts lost users, and no twin is trained."""
        alone = copy.copy(self)
        alone._hooks = replace(self._hooks, no_noise=None)
        scores = alone.score(users, published, delivered)
        if scores.scored and scores.scored.with_lost is not None:
            return scores.quality | {next(iter(scores.own)): scores.scored.with_lost}
        return scores.quality

    @classmethod
    def output_pictures(cls, published: Any) -> list[Picture]:
        """Drawn from the published output alone, so an operator with no data file has them too."""
        return []

    def pictures(
        self, users: Sequence[str], published: Any, delivered: Mapping[str, Any]
    ) -> list[Picture]:
        """What the report draws besides traffic and rounds. Asked for only if one is written."""
        return []

    def curves(self, history: History) -> list[Picture]:
        """Learning curves that take more than the run's outputs. A standing cluster has none."""
        return []
