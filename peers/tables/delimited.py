"""Separated text, also as SNAP, KONECT, Matrix Market and networkx write it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from veilmesh.peers.tables import headers, limits
from veilmesh.peers.tables.cells import is_number
from veilmesh.peers.tables.headers import ColumnSpec
from veilmesh.peers.tables.rows import COMMENT_MARKS, SPACES, filled_width, is_comment, split_rows
from veilmesh.peers.tables.sniffing import (
    Dialect,
    comment_or_row,
    sniff_dialect,
    starts_with_header,
)
from veilmesh.peers.tables.source import ParseError, RawTable, show
from veilmesh.protocols.core.schemas import EDGES

_TOTAL = re.compile(
    r"((grand )?totals?|sum|average|mean|summe|gesamt|totale|totaal)\s*:?|\(\d+ rows?\)",
    re.IGNORECASE,
)
_RULE = re.compile(r"[-+|:= \t]{5,}")  # under the header of a Markdown or SQL table
_ARROWS = frozenset({"->", "-->", "--", "<->", "=>", "→"})
_FEWEST_COUNTED = 10  # rows numbered 1, 2, 3... that are no accident

_MATRIX = re.compile(r"%%?MatrixMarket matrix +(\w+)(.*)", re.IGNORECASE)
_SIZES = re.compile(r"(?:[ \t]*+(?:%[^\r\n]*+)?[\r\n])*+[ \t]*(\d+[ \t]+\d+[ \t]+(\d{1,18}))\s")
_REMARKS = {
    r"% *sym\b|#.*\bundirected\b": "its comments call the graph undirected; a "
    "row is a friendship with --undirected, and otherwise one arc",
    r"% *bip\b": "its comments call the graph bipartite, but one id in both columns is one node",
}
_FIRST_ROW = re.compile(r"(?:\s++|#[^\r\n]*+)*+([^\r\n]*+)")
_ENDS_IN_A_DICT = re.compile(r"[^{]*[ \t,;]\{('.*)?\}")
_DICTS = re.compile(r"^([^{\r\n]*+)\{[^\r\n]*\}(?=\r?$)", re.MULTILINE)
_TUPLES = re.compile(r"\([^(),]*+,[^()]*+\)[ ,]\(")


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
            raise ParseError(line, f"longer than the limit of {most} MiB a line")
        start = last_break + 1


def read_text(text: str, spec: ColumnSpec) -> RawTable | None:
    """None if the text holds nothing but comments and blank lines."""
    if banner := _MATRIX.match(text[:200]):
        return _matrix_market(text, banner, spec)
    raw = _raw_table(_without_edge_data(text) if spec.is_graph else text, spec)
    if raw and spec.schema == EDGES:
        top = text[:1000].lower().splitlines()[:3]
        remarks = [
            f": {says}" for mark, says in _REMARKS.items() if any(map(re.compile(mark).match, top))
        ]
        return replace(raw, notes=[*raw.notes, *remarks])
    return raw


def _raw_table(text: str, spec: ColumnSpec) -> RawTable | None:
    line_count = max(text.count("\n"), text.count("\r"))
    limits.check_shape(line_count, 1)
    dialect = sniff_dialect(text, spec)
    if dialect is None:
        return None
    line, _, first = dialect.first
    limits.check_shape(line_count, len(first))  # short rows are padded to this width
    notes = [f": the lines above line {line} were taken for a title"] * bool(dialect.titles)
    grid = _collect(text, dialect, spec)
    if not dialect.named and starts_with_header(
        dialect.first, [cells[1:] for cells in grid.columns], spec
    ):
        dialect = replace(dialect, named=True)
        grid = _collect(text, dialect, spec)

    width = len(grid.columns)
    indexed = dialect.named and not first[0] and headers.is_numbering(first[1:])
    unnamed = indexed or (headers.is_numbering(first) and width > 1)
    if dialect.named and not unnamed:
        names: Sequence[str | int] = first
        positions, assumed = headers.by_header(first, line, spec)
        notes += [f", line {line}: {assumed}"] * bool(assumed)
    else:
        if spec.given_names and not dialect.named:  # say which name is not on the first line
            headers.by_header(first, line, spec)
        names = range(1, width + 1)
        if spec.is_graph and not spec.given and _is_matrix(grid.columns):
            raise ParseError(
                None,
                "this looks like an adjacency matrix; give one row for each edge, or if it is "
                f"that, {spec.advice(value='POSITION')}",
            )
        skipped = [0] if indexed else [1] if width > 2 and _are_arrows(grid.columns[1]) else []
        positions = headers.by_position(grid.columns.__getitem__, width, skipped, line, spec)
        notes += [] if dialect.named else _doubts(grid, positions, spec)
    return RawTable(
        names=names,
        positions=positions,
        cells=lambda at, _: grid.columns[at],
        lines=grid.lines,
        header_line=line,
        unit="line",
        separator=dialect.separator,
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


def _doubts(grid: _Grid, positions: headers.Positions, spec: ColumnSpec) -> list[str]:
    """Numbers of rows or of columns, which only a header tells from ids."""
    doubts = []
    first, name = grid.columns[0], spec.required[0].name
    if len(grid.columns) > 2 and headers.is_numbering([cells[0] for cells in grid.columns]):
        doubts.append(f", line {grid.lines[0]} was read as a row; delete it if it numbers columns")
    if len(first) > _FEWEST_COUNTED and grid.columns[-1][0] == str(len(first) - 1):
        doubts.append(f", line {grid.lines[0]} was read as a row; delete it if it counts the rest")
    if (
        len(grid.columns) > len(spec.required)
        and len(first) >= _FEWEST_COUNTED
        and positions.get(name) == 0
        and name not in spec.given
        and headers.counts_rows(first)
    ):
        doubts.append(
            f": column 1 was read as the {name}, though it counts the rows; if that is wrong, "
            f"{spec.advice(value='POSITION')}"
        )
    return doubts


def _collect(text: str, dialect: Dialect, spec: ColumnSpec) -> _Grid:
    first_line, first_text, first_cells = dialect.first
    needed = len(spec.required)
    width = max(len(first_cells), needed)
    header = first_text if dialect.named else None
    start = first_line + dialect.named
    flat: list[str] = []  # one list, because a million small ones keep the collector busy
    lines: list[int] = []
    dropped: Counter[str] = Counter()
    notes = []
    # Quoted, the word would be an id for certain.
    last = text[-limits.MAX_LINE_BYTES :].rstrip("\r\n\t ,;")
    last = last[max(last.rfind("\n"), last.rfind("\r")) + 1 :].strip()
    total = last if _TOTAL.match(last.lstrip(",;|")) else None
    for row in split_rows(text, dialect.separator):
        line, bare, cells = row
        if bare.startswith(COMMENT_MARKS):
            has_shape_of_row = needed <= filled_width(cells) <= width and not is_comment(bare)
            if has_shape_of_row and (line >= start or not dialect.named):
                raise comment_or_row(row)
        elif line < start:
            continue
        elif bare == header:
            dropped["repeated header"] += 1
        elif not lines and "---" in bare and _RULE.fullmatch(bare):
            continue
        elif not lines and bare[0] == "-" and set(cells[:needed]) == {"-"}:
            raise ParseError(line, "this looks like a row of units or dashes; delete it")
        else:
            if total and lines and bare.rstrip("\t ,;") == total:
                total = None
                word = next(filter(None, cells))
                if _TOTAL.fullmatch(word) and word not in flat:
                    if _is_total(cells, flat[cells.index(word) :: width], spec):
                        dropped["row of totals"] += 1
                        continue
                    notes.append(f", line {line}: {show(word)} was read as a row, not as a total")
            if len(cells) != width:
                cut_off = len(cells) < filled_width(first_cells) and text.endswith(bare)
                cells = _fit(cells, width, line, dialect, needed, cut_off)
            flat += cells
            lines.append(line)
    return _Grid([flat[at::width] for at in range(width)], lines, dropped, notes)


def _is_total(cells: list[str], above: list[str], spec: ColumnSpec) -> bool:
    """Whether a last line that starts with such a word cannot be a row like the others."""
    too_few = sum(map(bool, cells[: len(spec.required)])) < len(spec.required)
    return too_few or (len(above) > 1 and all(map(str.isdigit, above[1:])))


def _fit(
    cells: list[str], width: int, line: int, dialect: Dialect, needed: int, at_end: bool
) -> list[str]:
    """Spreadsheets add or leave out blank cells at a row's end. Nothing else is mended."""
    count = filled_width(cells)
    found = f"has {count} {'cell' if count == 1 else 'cells'}"
    expected = f"line {dialect.first[0]} has {len(dialect.first[2])}"
    if count > width:
        raise ParseError(line, f"{found}, but {expected}; quote any cell that holds the separator")
    if at_end and line != dialect.first[0]:
        raise ParseError(line, f"{found}, but {expected}; the file seems to be cut off")
    if count < needed:
        raise ParseError(line, f"{found}, but {needed} are needed")
    if dialect.separator == SPACES:
        raise ParseError(line, f"{found}, but {expected}")
    return cells[:count] + [""] * (width - count)


def _matrix_market(text: str, banner: re.Match[str], spec: ColumnSpec) -> RawTable | None:
    if banner[1].lower() != "coordinate":
        raise ParseError(1, "this is a dense Matrix Market array; save it in coordinate form")
    if not (sizes := _SIZES.match(text)):
        raise ParseError(1, "this Matrix Market file lacks its line of rows, columns and entries")
    raw = _raw_table(text[: sizes.start(1)] + text[sizes.end(1) :], spec)
    if raw and (found := len(raw.lines)) != (entries := int(sizes[2])):
        raise ParseError(
            None, f"declares {entries:,} entries, but has {found:,}; it may be cut off"
        )
    symmetric = "symmetric" in banner[2].lower()
    if symmetric and not spec.is_graph:
        raise ParseError(1, f"a symmetric matrix is no table of {spec.schema.name}")
    return raw and replace(raw, undirected=symmetric)


def _without_edge_data(text: str) -> str:
    """`networkx.write_edgelist` ends each line in a dict, and quotes none of its separators."""
    first = _FIRST_ROW.match(text)
    assert first is not None  # the pattern also matches nothing
    if _TUPLES.match(first[1]):
        cause = "its nodes are tuples, which hold the separator; separate them with tabs"
        raise ParseError(None, cause)
    return _DICTS.sub(r"\1", text) if _ENDS_IN_A_DICT.fullmatch(first[1]) else text
