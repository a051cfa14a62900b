"""`read_table`: from a file, a DataFrame or a graph to typed columns, and a summary of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from veilmesh.peers.tables import limits
from veilmesh.peers.tables.cells import check_ids, parse_numbers, parse_times
from veilmesh.peers.tables.headers import ColumnSpec
from veilmesh.peers.tables.opening import open_table
from veilmesh.peers.tables.source import ParseError, RawTable, Readable, Source, show
from veilmesh.protocols.core.errors import InputError, listed
from veilmesh.protocols.core.schemas import FRIENDS
from veilmesh.protocols.core.tables import Column, Schema, Table


def read_table(source: Readable, schema: Schema, *, allow_empty: bool = False) -> Table:
    """Read a table, or raise `InputError` with its name, the line and the cause."""
    if not isinstance(source, Source):
        source = Source(Path(source), str(source))
    spec = ColumnSpec(schema, source.choices)
    raw = None
    try:
        raw = open_table(source.content, spec)
        if raw is None:
            table = Table(source.name, {column.name: [] for column in spec.required}, [])
        else:
            table = _table(source.name, raw, spec)
        if not table and not allow_empty:
            raise ParseError(None, f"has no rows; a table of {schema.name} was expected")
    except ParseError as problem:
        unit = raw.unit if raw else "line"
        place = f"{source}, {unit} {problem.line}" if problem.line else source.name
        raise InputError(f"{place}: {problem.cause}") from None
    if source.on_read:
        source.on_read(table, schema)
    return table.both_ways() if table.undirected and schema == FRIENDS else table


def _table(name: str, raw: RawTable, spec: ColumnSpec) -> Table:
    schema, lines = spec.schema, raw.lines
    placed = {c: raw.positions[c.name] for c in schema.columns if c.name in raw.positions}
    if schema.attributes:
        placed |= _attributes(raw, spec)
    notes = list(raw.notes)
    columns = {}
    size = 0
    for column, at in placed.items():
        if raw.parsed:
            columns[column.name] = raw.parsed(at, column)
            continue
        try:
            cells = raw.cells(at, column)
            # A city groups rows, as an id does.
            is_id = column.kind == "id" or (column.name == "city" and not schema.attributes)
            if is_id and not raw.nodes:  # a graph declares its nodes, so none is an accident
                doubts = check_ids(cells, lines, column.name)
                notes += [f", {raw.unit} {line}: {doubt}" for line, doubt in doubts]
            columns[column.name] = _convert(cells, lines, column, raw.separator)
        except ParseError as problem:
            cause = problem.cause
            if column.kind == "time" and not column.required and not column.advisory:
                flag = f"--columns {spec.choices.prefix}{column.name}="
                cause += f", take another column with {flag}NAME, or none with {flag}"
            if not column.advisory:
                raise ParseError(problem.line, cause) from None
            place = f"{raw.unit} {problem.line}: " if problem.line else ""
            notes.append(f": {column.name} is not needed and was left out ({place}{cause})")
        else:
            size += sum(map(len, cells))
            limits.check_bytes(size, "the table, as text,")
    used = {at: column.name for column, at in placed.items() if column.name in columns}
    table = Table(
        name,
        columns,
        lines,
        dropped=dict(raw.dropped),
        notes=tuple(f"{name}{note}." for note in notes),
        unit=raw.unit,
        taken={own: raw.names[at] or at + 1 for at, own in used.items()},
        unused=[header for at, header in enumerate(raw.names) if header and at not in used],
        nodes=raw.nodes,
        undirected=raw.undirected,
    )
    return _one_row_a_key(table, schema) if schema.key else table


def _attributes(raw: RawTable, spec: ColumnSpec) -> dict[Column, int]:
    """Every other column that has a name."""
    taken = set(raw.positions.values())
    found: dict[Column, int] = {}
    for at, header in enumerate(raw.names):
        name = header if isinstance(header, str) else f"column {header}"
        if at in taken or name in ("", "Unnamed: 0") or spec.choices.given.get(name) == "":
            continue
        column = Column(name, "text", required=False)
        if column in found or name in raw.positions:
            raise ParseError(raw.header_line, f"two columns are called {show(name)}; rename one")
        found[column] = at
    return found


def _convert(
    cells: list[str], lines: Sequence[int], column: Column, separator: str
) -> Sequence[Any]:
    if column.required and "" in cells:
        raise ParseError(lines[cells.index("")], f"the {column.name} is blank")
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
                    raise ParseError(
                        table.lines[last[key]],
                        f"{subject} {', '.join(map(show, key))} is also on {table.unit} "
                        f"{table.lines[row]}, with another {name}",
                    )
    dropped = Counter(table.dropped) + Counter({f"repeated {subject}": len(keys) - len(last)})
    return replace(table.take(sorted(last.values())), dropped=dict(dropped))


_MOST_LISTED = 8


def count_ids(table: Table) -> dict[str, int]:
    """Users and items; for a graph, nodes and arcs or friendships."""
    columns = table.columns
    if "source" in columns and "target" in columns:
        nodes = len({*columns["source"], *columns["target"], *table.nodes})
        return {"nodes": nodes, "friendships" if table.undirected else "arcs": len(table)}
    if "friend" in columns and "user" in columns:
        return {"users": len({*columns["user"], *columns["friend"]})}
    counted = ("node", "label") if "node" in columns else ("user", "item")
    return {f"{name}s": len(set(columns[name])) for name in counted if name in columns}


def describe(table: Table) -> list[str]:
    counts = count_ids(table)
    figures = counts if {"arcs", "friendships"} & counts.keys() else {"rows": len(table)} | counts
    amounts = [f"{n:,} {plural[:-1] if n == 1 else plural}" for plural, n in figures.items()]
    taken = [name if at == name else f"{name} = {_named(at)}" for name, at in table.taken.items()]
    dropped = [f"{reason} ({rows:,})" for reason, rows in table.dropped.items() if rows]
    details = {
        "columns": listed(taken, _MOST_LISTED),
        "not used": listed([_named(at) for at in table.unused], _MOST_LISTED),
        "dropped": ", ".join(dropped),
    }
    lines = [f"  {what}: {text}" for what, text in details.items() if text]
    return [f"{table.source}: {', '.join(amounts)}", *lines]


def _named(column: str | int) -> str:
    return show(column) if isinstance(column, str) else f"column {column}"
