"""One run's tables: where each comes from, its share of `--columns`, and what it held."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from veilmesh.peers.tables import Source, count_ids, describe, first_rows, read_table, remarks
from veilmesh.peers.tables.source import ReadOptions
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.tables import Schema, Table
from veilmesh.sim.options.columns import parse_columns, parse_layouts, split_columns
from veilmesh.sim.options.fields import Options, RunOptions
from veilmesh.sim.results.summary import Data
from veilmesh.sim.tasks import SideInputs
from veilmesh.sim.tasks.base import HELD_OUT

DATA = "data"
TABLE_OPTIONS = frozenset(
    field.name
    for field in msgspec.structs.fields(RunOptions)
    if field.name == "topology"
    or (
        field.name in SideInputs.__dataclass_fields__
        and Path in getattr(field.type.__origin__, "__args__", ())
    )
)


def split_in_memory(given: Mapping[str, object]) -> tuple[dict[str, object], dict[str, object]]:
    """Options in which a name stands for each table that is not a file, and those tables."""
    in_memory = {
        name: value
        for name, value in given.items()
        if name in TABLE_OPTIONS and not isinstance(value, str | os.PathLike | None)
    }
    return {**given, **{name: f"<{name}>" for name in in_memory}}, in_memory


class Inputs:
    def __init__(
        self,
        options: Options,
        in_memory: Mapping[str, object] | None = None,
        *,
        to_deal: bool = False,
    ) -> None:
        """`in_memory` holds the tables that are not files, in place of those options' paths.

        Data that is read `to_deal` keeps the columns that only other protocols use.
        """
        self._to_deal = to_deal
        self._layouts = parse_layouts(options.layout)
        self._options = options
        self._in_memory = in_memory or {}
        self._chosen = parse_columns(options.columns)
        self._read: dict[str, tuple[Table, Schema]] = {}

    def read_data(self, given: object, schema: Schema) -> Table:
        """Comes first, since side tables follow its columns."""
        return read_table(self._source(DATA, given), schema)

    def get(self, option: str) -> Source | None:
        given = self._in_memory.get(option, getattr(self._options, option))
        return None if given is None else self._source(option, given)

    def _source(self, option: str, given: object) -> Source:
        if isinstance(given, str | os.PathLike):
            given = Path(os.path.expanduser(os.fsdecode(given)))
            name = os.fsencode(given).decode(errors="backslashreplace")
        else:
            kind = "DataFrame" if hasattr(given, "iloc") and hasattr(given, "columns") else "table"
            kind = "graph" if hasattr(given, "is_directed") else kind
            name = f"the {kind}" if option == DATA else f"the {option} {kind}"
        return Source(given, name, self._read_options(option), partial(self._record, option))

    def _read_options(self, option: str) -> ReadOptions:
        general, own = split_columns(self._chosen, option)
        shared = ReadOptions(
            layout=self._layouts.get(option, self._layouts.get("")),
            skip_bad_rows=self._options.skip_bad_rows,
            date_order=self._options.date_order,
        )
        if option == DATA:
            return replace(
                shared,
                given=general | own,
                holds_everyone=True,
                has_catalogue=self._options.items is not None,
                keeps_ignored=self._to_deal,
            )
        hints: dict[str, str | int] = {}
        if DATA in self._read:
            data, schema = self._read[DATA]
            for name in [column.name for column in schema.columns if column.name in general]:
                del general[name]
                # Only a test file is laid out like the data, so only it inherits positions.
                if isinstance(column := data.taken.get(name, ""), str) or option == "test":
                    hints[name] = column
        return replace(
            shared,
            given=general | own,
            hints=hints,
            prefix=f"{option}.",
            layout_is_hint=option not in self._layouts,
        )

    def _record(self, option: str, table: Table, schema: Schema) -> None:
        self._read[option] = table, schema

    def check_columns_used(self) -> None:
        """Once every table has been read: a slip of the pen must not pass for a choice."""
        known = {
            option: [column.name for column in schema.columns]
            + [str(name) for name in table.unused if schema.attributes]
            for option, (table, schema) in self._read.items()
        }
        for key in self._chosen:
            option, _, name = key.rpartition(".")
            if not any(name in names and option in ("", own) for own, names in known.items()):
                tables = "; ".join(f"{own} has {', '.join(names)}" for own, names in known.items())
                raise InputError(
                    f"--columns: {key!r} is no column of a table that is read here"
                    + (f" ({tables})" if tables else "; each peer takes its own --columns")
                )
        for option in self._layouts:
            if not (option in known if option else known):
                cause = f"no table {option!r} is read here" if option else "each peer takes its own"
                raise InputError(f"--layout: {cause}")

    def _tables(self, kept: Table | None) -> dict[str, Table]:
        tables = {option: table for option, (table, _) in self._read.items()}
        if kept is not None:
            tables[DATA] = replace(kept, taken=tables[DATA].taken, unused=tables[DATA].unused)
        return tables

    def warnings(self, kept: Table | None) -> list[str]:
        found = (text for table in self._tables(kept).values() for text in table.warnings)
        return list(dict.fromkeys(found))

    def notes(
        self, kept: Table | None, of_task: Sequence[str] = (), others: Sequence[str] = ()
    ) -> list[str]:
        """A task's notes wait for the summary unless they are about a table."""
        notes: list[str] = []
        for table in self._tables(kept).values():
            notes += [*table.notes, *(note for note in of_task if table.source in note)]
        return list(dict.fromkeys([*notes, *others]))

    def understood(
        self,
        kept: Table | None,
        of_task: Sequence[str] = (),
        others: Sequence[str] = (),
        rows: int = 0,
    ) -> list[str]:
        """Lines to print, with the first `rows` of each table.

        `kept` is the data as terminals get it, and the other arguments are notes.
        """
        lines: list[str] = []
        for option, table in self._tables(kept).items():
            lines += describe(table)
            lines += first_rows(table, self._read[option][1], rows) if rows else []
        return [*lines, *remarks(self.notes(kept, of_task, others), self.warnings(kept))]

    def figures(self, kept: Table) -> Data:
        found = {option: figures_of(table) for option, table in self._tables(kept).items()}
        return msgspec.structs.replace(found.pop(DATA), side=found)


def follow_undirected(data: Table, settings: Any) -> tuple[Table, Any]:
    """A graph that says it is undirected is run as friendships, whatever the settings said."""
    if getattr(settings, "undirected", True):
        unheeded = [text for text in data.warnings if "with --undirected" not in text]
        return replace(data, warnings=unheeded), settings
    if not data.undirected:
        return data, settings
    note = (
        f"{data.source} is undirected, so each edge is a friendship, as with --undirected: epsilon "
        "covers the reports of both its ends."
    )
    return replace(data, notes=(*data.notes, note)), msgspec.structs.replace(
        settings, undirected=True
    )


def figures_of(table: Table) -> Data:
    return Data(
        source=table.source,
        rows=len(table),
        dropped=dict(table.dropped),
        columns=dict(table.taken),
        unused=list(table.unused),
        counts=count_ids(table),
        held_out=table.dropped.get(HELD_OUT, 0),
    )
