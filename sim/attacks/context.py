"""What an attack runs on: generated data or the user's file, and runs with adversaries in them."""

import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from veilmesh.peers.tables import read_table, write_shard
from veilmesh.protocols.core import registry, schemas
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.tables import Table
from veilmesh.sim import generate
from veilmesh.sim.adversaries.injection import Evidence
from veilmesh.sim.cluster.operator import RunReports
from veilmesh.sim.engines.launcher import Job, launch
from veilmesh.sim.experiment.prepare import prepare, published_by
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.options.resolve import resolve
from veilmesh.sim.tasks.base import Task

SCHEMAS = {"graph": schemas.EDGES, "checkins": schemas.CHECKINS, "ratings": schemas.RATINGS}
_HOLDOUT = 0.2


@dataclass(frozen=True)
class Dataset:
    path: Path
    options: Mapping[str, object]  # the side files and flags of a run that is scored


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One run. If it could not finish, `failure` says why, and only `evidence` is of use."""

    job: Job
    task: Task
    evidence: Evidence
    failure: str | None = None
    reports: RunReports | None = None
    published: Any = None
    delivered: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def quality(self) -> Mapping[str, float]:
        if self.reports is None:
            return {}
        return self.task.quality(self.reports.plan.users, self.published, self.delivered)


@dataclass(frozen=True)
class AttackContext:
    folder: Path  # for scratch files; it is removed afterwards
    seed: int = 0
    files: Mapping[str, Path] = field(default_factory=dict)  # the user's, by kind of data

    def graph(self, nodes: int = 120, **shape: Any) -> Dataset:
        """`shape` is for the generator. A user's file is cut down to the size asked for."""
        if "graph" in self.files:
            return Dataset(self._busiest("graph", source=nodes), {})
        made = generate.graph(self._scratch(), nodes=nodes, seed=self.seed, **shape)
        return Dataset(made.edges, {"labels": made.labels})

    def checkins(self, users: int = 6, places: int = 30, **shape: Any) -> Dataset:
        if "checkins" in self.files:
            return Dataset(
                self._busiest("checkins", user=users, item=places), {"holdout": _HOLDOUT}
            )
        shape = {"visits": 6, "held_out": 2} | shape
        made = generate.checkins(
            self._scratch(), users=users, places=places, seed=self.seed, **shape
        )
        return Dataset(made.train, {"items": made.items, "test": made.test})

    def ratings(self, users: int = 60, items: int = 40, **shape: Any) -> Dataset:
        if "ratings" in self.files:
            return Dataset(self._busiest("ratings", user=users, item=items), {"holdout": _HOLDOUT})
        made = generate.ratings(self._scratch(), users=users, items=items, seed=self.seed, **shape)
        return Dataset(made.train, {"items": made.items, "test": made.test, "scale": "1:5"})

    def prepare(self, protocol: str, data: Dataset, **options: object) -> tuple[Task, Job]:
        """Options are `run`'s, `adversary` included. By default: virtual, seeded, two hosts."""
        description = registry.find(protocol)
        defaults = {"engine": "virtual", "seed": self.seed, "hosts": 2}
        given, settings = resolve(description, RunOptions, {**defaults, **data.options, **options})
        task, _, job = prepare(
            description, read_table(data.path, description.schema), given, settings
        )
        return task, job

    def play(
        self,
        protocol: str,
        data: Dataset,
        *,
        tactics: Mapping[str, Any] | None = None,
        terminals: Sequence[int] | None = None,
        **options: object,
    ) -> Trial:
        """`tactics` become `context.options`, and `terminals` names the hostile ones."""
        task, job = self.prepare(protocol, data, **options)
        chosen = None if terminals is None else tuple(terminals)
        briefed = [
            msgspec.structs.replace(each, options=dict(tactics or {}), terminals=chosen)
            for each in job.adversaries
        ]
        return attempt(task, replace(job, adversaries=briefed))

    def _scratch(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def _busiest(self, kind: str, **sizes: int) -> Path:
        """The user's rows among the commonest values of each column in turn."""
        table = read_table(self.files[kind], SCHEMAS[kind])
        for column, size in sizes.items():
            kept = {value for value, _ in Counter(table.columns[column]).most_common(size)}
            table = _among(table, column, kept)
            if kind == "graph":
                table = _among(table, "target", kept)
        path = self._scratch() / f"{kind}.shard"
        write_shard(path, table, SCHEMAS[kind])
        return path


def _among(table: Table, column: str, kept: set[str]) -> Table:
    return table.take([row for row, value in enumerate(table.columns[column]) if value in kept])


def attempt(task: Task, job: Job) -> Trial:
    """Launch a job from `AttackContext.prepare`, perhaps changed."""
    evidence = Evidence()
    trial = Trial(job=job, task=task, evidence=evidence)
    try:
        reports, delivered = launch(replace(job, evidence=evidence))
        published = published_by(reports, type(task))
    except RunFailed as error:
        return replace(trial, failure=str(error))
    return replace(trial, reports=reports, published=published, delivered=delivered)
