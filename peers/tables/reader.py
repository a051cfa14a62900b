"""`read_table`: from a file, a DataFrame or a graph to typed columns."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from veilmesh.peers.tables import headers, layouts, limits, plausibility
from veilmesh.peers.tables.cells import Causes, is_number, lost_ids, parse_numbers, parse_times
from veilmesh.peers.tables.headers import ColumnSpec
from veilmesh.peers.tables.opening import load, open_table
from veilmesh.peers.tables.source import (
    ParseError,
    RawTable,
    Readable,
    ReadOptions,
    Source,
    counted,
    show,
)
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.schemas import FRIENDS
from veilmesh.protocols.core.tables import Column, Schema, Table

_BAD_ROW = "row that cannot be read"


def read_table(source: Readable, schema: Schema, *, allow_empty: bool = False) -> Table:
    """Read a table, or raise `InputError` with its name, the line and the cause."""
    if not isinstance(source, Source):
        source = Source(Path(source), str(source))
    with named_errors(source.name):
        content = load(source.content)
    read = partial(_read, source, content, allow_empty=allow_empty)
    try:
        table = read(schema)
    except InputError as error:
        table = _without_catalogued(read, schema, source.options, error)
    if source.on_read:
        source.on_read(table, schema)
    return table.both_ways() if table.undirected and schema == FRIENDS else table


@contextmanager
def named_errors(name: str, unit: str = "line", advice: Sequence[str] = ()) -> Iterator[None]:
    try:
        yield
    except ParseError as problem:
        place = f"{name}, {unit} {problem.line}" if problem.line else name
        sentences = [problem.cause, *(text[0].upper() + text[1:] for text in advice)]
        raise InputError(f"{place}: {'. '.join(sentences)}") from None


def _without_catalogued(
    read: Callable[[Schema], Table], schema: Schema, options: ReadOptions, error: InputError
) -> Table:
    """A table that failed with `error`, read without the columns that a catalogue supplies."""
    supplied = [column.name for column in schema.columns if column.in_catalogue]
    if not supplied:
        raise error
    try:
        table = read(
            replace(schema, columns=tuple(c for c in schema.columns if not c.in_catalogue))
        )
    except InputError as other:
        raise (other if options.has_catalogue else error) from None
    if options.has_catalogue:
        return table
    if len(table.unused) >= len(supplied):
        raise error
    raise InputError(
        f"{table.source}: has no {' and '.join(supplied)}; add those columns, or give --items with "
        f"a table of item,{','.join(supplied)}"
    )


def _read(source: Source, content: object, schema: Schema, *, allow_empty: bool) -> Table:
    spec = ColumnSpec(schema, source.options)
    with named_errors(source.name):
        raw = open_table(content, spec)
    table = Table(source.name, {column.name: [] for column in spec.required}, [])
    if raw:
        with named_errors(source.name, raw.unit):
            raw = layouts.reshaped(raw, spec)
            suspicions = plausibility.of_shape(raw, spec)
        with named_errors(source.name, raw.unit, suspicions):
            table = _table(source.name, raw, spec, suspicions)
    if not table and not allow_empty:
        raise InputError(f"{source}: has no rows; a table of {schema.name} was expected")
    return table


def _table(name: str, raw: RawTable, spec: ColumnSpec, suspicions: Sequence[str]) -> Table:
    positions, guess = _place(raw, spec)
    placed = {
        column: positions[column.name]
        for column in spec.schema.columns
        if column.name in positions and not spec.ignores(column)
    }
    if spec.schema.attributes and not spec.schema.ignores_attributes:
        placed |= _attributes(raw, positions, spec)
    notes = list(raw.notes)
    columns, bad = _parse(raw, placed, spec, notes)
    used = {at: column.name for column, at in placed.items() if column.name in columns}
    table = Table(
        name,
        columns,
        raw.lines,
        dropped=dict(raw.dropped),
        unit=raw.unit,
        taken={own: raw.names[at] or at + 1 for at, own in used.items()},
        unused=[header for at, header in enumerate(raw.names) if header and at not in used],
        nodes=raw.nodes,
        undirected=raw.undirected or plausibility.edge_types(raw, spec) == {"undirected"},
    )
    warnings = [*raw.warnings, *(f": {text}" for text in [guess, *suspicions] if text)]
    if spec.schema.key and spec.schema.on_conflict == "refuse":
        bad |= _conflicts(table, spec.schema.key, bad)
    if count := len(bad) + len(raw.bad_rows):
        line, cause = min(
            [*raw.bad_rows.items(), *((raw.lines[row], why) for row, why in bad.items())]
        )
        table = table.take([row for row in range(len(table)) if row not in bad])
        if not (spec.options.skip_bad_rows and table):
            raise ParseError(
                line, cause + ("" if suspicions else _way_out(count, len(table), raw, spec))
            )
        table = replace(table, dropped={**table.dropped, _BAD_ROW: count})
        skipped = f": skipped {counted(count, 'row')}, the first on {raw.unit} {line}: {cause}"
        (warnings if 10 * count > len(table) + count else notes).append(skipped)
    if not raw.parsed:
        warnings += plausibility.of_ids(table, spec)
        warnings += plausibility.of_columns(table, raw, positions, spec)
    told = [f"{name}{text}." for text in (*notes, *warnings)]
    table = replace(table, notes=tuple(told), warnings=tuple(told[len(notes) :]))
    return _last_of_each(table, spec.schema.key) if spec.schema.key else table


def _place(raw: RawTable, spec: ColumnSpec) -> tuple[Mapping[str, int], str]:
    """Where the schema's columns are, and what had to be guessed about a header."""
    if raw.positions is not None:
        return raw.positions, ""
    if not raw.has_header:
        return headers.by_position(
            raw.sample, len(raw.names), raw.fillers, raw.header_line, spec
        ), ""
    names = list(map(str, raw.names))
    positions, guess = headers.by_header(names, raw.header_line, spec)
    if guess and raw.unit == "row" and any(is_number(names[at]) for at in positions.values()):
        raise ParseError(
            None,
            f"the names of the columns look like a row ({', '.join(map(show, names[:4]))}); load "
            f"the file with header=None, or {spec.advice(value='POSITION')}",
        )
    return positions, guess


def _way_out(bad: int, good: int, raw: RawTable, spec: ColumnSpec) -> str:
    advice = ""
    if bad > good and not raw.has_header and not all(spec.is_placed(c.name) for c in spec.required):
        advice = (
            f". There is no header, so the columns were taken as {spec.header}; if they are not, "
            f"{spec.advice(value='POSITION')}"
        )
    if good:
        advice += (
            f". With --skip-bad-rows, {counted(bad, 'row')} of {bad + good:,} would be dropped and "
            "counted"
        )
    return advice


def _parse(
    raw: RawTable, placed: Mapping[Column, int], spec: ColumnSpec, notes: list[str]
) -> tuple[dict[str, Sequence[Any]], dict[int, str]]:
    """The columns, and the rows that cannot be read, with the first cause of each."""
    if raw.parsed:
        return {column.name: raw.parsed(at, column) for column, at in placed.items()}, {}
    columns: dict[str, Sequence[Any]] = {}
    bad: dict[int, str] = {}
    size = 0
    for column, at in placed.items():
        flag = f"--columns {spec.options.prefix}{column.name}="
        advice = ""
        if not column.required:
            advice = f". {flag}NAME takes another column, and {flag} leaves it out"
            advice = advice if column in spec.columns else f". {flag} leaves the column out"
        try:
            cells = raw.cells(at, column)
            values, causes = _convert(cells, raw, column, spec)
            worded = {
                cell: f"{column.name} {show(cell)} {why}{advice}" for cell, why in causes.items()
            }
            if column.required and "" in cells:
                worded[""] = f"the {column.name} is blank"
            if worded and column.ignored:
                raise ParseError(None, "")
        except ParseError as problem:
            if not column.ignored:
                raise ParseError(problem.line, problem.cause + advice) from None
            notes.append(f": {column.name} is not needed and cannot be read, so it was left out")
            continue
        if worded:
            bad = {row: worded[cell] for row, cell in enumerate(cells) if cell in worded} | bad
        columns[column.name] = values
        size += sum(map(len, cells))
        limits.check_bytes(size, "the table, as text,")
    return columns, bad


def _convert(
    cells: list[str], raw: RawTable, column: Column, spec: ColumnSpec
) -> tuple[Sequence[Any], Causes]:
    if column.kind == "number":
        return parse_numbers(cells, raw.lines, column, raw.separator)
    if column.kind == "time":
        return parse_times(cells, raw.lines, column.name, spec.options.date_order)
    shared: dict[str, str | None] = {"": None}  # equal ids become one object
    values = list(map(shared.setdefault, cells, cells))
    # A graph declares its nodes, so none is an accident.
    return values, lost_ids(shared) if spec.holds_ids(column) and not raw.nodes else {}


def _attributes(raw: RawTable, positions: Mapping[str, int], spec: ColumnSpec) -> dict[Column, int]:
    """Every other column that has a name."""
    taken = set(positions.values())
    found: dict[Column, int] = {}
    for at, header in enumerate(raw.names):
        name = header if isinstance(header, str) else f"column {header}"
        if at in taken or name in ("", "Unnamed: 0") or spec.options.given.get(name) == "":
            continue
        column = Column(name, "text", required=False)
        if column in found or name in positions:
            raise ParseError(raw.header_line, f"two columns are called {show(name)}; rename one")
        found[column] = at
    return found


def _conflicts(table: Table, key: Sequence[str], bad: Container[int]) -> dict[int, str]:
    """Rows that contradict an earlier one with the same key."""
    firsts: dict[tuple[str, ...], int] = {}
    found = {}
    for row, own in enumerate(zip(*(table.columns[name] for name in key), strict=True)):
        if row not in bad and (first := firsts.setdefault(own, row)) != row:
            for name in [n for n, values in table.columns.items() if values[row] != values[first]][
                :1
            ]:
                found[row] = (
                    f"{' and '.join(key)} {', '.join(map(show, own))} is also on {table.unit} "
                    f"{table.lines[first]}, with another {name}"
                )
    return found


def _last_of_each(table: Table, key: Sequence[str]) -> Table:
    keys = zip(*(table.columns[name] for name in key), strict=True)
    last = {own: row for row, own in enumerate(keys)}
    if not (repeats := len(table) - len(last)):
        return table
    dropped = {**table.dropped, f"repeated {' and '.join(key)}": repeats}
    return replace(table.take(sorted(last.values())), dropped=dropped)
