"""`--layout lists` and `--layout matrix`: both become a table with a row for each pair of ids."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from veilmesh.peers.tables import headers, limits
from veilmesh.peers.tables.cells import BLANKS, is_number
from veilmesh.peers.tables.headers import ColumnSpec
from veilmesh.peers.tables.rows import (
    COMMENT_MARKS,
    SEPARATORS,
    SPACES,
    filled_width,
    is_comment,
    split_rows,
)
from veilmesh.peers.tables.source import SAMPLE_ROWS, ParseError, RawTable, show
from veilmesh.protocols.core.schemas import LABELS, RATINGS

Line = tuple[int, list[str]]  # its number, and its cells

_BY_MARKS = re.compile(r"[^,;|\[\]]+")
_BY_MARKS_OR_SPACES = re.compile(r"[^\s,;|\[\]]+")
_WITH_VALUE = re.compile(r"\d+:[\d.]+")
_TICKS = frozenset({"x", "y", "yes", "true", "✓"})
_GAPS = BLANKS | {"n", "no", "false", "?"}


def read_text(text: str, spec: ColumnSpec) -> RawTable | None:
    """None if the text is an ordinary table."""
    if not _applies(spec):
        return None
    top = [line for line in text[: limits.MAX_LINE_BYTES].splitlines() if line.strip()]
    top = [line for line in top if not _is_remark(line.strip())][:SAMPLE_ROWS]
    marks = (mark for mark in SEPARATORS if 2 * sum(mark in line for line in top) >= len(top))
    separator = next(marks, next((mark for mark in SEPARATORS if mark in "".join(top)), SPACES))
    if spec.options.layout == "matrix":  # a row of blanks still counts, unless it is padding
        text = re.sub(r"(?<=\n)(?=[,;\t]+\r?\n)", "0", text.rstrip(",;\t\r\n"))
    rows = [
        (line, cells) for line, bare, cells in split_rows(text, separator) if not _is_remark(bare)
    ]
    raw = _reshaped(rows, spec) if rows else None
    return raw and replace(raw, unit="line", separator=separator)


def reshaped(raw: RawTable, spec: ColumnSpec) -> RawTable:
    """A table of any format, in the layout that was asked for."""
    if not _applies(spec) or raw.positions is not None or raw.is_table:
        return raw
    names = [str(name) for name in raw.names]
    if raw.has_header and spec.is_header(names):
        is_lists = spec.options.layout == "lists" and spec.schema != LABELS
        return _exploded(raw, names, spec) if is_lists else raw
    if raw.unit == "line" and raw.header_line:  # `read_text` has found it to be a table
        return raw
    cells = zip(*map(raw.texts, range(len(names))), strict=True)
    rows = [(0, names)] * raw.has_header + list(zip(raw.lines, map(list, cells), strict=True))
    found = _reshaped(rows, spec) if raw.lines else None
    return replace(found, unit=raw.unit, bad_rows=raw.bad_rows) if found else raw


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
    return line.startswith(COMMENT_MARKS) and (line[0] != "#" or is_comment(line) or _is_call(line))


def _is_call(line: str) -> bool:
    """networkx starts a list with the command that wrote it, straight after the #."""
    return bool(re.match(r"#(\S*[./]\S*|-[cm])(\s|$)", line))


def _reshaped(rows: list[Line], spec: ColumnSpec) -> RawTable | None:
    first = rows[0][1]
    if spec.is_header(first) and all(filled_width(cells) <= len(first) for _, cells in rows):
        return None
    if spec.options.layout == "matrix":
        return None if spec.options.layout_is_hint and len(first) <= 4 else _matrix(rows, spec)
    has_header = rows[0][0] == 0 or (
        not any(map(is_number, first))
        and len(rows) > 1
        and (bool(spec.count_named(first)) or (_are_coded(rows[1][1]) and not _has_digit(first)))
    )
    rows = _split_further(rows[has_header:])
    widths = {len(cells) for _, cells in rows}
    is_even = len(widths) == 1 and 1 not in widths
    if spec.schema == LABELS:
        is_table = is_even and (2 in widths or len({cells[1] for _, cells in rows}) < len(rows))
        return (
            None
            if spec.options.layout_is_hint and is_table
            else _communities(rows, has_header, spec)
        )
    if spec.options.layout_is_hint and is_even:
        return None
    return _metis(rows, spec) or _lists(rows, spec)


def _has_digit(cells: Iterable[str]) -> bool:
    return any(map(str.isdigit, "".join(cells)))


def _are_coded(ids: Iterable[str]) -> bool:
    """Ids with a digit each, unlike the words of a name."""
    return all(map(_has_digit, ids))


def _members(cell: str, pattern: re.Pattern[str]) -> list[str]:
    return [member for part in pattern.findall(cell) if (member := part.strip(" '\""))]


def _pattern_for(cells: Iterable[str]) -> re.Pattern[str]:
    """Spaces separate ids such as 11 or p7, and are part of names."""
    words = (word for cell in cells for word in _members(cell, _BY_MARKS_OR_SPACES))
    coded = _are_coded(word for word in islice(words, SAMPLE_ROWS) if word.lower() not in BLANKS)
    return _BY_MARKS_OR_SPACES if coded else _BY_MARKS


def _split_further(rows: list[Line]) -> list[Line]:
    """A list may have another separator than the one that parts it from its id."""
    pattern = _pattern_for(cell for _, cells in rows for cell in cells)
    if pattern is _BY_MARKS_OR_SPACES:
        split = [(line, _members(" ".join(cells), pattern)) for line, cells in rows]
    elif all(len(cells) <= 2 for _, cells in rows):
        pattern = _pattern_for(cell for _, cells in rows for cell in cells[1:])
        split = [(line, [cells[0], *_members("".join(cells[1:]), pattern)]) for line, cells in rows]
    else:
        split = [(line, [cells[0], *filter(None, cells[1:])]) for line, cells in rows]
    return [(line, cells) for line, cells in split if cells]


def _lists(rows: list[Line], spec: ColumnSpec) -> RawTable:
    members = list(islice((cell for _, cells in rows for cell in cells[1:]), SAMPLE_ROWS))
    if members and all(map(_WITH_VALUE.fullmatch, members)):
        raise ParseError(
            rows[0][0], f"{show(members[0])} is an id with a value; give a row to each"
        )
    notes = []
    for at in (0, 1) if len({len(cells) for _, cells in rows}) > 2 else ():
        if all(cells[at : at + 1] == [str(len(cells) - at - 1)] for _, cells in rows):
            rows = [
                (n, [cells[0] if at else str(i), *cells[at + 1 :]])
                for i, (n, cells) in enumerate(rows)
            ]
            ids = "" if at else ", and the lines were numbered from 0"
            notes.append(f": column {at + 1} counts each list, so it was left out{ids}")
            break
    heads = [cells[0].removesuffix(":") for _, cells in rows]
    pairs = (
        (n, head, cell) for head, (n, cells) in zip(heads, rows, strict=True) for cell in cells[1:]
    )
    raw = replace(_pairs(pairs, spec), notes=notes)
    if 10 * len(set(heads)) < 9 * len(heads) and any(len(cells) > 2 for _, cells in rows):
        doubt = (
            f": each line was read as a {spec.required[0].name} and a list, though many start "
            "alike. If the lines have no id, add one; if the layout is another table's, name that, "
            "as in --layout labels=lists"
        )
        raw = replace(raw, warnings=[doubt])
    if not (lone := sum(len(cells) == 1 for _, cells in rows)):
        return raw
    return (
        replace(raw, nodes=heads) if spec.is_graph else replace(raw, dropped={"empty list": lone})
    )


def _metis(rows: list[Line], spec: ColumnSpec) -> RawTable | None:
    """A line of the numbers of nodes and edges, and then the neighbours of nodes 1, 2, 3..."""
    (top, sizes), *lists = rows or [(0, [])]
    if not (
        spec.is_graph and 2 <= len(sizes) <= 4 and all(re.fullmatch("[0-9]{1,9}", s) for s in sizes)
    ):
        return None
    nodes, edges = int(sizes[0]), int(sizes[1])
    cells = sum(len(cells) for _, cells in lists)
    if not lists or lists[-1][0] - top != nodes:
        return None
    if (
        len(sizes) > 2
        and int(sizes[2]) in (1, 10, 11)
        and cells - nodes * (int(sizes[2]) > 1) in (2 * edges, 4 * edges)
    ):
        raise ParseError(top, "this is a METIS graph with weights; give one row for each edge")
    arcs = [(line, str(line - top), cell) for line, cells in lists for cell in cells]
    if cells != 2 * edges or not _is_symmetric(arcs):
        return None
    return _friendships(
        arcs, [str(node + 1) for node in range(nodes)], spec, ": read as a METIS graph"
    )


def _is_symmetric(arcs: Sequence[tuple[int, str, str]]) -> bool:
    return {(tail, head) for _, tail, head in arcs} == {(head, tail) for _, tail, head in arcs}


def _friendships(
    arcs: Sequence[tuple[int, str, str]], nodes: Sequence[str], spec: ColumnSpec, *notes: str
) -> RawTable:
    order = {node: at for at, node in enumerate(nodes)}
    raw = _pairs((arc for arc in arcs if order[arc[1]] <= order[arc[2]]), spec)
    return replace(raw, nodes=nodes, undirected=True, notes=notes)


def _communities(rows: list[Line], has_header: bool, spec: ColumnSpec) -> RawTable:
    """A community is known by its line's number, unless the line starts with a name."""
    members = [cell for _, cells in rows for cell in cells[1:]]
    are_named = has_header or all(
        cells[0].endswith(":") or (not cells[0].isdigit() and all(map(str.isdigit, members[:100])))
        for _, cells in rows
    )
    pairs = [
        (line, node, cells[0].removesuffix(":") if are_named else str(line))
        for line, cells in rows
        for node in dict.fromkeys(cells[are_named:])
    ]
    homes = Counter(node for _, node, _ in pairs)
    raw = _pairs((pair for pair in pairs if homes[pair[1]] == 1), spec)
    if not (shared := len(homes) - len(raw.lines)):
        return raw
    cause = f"{shared:,} of its {len(homes):,} nodes are in several communities"
    if not raw.lines:
        raise ParseError(None, f"{cause}, and scores need one label for each node")
    return replace(
        raw,
        dropped={"node in several communities": len(pairs) - len(raw.lines)},
        warnings=[f": {cause}, so they have no label and are not scored"],
    )


def _exploded(raw: RawTable, names: Sequence[str], spec: ColumnSpec) -> RawTable:
    """A table with a header, whose second column of ids holds lists."""
    positions, _ = headers.by_header(names, raw.header_line, spec)
    at = positions[spec.required[1].name]
    cells = raw.texts(at)
    pattern = _pattern_for(cells)
    lists = [[] if cell.lower() in BLANKS else _members(cell, pattern) for cell in cells]
    limits.check_shape(sum(map(len, lists)), 1)
    rows = [row for row, members in enumerate(lists) for _ in members]
    members = [member for own in lists for member in own]
    return replace(
        raw,
        positions=positions,
        cells=lambda n, c: members if n == at else list(map(raw.cells(n, c).__getitem__, rows)),
        lines=[raw.lines[row] for row in rows],
        dropped=Counter(raw.dropped) + Counter({"empty list": lists.count([])}),
    )


def _matrix(rows: list[Line], spec: ColumnSpec) -> RawTable:
    limits.check_shape(len(rows), max(len(cells) for _, cells in rows))
    column_ids, row_ids, rows = _labelled(rows, spec)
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
    for row_id, (line, cells) in zip(row_ids, rows, strict=True):
        if filled_width(cells) > width or (len(cells) < width and absent == zeros):
            raise ParseError(line, f"has {len(cells):,} values, but there are {width:,} columns")
        for cell in odd.intersection(cells):
            raise ParseError(line, f"{show(cell)} is not a number, so this is no matrix")
        entries += [
            (line, row_id, i, c) for i, c in zip(column_ids, cells, strict=False) if c not in absent
        ]
    if spec.schema.name == RATINGS.name:
        notes += [": a 0 was taken to mean that there is no rating"] * bool(zeros)
        return replace(_pairs(entries, spec, "rating"), notes=notes)
    arcs = [entry[:3] for entry in entries]
    if spec.is_graph and _is_symmetric(arcs):
        return _friendships(arcs, row_ids, spec, *notes)
    return replace(_pairs(arcs, spec), notes=notes, nodes=row_ids if spec.is_graph else ())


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
        is_corner |= names_rows or (spec.is_graph and len(across) == len(below))
    else:
        is_corner = could_be_ids and (is_corner or (_is_name(corner) and not names_rows))
    if is_corner:
        return across, down, [(line, cells[1:]) for line, cells in below]
    if names_columns or (len(across) > 1 and headers.is_numbering([corner, *across])):
        return [corner, *across], [], below
    if names_rows:
        return [], [corner, *down], [(line, cells[1:]) for line, cells in rows]
    return [], [], rows


def _pairs(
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
