"""A plug-in's settings and data, and two inputs that differ by its unit of privacy."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from veilmesh.peers.shards import rows_by_owner, split_rows
from veilmesh.protocols.core.description import WHOLE_USER, Budget, Privacy, Protocol
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.tables import Column, Rows, Schema, Table
from veilmesh.protocols.primitives.secure_sum.settings import SumSettings
from veilmesh.sim.audit.subjects import EPSILON
from veilmesh.sim.cluster.folders import in_roster_order
from veilmesh.sim.experiment.conditions import RunConditions
from veilmesh.sim.experiment.inputs import Inputs, follow_undirected
from veilmesh.sim.experiment.prepare import side_inputs
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.options.resolve import field_types, read_config, resolve
from veilmesh.sim.tasks import find_task

_RATING = "rating"
_ONE_ROW = ("row", "item", "arc")
_USERS, _ROWS_EACH = 12, 6


@dataclass(frozen=True)
class Adjacent:
    about: str
    present: Mapping[int, Rows]  # by terminal, for those whose rows differ
    absent: Mapping[int, Rows]


@dataclass(frozen=True, kw_only=True)
class Case:
    protocol: Protocol[Any]
    settings: Any
    privacy: Privacy
    budget: Budget
    catalogue: object
    users: Sequence[str]
    friends: Sequence[Sequence[int]] | None
    table: Table

    def rows(self, table: Table) -> dict[int, Rows]:
        owned = split_rows(table, self.protocol.owners(self.settings), self.users)
        return dict(enumerate(owned.values()))

    def adjacent(self, questions: Mapping[int, int]) -> Adjacent:
        """About the user with the most rows, among those who are asked the most `questions`."""
        owners, table, unit = self.protocol.owners(self.settings), self.table, self.budget.unit
        owned = list(rows_by_owner(table, owners, self.users).values())
        holders = (terminal for terminal, rows in enumerate(owned) if rows)
        terminal = max(holders, key=lambda at: (questions.get(at, 0), len(owned[at])))
        user, last = self.users[terminal], owned[terminal][-1]
        if unit == _RATING:
            low, high = min(table.columns[_RATING]), max(table.columns[_RATING])
            about = f"one rating of user {user} at {high:g} and at {low:g}"
            tables = [_with_rating(table, last, value) for value in (high, low)]
        else:
            gone = set(owned[terminal]) if unit == WHOLE_USER else {last}
            rows = f"all {len(gone):,} rows" if len(gone) > 1 else "one row"
            about = f"the data with and without {rows} of user {user}"
            tables = [table, table.take([row for row in range(len(table)) if row not in gone])]
        present, absent = map(self.rows, tables)
        differ = [at for at in present if present[at] != absent[at]]
        return Adjacent(
            about, {at: present[at] for at in differ}, {at: absent[at] for at in differ}
        )


def _with_rating(table: Table, row: int, value: float) -> Table:
    ratings = list(table.columns[_RATING])
    ratings[row] = value
    return replace(table, columns={**table.columns, _RATING: ratings})


def case_of(protocol: Protocol[Any], data: Path | None, config: Path | None, seed: int) -> Case:
    fields = field_types(protocol.settings)
    given: dict[str, object] = {"epsilon": EPSILON} if "epsilon" in fields else {}
    given |= {"topology": "ring"} if protocol.uses_friends and protocol.task != "ratings" else {}
    if config:
        given |= read_config(config, field_types(RunOptions) | fields, [protocol])
    if issubclass(protocol.settings, SumSettings):
        # A collector may know all the other uploads, and the noise of every server but one.
        given |= {"min_cohort": 1, "keyservers": 1, "noise": "keyserver"}
    options, settings = resolve(protocol, RunOptions, given | {"seed": seed})
    inputs = Inputs(options)
    table = inputs.read_data(data, protocol.schema) if data else _made_up(protocol, settings)
    table, settings = follow_undirected(table, settings)
    privacy = protocol.privacy(settings)
    budget = _testable(protocol, privacy)
    task = find_task(protocol)(table, side_inputs(protocol, options, inputs), settings, seed)
    users = in_roster_order(task.users)
    return Case(
        protocol=protocol,
        settings=settings,
        privacy=privacy,
        budget=budget,
        catalogue=task.catalogue,
        users=users,
        friends=RunConditions.of(protocol, options, users, task.table, inputs).topology.friends,
        table=task.table,
    )


def _testable(protocol: Protocol[Any], privacy: Privacy) -> Budget:
    name, budget = protocol.name, privacy.budget
    if budget is None:
        raise InputError(f"{name} claims no epsilon with these settings, so there is none to audit")
    if "collector" in (privacy.trusts or ()):
        raise InputError(f"{name} trusts the collector, and the audit examines only what that sees")
    has_ratings = any(column.name == _RATING for column in protocol.schema.columns)
    if budget.unit not in (units := (WHOLE_USER, *_ONE_ROW, *[_RATING] * has_ratings)):
        raise InputError(
            f"the audit cannot make two inputs that differ by one {budget.unit!r}, which is the "
            f"unit of {name}; for its table, it knows the units {', '.join(units)}"
        )
    return budget


def _made_up(protocol: Protocol[Any], settings: object) -> Table:
    """A few users' rows, with values that most protocols can take."""
    schema: Schema = protocol.schema
    random, owner = np.random.default_rng(0), protocol.owners(settings)[0]
    users, places = np.divmod(np.arange(_USERS * _ROWS_EACH), _ROWS_EACH)

    def values(column: Column) -> list[Any]:
        if column.name == owner:
            return [f"u{user}" for user in users]
        if column.name in ("source", "target", *protocol.owners(settings)):
            return [f"u{user}" for user in (users + 1 + places) % _USERS]
        if column.kind in ("id", "text"):
            return [f"{column.name[0]}{at}" for at in (users + places) % (2 * _ROWS_EACH)]
        low, high = (1, 5) if column.name == _RATING else (0, 1)
        return list(map(float, random.integers(low, high + 1, len(users))))

    columns = {column.name: values(column) for column in schema.columns if column.required}
    return Table("made-up data", columns, range(1, len(users) + 1))
