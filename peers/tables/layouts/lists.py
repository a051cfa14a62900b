"""Lists: a user and their items, a node and its neighbours, or a community, on each line."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

from veilmesh.peers.tables import headers, limits
from veilmesh.peers.tables.cells import BLANKS, is_number
from veilmesh.peers.tables.headers import ColumnSpec
from veilmesh.peers.tables.layouts.pairs import Line, is_symmetric, of_friendships, of_pairs
from veilmesh.peers.tables.source import SAMPLE_ROWS, ParseError, RawTable, show
from veilmesh.protocols.core.schemas import LABELS

_BY_MARKS = re.compile(r"[^,;|\[\]]+")
_BY_MARKS_OR_SPACES = re.compile(r"[^\s,;|\[\]]+")
_WITH_VALUE = re.compile(r"\d+:[\d.]+")


def read_lists(rows: list[Line], spec: ColumnSpec) -> RawTable | None:
    """None for a side table that is plainly an ordinary one."""
    line, first = rows[0]
    has_header = line == 0 or (
        not any(map(is_number, first))
        and len(rows) > 1
        and (
            bool(spec.count_named(first[:1])) or (_are_coded(rows[1][1]) and not _has_digit(first))
        )
    )
    rows = _split_further(rows[has_header:])
    widths = {len(cells) for _, cells in rows}
    is_table = len(widths) == 1 and 1 not in widths
    if spec.schema == LABELS and is_table and 2 not in widths:  # unless no label comes twice
        is_table = len({cells[1] for _, cells in rows}) < len(rows)
    if spec.options.layout_is_hint and is_table:
        return None
    if spec.schema == LABELS:
        raw = _communities(rows, has_header, spec)
    else:
        raw = _metis(rows, spec) or _lists(rows, spec)
    skipped = [f": line {line} was taken for a header"] if has_header and line else []
    return replace(raw, notes=[*skipped, *raw.notes])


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
        split = [
            (n, [""] * (not cells[0]) + _members(" ".join(cells), pattern)) for n, cells in rows
        ]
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
    raw = replace(of_pairs(pairs, spec), notes=notes)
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
    if cells != 2 * edges or not is_symmetric(arcs):
        return None
    return of_friendships(
        arcs, [str(node + 1) for node in range(nodes)], spec, ": read as a METIS graph"
    )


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
    raw = of_pairs((pair for pair in pairs if homes[pair[1]] == 1), spec)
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


def explode(raw: RawTable, names: Sequence[str], spec: ColumnSpec) -> RawTable:
    """A table with a header, whose second column of ids holds lists."""
    positions, _ = headers.by_header(names, raw.header_line, spec)
    at = positions[spec.required[1].name]
    cells = raw.texts(at)
    pattern = _pattern_for(cells)
    if spec.options.layout_is_hint and pattern is _BY_MARKS:  # "Paris, Texas" is one id
        return raw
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
