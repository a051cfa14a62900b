"""What was understood of a table, in figures and in words."""

from veilmesh.peers.tables.problems import show
from veilmesh.protocols.core.errors import listed
from veilmesh.protocols.core.tables import Table

_MOST_LISTED = 8


def count(table: Table) -> dict[str, int]:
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
    counts = count(table)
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
