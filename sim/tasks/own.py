"""A task that a plug-in brings. Nothing that its functions return is taken on trust."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from veilmesh.peers.shards import split_rows
from veilmesh.peers.tables import read_table
from veilmesh.protocols.core import task as described
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.schemas import EDGES, PAIRS, RATINGS
from veilmesh.protocols.core.tables import Rows, Table
from veilmesh.sim import generate
from veilmesh.sim.results.folder import OWN_TABLE
from veilmesh.sim.results.output import Output
from veilmesh.sim.results.summary import Scored
from veilmesh.sim.tasks import SideInputs, held_out, own_side_inputs
from veilmesh.sim.tasks.base import Scores, Task
from veilmesh.sim.tasks.catalogue import (
    catalogue_of,
    courses_for,
    listed_courses,
    parse_scale,
    scale_for,
)
from veilmesh.sim.tasks.uncertainty import Metrics, Score

Measured = dict[str, float | dict[str, float]]


def task_for(protocol: Protocol[Any], task: described.Task) -> type[Task]:
    kind = {"delivered": object} if task.per_user else {"published": task.output}
    return type("OwnTask", (OwnTask,), {"protocol": protocol, "task": task, **kind})


class OwnTask(Task):
    protocol: ClassVar[Protocol[Any]]
    task: ClassVar[described.Task]

    def _read(self, data: Table, side: SideInputs, seed: int | None) -> None:
        self._owners = self.protocol.owners(self._settings)
        if data.undirected and len(self._owners) == 1:
            data = data.both_ways()
        self.table, self._test = self._split(data, side, seed)
        named = ("source", "target") if self.protocol.schema is EDGES else self._owners
        self.users = sorted({*data.nodes, *(id for name in named for id in data.columns[name])})
        if self.protocol.catalogue is Items:
            courses = courses_for(data if side.items else self.table, side.items, self._notes)
            has_scale = "scale" in own_side_inputs(self.protocol, self.task)
            scale = scale_for(data, side.scale, self._notes) if has_scale else (0.0, 1.0)
            self.catalogue = catalogue_of(courses, scale)
        if self._test is not None and not self._tested(self.users):
            raise InputError(f"{self._test.source}: nothing to score, as no row is by a known user")

    def _split(self, data: Table, side: SideInputs, seed: int | None) -> tuple[Table, Table | None]:
        if side.test is not None and side.holdout is None:
            test = read_table(side.test, self.protocol.schema)
            self._notes += test.notes
            return data, test
        # Without a column of items, each row is one.
        rows = range(len(data))
        keys = {"user": data.columns[self._owners[0]], "item": data.columns.get("item", rows)}
        kept, held = held_out.split(replace(data, columns=keys | {"row": rows}), side, PAIRS, seed)
        if held is None:
            return data, None
        table = replace(data.take(kept.columns["row"]), dropped=kept.dropped)
        return table, data.take(held.columns["row"])

    def _tested(self, users: Sequence[str]) -> dict[str, Rows]:
        by_user = split_rows(self._test, self._owners, users) if self._test else {}
        return {user: rows for user, rows in by_user.items() if rows[self._owners[0]]}

    @classmethod
    def public_catalogue(cls, side: SideInputs) -> Items | None:
        if cls.protocol.catalogue is not Items:
            return None
        if side.scale is None and "scale" in own_side_inputs(cls.protocol, cls.task):
            raise InputError("give the scale of the ratings with --scale")
        return catalogue_of(listed_courses(side.items, []), parse_scale(side.scale or "0:1"))

    @classmethod
    def sample(cls, folder: Path, users: int | None = None) -> dict[str, Path]:
        schema, users = cls.protocol.schema, users or 200
        if schema is EDGES:
            graph = generate.graph(folder, nodes=users, communities=min(6, users // 4))
            return {"data": graph.edges}
        if schema is not RATINGS and schema is not PAIRS:
            raise InputError(f"veilmesh cannot generate {schema.name} for {cls.protocol.name}")
        made = (generate.ratings if schema is RATINGS else generate.choices)(folder, users=users)
        taken = ("data", *own_side_inputs(cls.protocol, cls.task))
        return {option: path for option, path in made.tables.items() if option in taken}

    @classmethod
    def tabulate(cls, users: Sequence[str], published: Any, delivered: Mapping[str, Any]) -> Output:
        task = cls.task
        try:
            if task.per_user:
                delivered, _ = cls._usable(delivered)
                served = (user for user in users if user in delivered)
                rows = [(user, *row) for user in served for row in cls._rows(delivered[user])]
            else:
                rows = list(cls._rows(published))
        except Exception as error:  # as an InputError, which leaves a cluster's run to be taken up
            raise InputError(f"{cls.protocol.name}: its task's `table` {_failed(error)}") from None
        header = ("user",) * task.per_user + tuple(task.columns)
        return Output(filename=OWN_TABLE, header=header, rows=rows)

    @classmethod
    def _usable(cls, delivered: Mapping[str, Any]) -> tuple[dict[str, Any], list[str]]:
        """Those of the task's type, and a warning of the others. JSON stores NaN as null."""
        usable: dict[str, Any] = {}
        problems = []
        for user, output in delivered.items():
            try:
                usable[user] = msgspec.json.decode(
                    msgspec.json.encode(output), type=cls.task.output
                )
            except msgspec.ValidationError as error:
                problems.append(str(error))
        return usable, [
            f"Outputs left out for holding NaN or infinity, or not being of the task's type: "
            f"{len(problems):,}. The first has: {problem}."
            for problem in problems[:1]
        ]

    @classmethod
    def _rows(cls, output: object) -> Iterator[tuple[str | int | float, ...]]:
        for row in cls.task.table(output):
            if isinstance(row, str) or len(row) != len(cls.task.columns):
                raise ValueError(f"a row must have {len(cls.task.columns)} cells, one a column")
            yield tuple(map(_cell, row))

    def score(self, users: Sequence[str], published: Any, delivered: Mapping[str, Any]) -> Scores:
        task, notes = self.task, list(self._notes)
        delivered, warnings = self._usable(delivered) if task.per_user else ({}, [])
        if task.score is None or (task.needs_test and self._test is None):
            return Scores(notes=notes, warnings=warnings)
        served = sorted(user for user in users if user in delivered or not task.per_user)
        truth = described.Truth(
            settings=self._settings,
            catalogue=self.catalogue,
            data=split_rows(self.table, self._owners, served),
            test=self._tested(served),
        )
        output = {user: delivered[user] for user in served} if task.per_user else published
        try:
            with threadpool_limits(1):  # sums of floats depend on how many threads share them
                scores = self._scores(output, truth)
        except Exception as error:  # the run itself has finished, and must not be lost
            failure = f"There are no scores: the scorer of {self.protocol.name} {_failed(error)}."
            return Scores(notes=notes, warnings=[*warnings, failure])
        notes.append(f"The scores and baselines are {self.protocol.name}'s own, not veilmesh's.")
        if lost := len(users) - len(served):
            warnings.append(f"Users left out of every score for getting no output: {lost:,}.")
        return replace(scores, notes=notes, warnings=warnings)

    def _scores(self, output: object, truth: described.Truth) -> Scores:
        own, rivals = self._measured(output, truth), {}
        for name, theirs in (self.task.baselines(truth) if self.task.baselines else {}).items():
            if not described.BASELINE_NAME.fullmatch(name):
                raise ValueError(f"a baseline's name is up to 32 of a-z, 0-9 and -, not {name!r}")
            rivals[name] = self._measured(theirs, truth)
            if list(map(_whose, rivals[name].values())) != list(map(_whose, own.values())):
                raise ValueError(f"it scores the baseline {name} on other users than the protocol")
        users = _whose(next(iter(own.values())))
        return Scores(
            own=_metrics(own),
            rivals={name: _metrics(theirs) for name, theirs in rivals.items()},
            users=users,
            scored=Scored(unit="user", count=len(users)) if users else None,
        )

    def _measured(self, output: object, truth: described.Truth) -> Measured:
        assert self.task.score
        given, measured = self.task.score(output, truth), Measured()
        if set(given) != set(self.task.metrics):
            raise ValueError(f"it must return the metrics {', '.join(self.task.metrics)}")
        for name in self.task.metrics:
            if not isinstance(score := given[name], Mapping):
                measured[name] = _finite(name, score)
            elif score and score.keys() <= truth.data.keys():
                measured[name] = {user: _finite(name, score[user]) for user in sorted(score)}
            else:
                raise ValueError(f"{name} must be one number, or one for each of some users, by id")
        return measured


def _failed(error: Exception) -> str:
    return f"failed with {type(error).__name__}: {str(error)[:300]}"


def _finite(metric: str, score: float) -> float:
    if not math.isfinite(score := float(score)):
        raise ValueError(f"{metric} is {score}")
    return score


def _whose(score: float | dict[str, float]) -> list[str]:
    return list(score) if isinstance(score, dict) else []


def _metrics(measured: Measured) -> Metrics:
    return {
        name: Score.mean(list(score.values())) if isinstance(score, dict) else Score(score)
        for name, score in measured.items()
    }


def _cell(value: object) -> str | int | float:
    """Only exact types pass, so no object can spell itself into a spreadsheet as a formula."""
    if value is None or isinstance(value, str):
        return str.encode(value or "", errors="backslashreplace").decode()
    if isinstance(value, Integral | np.bool_):
        return int(value)
    if isinstance(value, Real):
        return float(value)
    raise TypeError(f"a cell must be text, a number or None, not a {type(value).__name__}")
