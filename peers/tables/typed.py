"""DataFrames, JSON lines, and what Parquet shares with them: values become a clean file's text."""

import datetime
import decimal
import io
import json
import numbers
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from veilmesh.peers.tables import headers, limits
from veilmesh.peers.tables.headers import ColumnSpec
from veilmesh.peers.tables.rows import COMMENT_MARKS
from veilmesh.peers.tables.source import ParseError, RawTable
from veilmesh.protocols.core.tables import Column

Cells = Callable[[int, Column], list[str]]

EXACT_BELOW = {16: 2**11, 32: 2**24, 64: 2**53}  # whole numbers in a float of so many bits


@dataclass(frozen=True)
class UnnamedIndex:
    """Text in pandas' index is there on purpose. Numbers may only count the rows."""

    cells: Callable[[Column], list[str]]
    is_text: bool


def read_typed(
    names: Sequence[str],
    rows: int,
    cells: Cells,
    spec: ColumnSpec,
    index: UnnamedIndex | None,
    named_levels: int,
) -> RawTable:
    """The first `named_levels` columns are pandas' index."""
    limits.check_shape(rows, len(names))
    first = spec.required[0]
    if named_levels == 1 and spec.options.layout == "matrix" and not spec.is_header(names):
        names = ["", *names[1:]]  # the corner of a matrix
    if index is None or not names:
        return _raw_table(names, rows, cells)

    def with_index(at: int, column: Column) -> list[str]:
        return cells(at - 1, column) if at else index.cells(column)

    if spec.options.layout == "matrix" and not spec.count_named(names):
        return _raw_table(["", *names], rows, with_index)
    if not _lacks(first, names, spec):
        return _raw_table(names, rows, cells)
    if index.is_text:
        raw = _raw_table([first.name, *names], rows, with_index)
        return replace(raw, notes=[f": took the index as {first.name}"])
    if spec.schema.attributes or len(names) < len(spec.required):
        advice = spec.advice([first])
        if len(names) == 1 and set(names[0]) & set(",;|\t "):
            advice = "load the file again with the right separator"
        raise ParseError(
            None,
            f"no column is called {first.name}; if the index holds it, name that with "
            f".rename_axis({first.name!r}), and otherwise {advice}",
        )
    return _raw_table(names, rows, cells)


def _lacks(column: Column, names: Sequence[str], spec: ColumnSpec) -> bool:
    """Whether no column is named as this one, and the order of columns does not settle it."""
    alone = replace(spec, schema=replace(spec.schema, columns=(column,)))
    if column.name in spec.given or alone.count_named(names):
        return False
    others = len(spec.required) - 1
    return len(names) <= others or spec.count_named(names) == others


def _raw_table(names: Sequence[str], rows: int, cells: Cells) -> RawTable:
    unnamed = headers.is_numbering(names) and len(names) > 1
    return RawTable(
        names=range(1, len(names) + 1) if unnamed else names, cells=cells, lines=range(1, rows + 1)
    )


def read_json_lines(text: str) -> RawTable:
    """A record on each line. Its keys are the header, and a key that it lacks is a blank."""
    limits.check_shape(text.count("\n"), 1)
    records, lines, bad = [], [], {}
    keys: dict[str, str] = {}  # each once, since a record's own copies would outweigh its values
    for number, line in enumerate(io.StringIO(text, newline=""), 1):
        try:
            record = (
                json.loads(line) if line.strip() and not line.startswith(COMMENT_MARKS) else None
            )
        except (ValueError, RecursionError):
            record = line
        if isinstance(record, dict):
            records.append({keys.setdefault(key, key): value for key, value in record.items()})
            lines.append(number)
        elif record is not None:
            bad[number] = "is not one whole JSON record"
    names = [key.encode(errors="replace").decode() for key in keys]
    limits.check_shape(len(records), len(names))

    def cells(at: int, column: Column) -> list[str]:
        key = list(keys)[at]
        try:
            return as_cells((record.get(key) for record in records), column)
        except ParseError as problem:
            raise ParseError(problem.line and lines[problem.line - 1], problem.cause) from None

    return RawTable(names=names, cells=cells, lines=lines, bad_rows=bad, unit="line")


def as_cells(values: Iterable[object], column: Column, float_bits: int = 64) -> list[str]:
    exact_below = EXACT_BELOW[float_bits] if column.kind == "id" else None
    cells: list[str] = []
    size = 0
    for value in values:
        try:
            if isinstance(value, list | set) and column.kind == "text":
                value = "|".join(_spell(part, EXACT_BELOW[64]) for part in _flattened(value))
            cell = value if type(value) is str else _spell(value, exact_below)
            if not cell.isascii():
                cell.encode()
        except UnicodeEncodeError:
            raise ParseError(len(cells) + 1, f"the {column.name} is not valid text") from None
        except ValueError as error:
            raise ParseError(len(cells) + 1, f"the {column.name} {error}") from None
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
    advice = ", or --layout lists" * (isinstance(value, list | set) and bool(exact_below))
    raise ValueError(f"is of type {type(value).__name__}; give text or a number{advice}")


def _flattened(values: Iterable[object]) -> list[object]:
    """Amazon's categories are lists of lists."""
    return [part for value in values for part in (value if isinstance(value, list) else [value])]


def _native(value: object) -> object:
    """A NumPy scalar as Python's own."""
    kind = getattr(getattr(value, "dtype", None), "kind", "O")
    is_scalar = kind in "biufU" and getattr(value, "shape", None) == ()
    return value.item() if is_scalar else value  # type: ignore[attr-defined]


def read_frame(frame: Any, spec: ColumnSpec) -> RawTable:
    """Named levels of the index are columns too, and come first, as after `reset_index()`."""
    limits.check_shape(*frame.shape)
    if frame.columns.nlevels > 1:
        raise ParseError(None, "its columns have several levels of names; give each one name")
    labels = list(frame.columns)
    levels = [
        (at, str(name))
        for at, name in enumerate(frame.index.names)
        if name is not None and name not in labels
    ]
    names = [name for _, name in levels] + [str(label) for label in labels]
    for name, given in spec.given.items():
        number = int(given) if given.isdecimal() and len(given) < 10 else None
        if number in labels and labels.index(number) + len(levels) + 1 != number:
            cause = f"{given} may be a label or a position from 1; give the columns names"
            raise ParseError(None, f"--columns {spec.options.prefix}{name}={given}: {cause}")

    def cells(at: int, column: Column) -> list[str]:
        if at < len(levels):
            return series_cells(frame.index.get_level_values(levels[at][0]).to_series(), column)
        return series_cells(frame.iloc[:, at - len(levels)], column)

    index = None
    if frame.index.names == [None]:
        is_text = frame.index.inferred_type in ("string", "categorical")
        index = UnnamedIndex(partial(series_cells, frame.index.to_series()), is_text)
    return read_typed(names, len(frame), cells, spec, index, len(levels))


def series_cells(series: Any, column: Column) -> list[str]:
    kind = series.dtype
    if kind.name == "category":
        kind = kind.categories.dtype
    bits = min(8 * kind.itemsize, 64) if kind.kind == "f" and hasattr(kind, "itemsize") else 64
    missing = series.isna().tolist()
    values = series.astype(object).tolist()
    if bits < 64:  # 4.1 in single precision is 4.1, not 4.099999904632568
        values = series.to_numpy(f"float{bits}", na_value=float("nan")).astype(str).tolist()
        values = list(map(float, values))
    return as_cells(
        (None if gap else v for v, gap in zip(values, missing, strict=True)), column, bits
    )
