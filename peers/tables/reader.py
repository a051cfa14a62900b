"""`read_table`: from a file, a DataFrame or a graph to typed columns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from veilmesh.peers.tables import limits
from veilmesh.peers.tables.headers import Wanted
from veilmesh.peers.tables.ids import check_ids
from veilmesh.peers.tables.numbers import parse_numbers
from veilmesh.peers.tables.opening import open_sheet
from veilmesh.peers.tables.problems import Unreadable, show
from veilmesh.peers.tables.sheet import Sheet
from veilmesh.peers.tables.source import Readable, Source
from veilmesh.peers.tables.times import parse_times
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.schemas import FRIENDS
from veilmesh.protocols.core.tables import Column, Schema, Table


def read_table(source: Readable, schema: Schema, *, allow_empty: bool = False) -> Table:
    """Read a table, or raise `InputError` with its name, the line and the cause."""
    if not isinstance(source, Source):
        source = Source(Path(source), str(source))
    wanted = Wanted(schema, source.choices)
    sheet = None
    try:
        sheet = open_sheet(source.content, wanted)
        if sheet is None:
            table = Table(source.name, {column.name: [] for column in wanted.required}, [])
        else:
            table = _table(source.name, sheet, wanted)
        if not table and not allow_empty:
            raise Unreadable(None, f"has no rows; a table of {schema.name} was expected")
    except Unreadable as problem:
        unit = sheet.unit if sheet else "line"
        place = f"{source}, {unit} {problem.line}" if problem.line else source.name
        raise InputError(f"{place}: {problem.cause}") from None
    if source.on_read:
        source.on_read(table, schema)
    return table.both_ways() if table.undirected and schema == FRIENDS else table


def _table(name: str, sheet: Sheet, wanted: Wanted) -> Table:
    schema, lines = wanted.schema, sheet.lines
    placed = {c: sheet.positions[c.name] for c in schema.columns if c.name in sheet.positions}
    if schema.attributes:
        placed |= _attributes(sheet, wanted)
    notes = list(sheet.notes)
    columns = {}
    size = 0
    for column, at in placed.items():
        try:
            cells = sheet.cells(at, column)
            # A city groups rows, as an id does.
            is_id = column.kind == "id" or (column.name == "city" and not schema.attributes)
            if is_id and not sheet.nodes:  # a graph declares its nodes, so none is an accident
                doubts = check_ids(cells, lines, column.name)
                notes += [f", {sheet.unit} {line}: {doubt}" for line, doubt in doubts]
            columns[column.name] = _convert(cells, lines, column, sheet.separator)
        except Unreadable as problem:
            cause = problem.cause
            if column.kind == "time" and not column.required and not column.advisory:
                flag = f"--columns {wanted.choices.prefix}{column.name}="
                cause += f", take another column with {flag}NAME, or none with {flag}"
            if not column.advisory:
                raise Unreadable(problem.line, cause) from None
            place = f"{sheet.unit} {problem.line}: " if problem.line else ""
            notes.append(f": {column.name} is not needed and was left out ({place}{cause})")
        else:
            size += sum(map(len, cells))
            limits.check_bytes(size, "the table, as text,")
    used = {at: column.name for column, at in placed.items() if column.name in columns}
    table = Table(
        name,
        columns,
        lines,
        dropped=dict(sheet.dropped),
        notes=tuple(f"{name}{note}." for note in notes),
        unit=sheet.unit,
        taken={own: sheet.names[at] or at + 1 for at, own in used.items()},
        unused=[header for at, header in enumerate(sheet.names) if header and at not in used],
        nodes=sheet.nodes,
        undirected=sheet.undirected,
    )
    return _one_row_a_key(table, schema) if schema.key else table


def _attributes(sheet: Sheet, wanted: Wanted) -> dict[Column, int]:
    """Every other column that has a name."""
    taken = set(sheet.positions.values())
    found: dict[Column, int] = {}
    for at, header in enumerate(sheet.names):
        name = header if isinstance(header, str) else f"column {header}"
        if at in taken or name in ("", "Unnamed: 0") or wanted.choices.given.get(name) == "":
            continue
        column = Column(name, "text", required=False)
        if column in found or name in sheet.positions:
            raise Unreadable(sheet.header_line, f"two columns are called {show(name)}; rename one")
        found[column] = at
    return found


def _convert(
    cells: list[str], lines: Sequence[int], column: Column, separator: str
) -> Sequence[Any]:
    if column.required and "" in cells:
        raise Unreadable(lines[cells.index("")], f"the {column.name} is blank")
    if column.kind == "number":
        return parse_numbers(cells, lines, column, separator)
    if column.kind == "time":
        return parse_times(cells, lines, column.name)
    shared: dict[str, str | None] = {"": None}  # equal ids become one object
    return list(map(shared.setdefault, cells, cells))


def _one_row_a_key(table: Table, schema: Schema) -> Table:
    keys = list(zip(*(table.columns[name] for name in schema.key), strict=True))
    last = {key: row for row, key in enumerate(keys)}
    if len(last) == len(keys):
        return table
    subject = " and ".join(schema.key)
    if schema.on_conflict == "refuse":
        for row, key in enumerate(keys):
            for name, values in table.columns.items():
                if values[row] != values[last[key]]:
                    raise Unreadable(
                        table.lines[last[key]],
                        f"{subject} {', '.join(map(show, key))} is also on {table.unit} "
                        f"{table.lines[row]}, with another {name}",
                    )
    dropped = Counter(table.dropped) + Counter({f"repeated {subject}": len(keys) - len(last)})
    return replace(table.take(sorted(last.values())), dropped=dict(dropped))
