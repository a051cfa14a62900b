"""What was understood of a table, in figures and in words."""

from collections.abc import Sequence
from datetime import UTC, datetime

from veilmesh.peers.tables.source import counted, show
from veilmesh.protocols.core.errors import listed
from veilmesh.protocols.core.tables import Schema, Table

_MOST_LISTED = 8
_WIDEST_CELL = 30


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
    amounts = [counted(n, plural[:-1]) for plural, n in figures.items()]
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


def remarks(notes: Sequence[str], warnings: Sequence[str]) -> list[str]:
    """Each once, with the warnings last, where the eye is when a run starts."""
    plain = [note for note in dict.fromkeys(notes) if note not in warnings]
    return [*plain, *(f"Warning: {warning}" for warning in dict.fromkeys(warnings))]


def first_rows(table: Table, schema: Schema, count: int) -> list[str]:
    """Aligned lines of the values as they were understood, each after its place in the file."""
    times = {column.name for column in schema.columns if column.kind == "time"}
    columns = [[table.unit, *map(str, table.lines[:count])]]
    for name, values in list(table.columns.items())[:_MOST_LISTED]:
        columns.append(
            [name[:_WIDEST_CELL], *(_shown(value, name in times) for value in values[:count])]
        )
    padded = [[cell.ljust(max(map(len, cells))) for cell in cells] for cells in columns]
    return ["    " + "  ".join(row).rstrip() for row in zip(*padded, strict=True)]


def _shown(value: str | float | None, is_time: bool) -> str:
    if value is None or isinstance(value, str):
        text = value or ""
        return text if len(text) <= _WIDEST_CELL else text[: _WIDEST_CELL - 3] + "..."
    # Smaller numbers only give an order, and larger ones are past the calendar's end.
    if is_time and 1e8 < value < 1e11:
        return f"{datetime.fromtimestamp(value, UTC):%Y-%m-%d %H:%M:%S} UTC"
    return f"{value:.10g}"
