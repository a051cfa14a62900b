"""Typed values, from Parquet, a DataFrame or a graph, as the text that a clean file would hold."""

import datetime
import decimal
import numbers
import uuid
from collections.abc import Iterable

from veilmesh.peers.tables import limits
from veilmesh.peers.tables.problems import Unreadable
from veilmesh.protocols.core.tables import Column

EXACT_BELOW = {16: 2**11, 32: 2**24, 64: 2**53}  # whole numbers in a float of so many bits


def as_cells(values: Iterable[object], column: Column, float_bits: int = 64) -> list[str]:
    exact_below = EXACT_BELOW[float_bits] if column.kind == "id" else None
    cells: list[str] = []
    size = 0
    for value in values:
        try:
            cell = value if type(value) is str else _spell(value, exact_below)
            if not cell.isascii():
                cell.encode()
        except UnicodeEncodeError:
            raise Unreadable(len(cells) + 1, f"the {column.name} is not valid text") from None
        except ValueError as error:
            raise Unreadable(len(cells) + 1, f"the {column.name} {error}") from None
        size += len(cell)
        if len(cell) > limits.MAX_LINE_BYTES or size > limits.MAX_BYTES:
            limits.check_bytes(size, f"the {column.name} column")
            limits.check_bytes(len(cell), f"one {column.name}", limits.MAX_LINE_BYTES)
        cells.append(cell)
    return cells


def _spell(value: object, exact_below: int | None) -> str:
    if type(value) is int:
        return str(value)
    if value is None:
        return ""
    if isinstance(value, float):
        if not value.is_integer():
            return "" if value != value else repr(float(value))
        if exact_below and abs(value) >= exact_below:
            raise ValueError(
                f"{value:.0f} is a float too large to hold an id exactly; load the column as "
                "integers or text"
            )
        return str(int(value))  # one blank makes pandas turn a column of ids into floats
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, numbers.Integral | decimal.Decimal | uuid.UUID):
        return str(value)
    if isinstance(value, tuple) and not any(isinstance(part, list | dict) for part in value):
        return repr(tuple(map(_native, value)))
    if (native := _native(value)) is not value:
        return _spell(native, exact_below)
    raise ValueError(f"is of type {type(value).__name__}; give text or a number")


def _native(value: object) -> object:
    """A NumPy scalar as Python's own."""
    kind = getattr(getattr(value, "dtype", None), "kind", "O")
    is_scalar = kind in "biufU" and getattr(value, "shape", None) == ()
    return value.item() if is_scalar else value  # type: ignore[attr-defined]
