"""`--layout lists` and `--layout matrix`: whether they apply, and a table of any format in them."""

import re
from dataclasses import replace

from veilmesh.peers.tables import limits
from veilmesh.peers.tables.headers import ColumnSpec
from veilmesh.peers.tables.layouts.lists import explode, read_lists
from veilmesh.peers.tables.layouts.matrix import read_matrix
from veilmesh.peers.tables.layouts.pairs import Line
from veilmesh.peers.tables.rows import (
    COMMENT_MARKS,
    SEPARATORS,
    SPACES,
    filled_width,
    is_comment,
    split_rows,
)
from veilmesh.peers.tables.sniffing import comment_or_row
from veilmesh.peers.tables.source import SAMPLE_ROWS, ParseError, RawTable
from veilmesh.protocols.core.schemas import LABELS

# Excel's hint at the separator, and the command that networkx was run with.
_PREAMBLE = re.compile(r"\A(sep=.(?=[\r\n])|#.*(?=\n# GMT ))")


def read_text(text: str, spec: ColumnSpec) -> RawTable | None:
    """None if the text is an ordinary table."""
    if not _applies(spec):
        return None
    text = _PREAMBLE.sub("", text)
    top = [line.strip() for line in text[: limits.MAX_LINE_BYTES].splitlines()]
    top = [line for line in top if line and not _is_remark(line)][:SAMPLE_ROWS]
    marks = (mark for mark in SEPARATORS if 2 * sum(mark in line for line in top) >= len(top))
    separator = next(marks, next((mark for mark in SEPARATORS if mark in "".join(top)), SPACES))
    if spec.options.layout == "matrix":  # a row of blanks still counts, unless it is padding
        text = re.sub(r"(?<=\n)(?=[,;\t]+\r?\n)", "0", text.rstrip(",;\t\r\n"))
    has_hashtags = any("#" in line[1:] for line in top)
    rows: list[Line] = []
    bad: dict[int, str] = {}
    for row in split_rows(text, separator, bad):
        line, bare, cells = row
        if _is_remark(bare):
            continue
        if bare[0] != "#" or has_hashtags:
            rows.append((line, cells))
        else:
            bad[line] = comment_or_row(row).cause
    raw = _reshaped(rows, spec) if rows else None
    return raw and replace(raw, unit="line", separator=separator, bad_rows={**bad, **raw.bad_rows})


def reshaped(raw: RawTable, spec: ColumnSpec) -> RawTable:
    """A table of any format, in the layout that was asked for."""
    if not _applies(spec) or raw.positions is not None or raw.is_table:
        return raw
    names = [str(name) for name in raw.names]
    if raw.has_header and spec.is_header(names):
        is_lists = spec.options.layout == "lists" and spec.schema != LABELS
        return explode(raw, names, spec) if is_lists else raw
    if raw.unit == "line" and raw.header_line:  # `read_text` has found it to be a table
        return raw
    cells = zip(*map(raw.texts, range(len(names))), strict=True)
    rows = [(0, names)] * raw.has_header + list(zip(raw.lines, map(list, cells), strict=True))
    found = _reshaped(rows, spec) if raw.lines else None
    return (
        replace(found, unit=raw.unit, bad_rows={**raw.bad_rows, **found.bad_rows}) if found else raw
    )


def _applies(spec: ColumnSpec) -> bool:
    layout = spec.options.layout
    if layout not in ("lists", "matrix"):
        return False
    if spec.is_of_pairs and not (layout == "matrix" and spec.schema == LABELS):
        return True
    if spec.options.layout_is_hint:
        return False
    raise ParseError(None, f"a table of {spec.schema.name} cannot have the layout {layout}")


def _is_remark(line: str) -> bool:
    return line.startswith(COMMENT_MARKS) and (line[0] != "#" or is_comment(line))


def _reshaped(rows: list[Line], spec: ColumnSpec) -> RawTable | None:
    """A header that came apart from the rows has the line number 0."""
    first = rows[0][1]
    if spec.is_header(first) and all(filled_width(cells) <= len(first) for _, cells in rows):
        return None
    if spec.options.layout == "lists":
        return read_lists(rows, spec)
    return None if spec.options.layout_is_hint and len(first) <= 4 else read_matrix(rows, spec)
