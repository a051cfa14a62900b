"""A grid: a row for each user or node, and a column for each item or node."""

import re
from dataclasses import replace
from itertools import takewhile

from veilmesh.peers.tables import headers, limits
from veilmesh.peers.tables.cells import BLANKS, STARS, TOTAL, is_number
from veilmesh.peers.tables.headers import ColumnSpec
from veilmesh.peers.tables.layouts.pairs import Line, is_symmetric, of_friendships, of_pairs
from veilmesh.peers.tables.rows import (
    filled_width,
)
from veilmesh.peers.tables.source import ParseError, RawTable, show
from veilmesh.protocols.core.schemas import RATINGS

_TICKS = frozenset({"x", "y", "yes", "true", "✓"})
_GAPS = BLANKS | {"n", "no", "false", "?"}


def read_matrix(rows: list[Line], spec: ColumnSpec) -> RawTable:
    limits.check_shape(len(rows), max(len(cells) for _, cells in rows))
    column_ids, row_ids, rows = _labelled(_trimmed(rows, spec), spec)
    unnamed = [what for what, ids in (("rows", row_ids), ("columns", column_ids)) if not ids]
    notes = [f": its {' and '.join(unnamed)} have no names, so they were numbered from 0"]
    notes *= len(unnamed) > spec.is_graph
    width = len(column_ids) or max((len(cells) for _, cells in rows), default=0)
    if spec.is_graph:
        column_ids, row_ids = column_ids or row_ids, row_ids or column_ids
        if width != len(rows):
            cause = f"has {len(rows):,} rows and {width:,} columns, but a graph's matrix is square"
            raise ParseError(None, cause)
    column_ids = column_ids or list(map(str, range(width)))
    row_ids = row_ids or list(map(str, range(len(rows))))
    distinct = {cell for _, cells in rows for cell in cells}
    zeros = {
        cell
        for cell in distinct
        if is_number(cell) and not re.search("[1-9]", cell.lower().partition("e")[0])
    }
    absent = zeros | {cell for cell in distinct if cell.lower() in _GAPS}
    odd = {cell for cell in distinct - absent if not is_number(cell) and cell.lower() not in _TICKS}
    entries = []
    bad = {}
    for row_id, (line, cells) in zip(row_ids, rows, strict=True):
        if filled_width(cells) > width or (len(cells) < width and absent == zeros):
            bad[line] = f"has {len(cells):,} values, but there are {width:,} columns"
        elif words := odd.intersection(cells):
            bad[line] = f"{show(min(words))} is not a number, as the cells of a matrix must be"
        else:
            named = zip(column_ids, cells, strict=False)
            entries += [(line, row_id, own, cell) for own, cell in named if cell not in absent]
    if spec.schema.name == RATINGS.name:
        notes += [": a 0 was taken to mean that there is no rating"] * bool(zeros)
        return replace(of_pairs(entries, spec, "rating"), notes=notes, bad_rows=bad)
    arcs = [entry[:3] for entry in entries]
    if spec.is_graph and not bad and is_symmetric(arcs):
        return of_friendships(arcs, row_ids, spec, *notes)
    return replace(
        of_pairs(arcs, spec), notes=notes, nodes=row_ids if spec.is_graph else (), bad_rows=bad
    )


def _trimmed(rows: list[Line], spec: ColumnSpec) -> list[Line]:
    """Without a spreadsheet's titles and totals, and with the column of the rows' ids first."""
    titles = (
        sum(map(bool, cells)) == 1 and (_is_name(cells[0]) or (n > 0 and cells[0] == "0"))
        for n, (_, cells) in enumerate(rows)
    )
    start = len(list(takewhile(bool, titles)))
    if start < len(rows) and any(map(_is_name, rows[start][1])) and all(rows[start][1][1:2]):
        rows = rows[start:]
    top = rows[0][1]
    if len(rows) > 2 and TOTAL.fullmatch(rows[-1][1][0]):
        rows = rows[:-1]
    if len(top) > 2 and TOTAL.fullmatch(top[-1]):
        rows = [(line, cells[: len(top) - 1]) for line, cells in rows]
    ids = replace(spec, schema=replace(spec.schema, columns=spec.schema.columns[:1]))
    named = [at for at, name in enumerate(top) if ids.count_named([name])]
    if len(named) == 1 and (at := named[0]) and not spec.is_graph and top[0]:
        rows = [
            (line, [*cells[at : at + 1], *cells[:at], *cells[at + 1 :]]) for line, cells in rows
        ]
    return rows


def _is_name(cell: str) -> bool:
    return not is_number(cell) and cell.lower() not in _GAPS | _TICKS


def _labelled(rows: list[Line], spec: ColumnSpec) -> tuple[list[str], list[str], list[Line]]:
    """The ids of a matrix's columns and rows, where it has them, and the rest of it."""
    (top, (corner, *across)), *below = rows
    down = [cells[0] for _, cells in below]
    across = across[: filled_width(across)]
    if below and all(len(cells) == len(rows[0][1]) + 1 for _, cells in below):  # as R writes it
        return rows[0][1], down, [(line, cells[1:]) for line, cells in below]
    names_rows = any(map(_is_name, down))
    names_columns = top == 0 or any(map(_is_name, across))
    could_be_ids = all(all(ids) and len(set(ids)) == len(ids) for ids in (across, down))
    # The corner of a matrix with both kinds of ids is blank, or says what its rows are.
    is_corner = corner.lower() in ("", "id") or bool(spec.count_named([corner]))
    if names_columns:
        is_serial = could_be_ids and all(map(str.isdigit, down)) and not STARS.issuperset(down)
        is_corner |= names_rows or (len(across) == len(below) if spec.is_graph else is_serial)
    else:
        is_corner = could_be_ids and (is_corner or (_is_name(corner) and not names_rows))
    if is_corner:
        return across, down, [(line, cells[1:]) for line, cells in below]
    if names_columns or (len(across) > 1 and headers.is_numbering([corner, *across])):
        return [corner, *across], [], below
    if names_rows:
        return [], [corner, *down], [(line, cells[1:]) for line, cells in rows]
    return [], [], rows
