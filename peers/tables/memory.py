"""Rows that an application holds as plain Python values."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from veilmesh.peers.tables import limits
from veilmesh.peers.tables.source import RawTable
from veilmesh.peers.tables.typed import as_cells
from veilmesh.protocols.core.errors import InputError

_FORMS = "a list of ids, of tuples or of dicts, a dict of columns, a DataFrame or a path"


@dataclass(frozen=True, repr=False)
class Cells:
    names: Sequence[str | int]  # positions from 1, if the columns have no names
    columns: Sequence[Sequence[object]]

    def raw(self) -> RawTable | None:
        rows = len(self.columns[0]) if self.columns else 0
        limits.check_shape(rows, len(self.names))
        if not rows:
            return None
        return RawTable(
            names=self.names,
            lines=range(1, rows + 1),
            cells=lambda at, column: as_cells(self.columns[at], column),
        )


def snapshot(rows: Any) -> object:
    """What a `Source` can hold. Later changes to `rows` do not reach it, unless it is a path."""
    if isinstance(rows, str | os.PathLike):
        return Path(rows)
    if hasattr(rows, "iloc") and hasattr(rows, "columns"):
        return rows.copy()
    if hasattr(rows, "iloc"):
        raise InputError("rows cannot be a Series; give its .tolist(), or .reset_index()")
    if isinstance(rows, Mapping):
        return _of_mapping(rows)
    if not _is_several(rows):
        raise InputError(f"rows must be {_FORMS}, not {type(rows).__name__}")
    listed = list(rows)
    if all(isinstance(row, Mapping) for row in listed):
        keys = list(dict.fromkeys(key for row in listed for key in row))
        return Cells([*map(str, keys)], [[row.get(key) for row in listed] for key in keys])
    if not any(map(_is_several, listed)):
        return Cells([1], [listed])
    if not all(_is_several(row) and not isinstance(row, Mapping) for row in listed):
        raise InputError(f"rows must all be of one kind: {_FORMS}")
    columns = _transposed(listed, "rows")
    fields = getattr(listed[0], "_fields", None)  # of a named tuple
    return Cells(fields or range(1, len(columns) + 1), columns)


def _of_mapping(given: Mapping[Any, Any]) -> Cells:
    if all(map(_is_several, given.values())):
        columns = [list(values) for values in given.values()]
        _transposed(columns, "columns")
        return Cells([*map(str, given)], columns)
    if "item" in given or any(map(_is_several, given.values())):
        raise InputError("a dict must hold a list for each column, or a rating for each item")
    return Cells(["item", "rating"], [list(given), list(given.values())])


def _transposed(lines: Sequence[Iterable[object]], what: str) -> list[tuple[object, ...]]:
    try:
        return list(zip(*lines, strict=True))
    except ValueError:
        raise InputError(f"the {what} must all have the same length") from None


def _is_several(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)
