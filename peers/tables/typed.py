"""From named columns of typed values to a sheet: what Parquet and DataFrames share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from veilmesh.peers.tables import headers, limits
from veilmesh.peers.tables.headers import Wanted
from veilmesh.peers.tables.numbers import is_number
from veilmesh.peers.tables.problems import Unreadable, show
from veilmesh.peers.tables.sheet import Sheet, numbered
from veilmesh.protocols.core.tables import Column

Cells = Callable[[int, Column], list[str]]


@dataclass(frozen=True)
class UnnamedIndex:
    """Text in pandas' index is there on purpose. Numbers may only count the rows."""

    text: Callable[[Column], list[str]] | None


def typed_sheet(
    names: Sequence[str], rows: int, cells: Cells, wanted: Wanted, index: UnnamedIndex | None
) -> Sheet:
    limits.check_shape(rows, len(names))
    first = wanted.required[0]
    if index is None or not names or not _lacks(first, names, wanted):
        return _sheet(names, rows, cells, wanted)
    if text := index.text:

        def with_index(at: int, column: Column) -> list[str]:
            return cells(at - 1, column) if at else text(column)

        sheet = _sheet([first.name, *names], rows, with_index, wanted)
        return replace(sheet, notes=[f": took the index as {first.name}", *sheet.notes])
    if wanted.schema.attributes or len(names) < len(wanted.required):
        advice = wanted.advice([first])
        if len(names) == 1 and set(names[0]) & set(",;|\t "):
            advice = "load the file again with the right separator"
        raise Unreadable(
            None,
            f"no column is called {first.name}; if the index holds it, name that with "
            f".rename_axis({first.name!r}), and otherwise {advice}",
        )
    return _sheet(names, rows, cells, wanted)


def _lacks(column: Column, names: Sequence[str], wanted: Wanted) -> bool:
    """Whether no column is named as this one, and the order of columns does not settle it."""
    alone = replace(wanted, schema=replace(wanted.schema, columns=(column,)))
    if column.name in wanted.given or alone.count_named(names):
        return False
    others = len(wanted.required) - 1
    return len(names) <= others or wanted.count_named(names) == others


def _sheet(names: Sequence[str], rows: int, cells: Cells, wanted: Wanted) -> Sheet:
    lines = range(1, rows + 1)
    if headers.is_numbering(names) and len(names) > 1:

        def sample(at: int) -> list[str]:
            return cells(at, Column(f"value in column {at + 1}", "text"))

        positions = headers.by_position(sample, len(names), (), None, wanted)
        return Sheet(names=numbered(len(names)), positions=positions, cells=cells, lines=lines)
    positions, assumed = headers.by_header(names, None, wanted)
    if assumed and any(is_number(names[at]) for at in positions.values()):
        raise Unreadable(
            None,
            f"the names of the columns look like a row ({', '.join(map(show, names[:4]))}); load "
            f"the file with header=None, or {wanted.advice(value='POSITION')}",
        )
    notes = [f": {assumed}"] * bool(assumed)
    return Sheet(names=names, positions=positions, cells=cells, lines=lines, notes=notes)
