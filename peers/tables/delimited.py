"""From separated text to a sheet."""

import re
from collections import Counter
from dataclasses import dataclass, replace

from veilmesh.peers.tables import dialects, headers, limits
from veilmesh.peers.tables.headers import Wanted
from veilmesh.peers.tables.layout import Layout, comment_or_row, find_layout, starts_with_header
from veilmesh.peers.tables.numbers import is_number
from veilmesh.peers.tables.problems import Unreadable, show
from veilmesh.peers.tables.rows import COMMENT_MARKS, SPACES, filled_width, is_remark, split_rows
from veilmesh.peers.tables.sheet import Sheet, numbered
from veilmesh.protocols.core.schemas import EDGES, FRIENDS

_TOTAL = re.compile(
    r"((grand )?totals?|sum|average|mean|summe|gesamt|totale|totaal)\s*:?|\(\d+ rows?\)",
    re.IGNORECASE,
)
_RULE = re.compile(r"[-+|:= \t]{5,}")  # under the header of a Markdown or SQL table
_ARROWS = frozenset({"->", "-->", "--", "<->", "=>", "→"})
_FEWEST_COUNTED = 10  # rows numbered 1, 2, 3... that are no accident


@dataclass(frozen=True)
class _Grid:
    """The rows below the header, or all rows if no header is known, as text."""

    columns: list[list[str]]
    lines: list[int]
    dropped: Counter[str]
    notes: list[str]


def check_lines(data: bytes) -> None:
    start = 0
    while (end := start + limits.MAX_LINE_BYTES + 1) <= len(data):
        last_break = max(data.rfind(b"\n", start, end), data.rfind(b"\r", start, end))
        if last_break < 0:
            line = 1 + max(data.count(b"\n", 0, start), data.count(b"\r", 0, start))
            most = limits.MAX_LINE_BYTES >> 20
            raise Unreadable(line, f"longer than the limit of {most} MiB a line")
        start = last_break + 1


def text_sheet(text: str, wanted: Wanted) -> Sheet | None:
    """None if the text holds nothing but comments and blank lines."""
    is_graph = wanted.schema in (EDGES, FRIENDS)
    matrix = dialects.matrix_market(text)
    rows = matrix.text if matrix else text
    sheet = _sheet(dialects.without_edge_data(rows) if is_graph else rows, wanted)
    if sheet and matrix:
        if (found := len(sheet.lines)) != matrix.entries:
            cause = f"declares {matrix.entries:,} entries, but has {found:,}; it may be cut off"
            raise Unreadable(None, cause)
        if matrix.symmetric and not is_graph:
            raise Unreadable(1, f"a symmetric matrix is no table of {wanted.schema.name}")
        return replace(sheet, undirected=matrix.symmetric)
    if sheet and wanted.schema == EDGES:
        remarks = [f": {remark}" for remark in dialects.remarks_on_graph(text)]
        return replace(sheet, notes=[*sheet.notes, *remarks])
    return sheet


def _sheet(text: str, wanted: Wanted) -> Sheet | None:
    line_count = max(text.count("\n"), text.count("\r"))
    limits.check_shape(line_count, 1)
    layout = find_layout(text, wanted)
    if layout is None:
        return None
    line, _, first = layout.first
    limits.check_shape(line_count, len(first))  # short rows are padded to this width
    notes = [f": the lines above line {line} were taken for a title"] * bool(layout.titles)
    grid = _collect(text, layout, wanted)
    if not layout.named and starts_with_header(
        layout.first, [cells[1:] for cells in grid.columns], wanted
    ):
        layout = replace(layout, named=True)
        grid = _collect(text, layout, wanted)

    width = len(grid.columns)
    indexed = layout.named and not first[0] and headers.is_numbering(first[1:])
    unnamed = indexed or (headers.is_numbering(first) and width > 1)
    if layout.named and not unnamed:
        names: list[str | int] = list(first)
        positions, assumed = headers.by_header(first, line, wanted)
        notes += [f", line {line}: {assumed}"] * bool(assumed)
    else:
        if wanted.given_names and not layout.named:  # say which name is not on the first line
            headers.by_header(first, line, wanted)
        names = numbered(width)
        if wanted.schema in (EDGES, FRIENDS) and not wanted.given and _is_matrix(grid.columns):
            raise Unreadable(
                None,
                "this looks like an adjacency matrix; give one row for each edge, or if it is "
                f"that, {wanted.advice(value='POSITION')}",
            )
        skipped = [0] if indexed else [1] if width > 2 and _are_arrows(grid.columns[1]) else []
        positions = headers.by_position(grid.columns.__getitem__, width, skipped, line, wanted)
        notes += [] if layout.named else _doubts(grid, positions, wanted)
    return Sheet(
        names=names,
        positions=positions,
        cells=lambda at, _: grid.columns[at],
        lines=grid.lines,
        header_line=line,
        unit="line",
        separator=layout.separator,
        dropped=grid.dropped,
        notes=[*notes, *grid.notes],
    )


def _are_arrows(cells: list[str]) -> bool:
    return bool(cells) and all(cell in _ARROWS for cell in cells)


def _is_matrix(columns: list[list[str]]) -> bool:
    size = len(columns)
    if size < 3 or len(columns[0]) != size:
        return False
    cells = {cell for column in columns[:3] for cell in column}
    return cells <= {"0", "1", "0.0", "1.0"} or (size > 5 and all(map(is_number, cells)))


def _doubts(grid: _Grid, positions: headers.Positions, wanted: Wanted) -> list[str]:
    """Numbers of rows or of columns, which only a header tells from ids."""
    doubts = []
    first, name = grid.columns[0], wanted.required[0].name
    if len(grid.columns) > 2 and headers.is_numbering([cells[0] for cells in grid.columns]):
        doubts.append(f", line {grid.lines[0]} was read as a row; delete it if it numbers columns")
    if len(first) > _FEWEST_COUNTED and grid.columns[-1][0] == str(len(first) - 1):
        doubts.append(f", line {grid.lines[0]} was read as a row; delete it if it counts the rest")
    if (
        len(grid.columns) > len(wanted.required)
        and len(first) >= _FEWEST_COUNTED
        and positions.get(name) == 0
        and name not in wanted.given
        and headers.counts_rows(first)
    ):
        doubts.append(
            f": column 1 was read as the {name}, though it counts the rows; if that is wrong, "
            f"{wanted.advice(value='POSITION')}"
        )
    return doubts


def _collect(text: str, layout: Layout, wanted: Wanted) -> _Grid:
    first_line, first_text, first_cells = layout.first
    needed = len(wanted.required)
    width = max(len(first_cells), needed)
    header = first_text if layout.named else None
    start = first_line + layout.named
    flat: list[str] = []  # one list, because a million small ones keep the collector busy
    lines: list[int] = []
    dropped: Counter[str] = Counter()
    notes = []
    # Quoted, the word would be an id for certain.
    last = text[-limits.MAX_LINE_BYTES :].rstrip("\r\n\t ,;")
    last = last[max(last.rfind("\n"), last.rfind("\r")) + 1 :].strip()
    total = last if _TOTAL.match(last.lstrip(",;|")) else None
    for row in split_rows(text, layout.separator):
        line, bare, cells = row
        if bare.startswith(COMMENT_MARKS):
            has_shape_of_row = needed <= filled_width(cells) <= width and not is_remark(bare)
            if has_shape_of_row and (line >= start or not layout.named):
                raise comment_or_row(row)
        elif line < start:
            continue
        elif bare == header:
            dropped["repeated header"] += 1
        elif not lines and "---" in bare and _RULE.fullmatch(bare):
            continue
        elif not lines and bare[0] == "-" and set(cells[:needed]) == {"-"}:
            raise Unreadable(line, "this looks like a row of units or dashes; delete it")
        else:
            if total and lines and bare.rstrip("\t ,;") == total:
                total = None
                word = next(filter(None, cells))
                if _TOTAL.fullmatch(word) and word not in flat:
                    if _is_total(cells, flat[cells.index(word) :: width], wanted):
                        dropped["row of totals"] += 1
                        continue
                    notes.append(f", line {line}: {show(word)} was read as a row, not as a total")
            if len(cells) != width:
                cut_off = len(cells) < filled_width(first_cells) and text.endswith(bare)
                cells = _fit(cells, width, line, layout, needed, cut_off)
            flat += cells
            lines.append(line)
    return _Grid([flat[at::width] for at in range(width)], lines, dropped, notes)


def _is_total(cells: list[str], above: list[str], wanted: Wanted) -> bool:
    """Whether a last line that starts with such a word cannot be a row like the others."""
    too_few = sum(map(bool, cells[: len(wanted.required)])) < len(wanted.required)
    return too_few or (len(above) > 1 and all(map(str.isdigit, above[1:])))


def _fit(
    cells: list[str], width: int, line: int, layout: Layout, needed: int, at_end: bool
) -> list[str]:
    """Spreadsheets add or leave out blank cells at a row's end. Nothing else is mended."""
    count = filled_width(cells)
    found = f"has {count} {'cell' if count == 1 else 'cells'}"
    expected = f"line {layout.first[0]} has {len(layout.first[2])}"
    if count > width:
        raise Unreadable(line, f"{found}, but {expected}; quote any cell that holds the separator")
    if at_end and line != layout.first[0]:
        raise Unreadable(line, f"{found}, but {expected}; the file seems to be cut off")
    if count < needed:
        raise Unreadable(line, f"{found}, but {needed} are needed")
    if layout.separator == SPACES:
        raise Unreadable(line, f"{found}, but {expected}")
    return cells[:count] + [""] * (width - count)
