"""What every format is turned into, so that all of them meet the same checks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from veilmesh.protocols.core.tables import Column


@dataclass(frozen=True, kw_only=True)
class Sheet:
    names: Sequence[str | int]  # each column's header, or without one its position from 1
    positions: Mapping[str, int]  # where the schema's columns are, from 0
    cells: Callable[[int, Column], list[str]]  # one column as text; a missing value is empty
    lines: Sequence[int]
    header_line: int | None = None
    unit: Literal["line", "row"] = "row"
    separator: str = ","
    dropped: Mapping[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()  # each goes after the table's name
    nodes: Sequence[str] = ()
    undirected: bool = False


def numbered(width: int) -> list[str | int]:
    return list(range(1, width + 1))
