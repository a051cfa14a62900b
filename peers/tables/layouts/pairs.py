"""What lists and matrices both become: a table with a row for each pair of ids."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from veilmesh.peers.tables import limits
from veilmesh.peers.tables.headers import ColumnSpec
from veilmesh.peers.tables.source import ParseError, RawTable

Line = tuple[int, list[str]]  # its number, and its cells


def is_symmetric(arcs: Sequence[tuple[int, str, str]]) -> bool:
    return {(tail, head) for _, tail, head in arcs} == {(head, tail) for _, tail, head in arcs}


def of_friendships(
    arcs: Sequence[tuple[int, str, str]], nodes: Sequence[str], spec: ColumnSpec, *notes: str
) -> RawTable:
    order = {node: at for at, node in enumerate(nodes)}
    raw = of_pairs((arc for arc in arcs if order[arc[1]] <= order[arc[2]]), spec)
    return replace(raw, nodes=nodes, undirected=True, notes=notes)


def of_pairs(
    entries: Iterable[tuple[int, *tuple[str, ...]]], spec: ColumnSpec, *more: str
) -> RawTable:
    names = [column.name for column in spec.required[:2]] + list(more)
    if lacking := [column.name for column in spec.required if column.name not in names]:
        cause = f"the layout {spec.options.layout} has no {' or '.join(lacking)}"
        raise ParseError(None, f"{cause}; give a table of {spec.header}")
    flat: list[Any] = [cell for entry in islice(entries, limits.MAX_ROWS + 1) for cell in entry]
    lines, *columns = (flat[at :: len(names) + 1] for at in range(len(names) + 1))
    limits.check_shape(len(lines), len(names))
    positions = {name: at for at, name in enumerate(names)}
    return RawTable(names=names, positions=positions, cells=lambda at, _: columns[at], lines=lines)
