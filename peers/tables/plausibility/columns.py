"""Signs, in the columns that were read, that they are not the ones that were meant."""

import math
import re
import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, filterfalse

from veilmesh.peers.tables import headers
from veilmesh.peers.tables.cells import (
    STARS,
    doubtful_ids,
    is_number,
    spelled_two_ways,
    two_spellings,
)
from veilmesh.peers.tables.headers import ColumnSpec, kind_of
from veilmesh.peers.tables.plausibility.shape import (
    FEW_ROWS,
    FRACTION,
    MANY_ROWS,
    SAMPLE_COLUMNS,
    is_settled,
    is_time,
)
from veilmesh.peers.tables.rows import SPACES
from veilmesh.peers.tables.source import SAMPLE_ROWS, RawTable, show
from veilmesh.protocols.core.errors import listed
from veilmesh.protocols.core.schemas import LABELS
from veilmesh.protocols.core.tables import Table

_SEVERAL_IDS = re.compile(r"\[?[^\s,;|]*\d[^\s,;|]*+(?:[\s,;|]++(?=[^\s,;|]*\d)[^\s,;|]++)+")


def edge_types(raw: RawTable, spec: ColumnSpec) -> set[str]:
    """What a column of Gephi's says that the edges are: directed, undirected or both."""
    named = [at for at, name in enumerate(raw.names) if str(name).lower() == "type"]
    if not (spec.is_graph and named and raw.lines) or raw.sample(named[0])[0].lower() not in (
        "directed",
        "undirected",
    ):
        return set()
    return {cell.lower() for cell in set(raw.texts(named[0]))}


def of_ids(table: Table, spec: ColumnSpec) -> list[str]:
    """Warnings about single ids, each to follow the table's name. Any text is a valid id."""
    if table.nodes:  # a graph declares its nodes, so none is an accident
        return []
    names = [c.name for c in spec.schema.columns if spec.holds_ids(c) and c.name in table.columns]
    doubts = [
        doubt for name in names for doubt in doubtful_ids(table.columns[name], table.lines, name)
    ]
    if spec.is_graph and not doubts:
        ends = [table.columns[name] for name in names]
        if twins := spelled_two_ways(dict.fromkeys(filterfalse(str.isdecimal, chain(*ends)))):
            end = twins[1] not in ends[0]
            line = table.lines[ends[end].index(twins[1])]
            doubts.append((line, f"{names[end]} {two_spellings(*twins)}"))
    return [f", {table.unit} {line}: {doubt}" for line, doubt in doubts]


def of_columns(
    table: Table, raw: RawTable, positions: Mapping[str, int], spec: ColumnSpec
) -> list[str]:
    """Warnings, each to follow the table's name."""
    if not table:
        return []
    warnings = [*_swallowed_rows(raw), *_numbers_of_rows(raw, positions, spec)]
    doubts = [
        *_guessed_meanings(table, raw, spec),
        *_other_ends(raw, positions, spec),
        *_unlikely_ids(table, raw, spec),
        *_mostly_unused(table, raw, spec),
        *_unlikely_counts(table, raw, spec),
        *_unused_times(table, raw, positions, spec),
    ]
    if len(edge_types(raw, spec)) > 1:
        doubts.append(
            "its Type column mixes directed and undirected edges; every row is one arc, or with "
            "--undirected one friendship"
        )
    return [*warnings, *(f": {doubt}" for doubt in doubts)]


def _flag(spec: ColumnSpec, name: str, value: object = "") -> str:
    return "--columns " + shlex.quote(f"{spec.options.prefix}{name}={value}")


def _swallowed_rows(raw: RawTable) -> Iterator[str]:
    """A stray quote makes one cell of everything up to the next quote."""
    width = len(raw.names)
    if raw.header_line is None or width < 2 or raw.separator == SPACES or raw.positions is not None:
        return
    is_unbroken = raw.lines[-1] - raw.lines[0] < len(raw.lines)
    if is_unbroken and not any("\n" in raw.texts(at)[-1] for at in range(width)):
        return
    for at in range(width):
        for line, cell in zip(raw.lines, raw.texts(at), strict=True):
            if "\n" in cell and _holds_rows(cell, raw.separator, width):
                yield (
                    f", lines {line} to {line + cell.count(chr(10))}: one cell holds what look "
                    "like "
                    f"whole rows, which were not read. If the quote on line {line} is part of the "
                    "text, double it and put the cell in quotes"
                )
                return


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    counts = [line.count(separator) for line in cell.split("\n")]
    whole = sum(count >= width - 1 for count in counts[1:-1] or [counts[0] + counts[-1]])
    return sum(counts) == (width - 1) * (len(counts) - 1) or (
        whole > 1 and whole == len(counts) - 2
    )


def _numbers_of_rows(
    raw: RawTable, positions: Mapping[str, int], spec: ColumnSpec
) -> Iterator[str]:
    """Numbers of rows or of columns, which only a header tells from ids."""
    if raw.has_header or raw.is_table or raw.header_line != raw.lines[0]:
        return
    width, name = len(raw.names), spec.required[0].name
    top = [raw.texts(at)[0] for at in range(width)]
    if width > 2 and headers.is_numbering(top):
        yield f", line {raw.lines[0]} was read as a row; delete it if it numbers columns"
    if len(raw.lines) > MANY_ROWS and top[-1] == str(len(raw.lines) - 1):
        yield f", line {raw.lines[0]} was read as a row; delete it if it counts the rest"
    if (
        width > len(spec.required)
        and len(raw.lines) >= MANY_ROWS
        and positions.get(name) == 0
        and not spec.is_placed(name)
        and spec.is_of_pairs
        and spec.schema != LABELS
        and headers.counts_rows(raw.texts(0))
    ):
        yield (
            f": column 1 was read as the {name}, though it counts the rows; if that is wrong, "
            f"{spec.advice(value='POSITION')}"
        )


def _guessed_meanings(table: Table, raw: RawTable, spec: ColumnSpec) -> Iterator[str]:
    for column in () if raw.has_header else spec.schema.columns:
        name, at = column.name, table.taken.get(column.name)
        if (
            at
            and not (column.required or column.ignored or spec.is_placed(name))
            and any(value is not None for value in table.columns[name])
        ):
            yield (
                f"there is no header, so column {at} as the {name} is a guess: "
                f"{_flag(spec, name, at)} confirms it, and {_flag(spec, name)} leaves it out"
            )


def _other_ends(raw: RawTable, positions: Mapping[str, int], spec: ColumnSpec) -> Iterator[str]:
    """Times, or the kind of each edge, in a column that was taken for ids by its position."""
    ids = [column.name for column in spec.required if column.kind == "id"]
    if (
        raw.has_header
        or len(raw.names) < 3
        or sorted(positions[name] for name in ids) != [0, 1]
        or any(map(spec.is_placed, ids))
    ):
        return
    columns = [raw.sample(at) for at in range(3)]
    for at, name in enumerate(ids):
        own, other, third = set(columns[at]), set(columns[1 - at]), set(columns[2])
        if _are_times(columns[at]) and not _are_times(columns[1 - at]):
            what = "times"
        elif (
            spec.is_graph
            and own.isdisjoint(other)
            and len(own) < len(third)
            and 2 * len(third & other) > min(len(third), len(other))
        ):
            what = "the kind of each edge"
        else:
            continue
        meant = ",".join(
            f"{spec.options.prefix}{n}={p}" for n, p in zip(ids, (2 - at, 3), strict=True)
        )
        yield (
            f"column {at + 1} was read as the {name}, but looks like {what}; if it is, give "
            f"--columns {meant}"
        )
        return


def _are_times(cells: Sequence[str]) -> bool:
    """Unix times, or a clock's ticks in order, as logs of contacts have them."""
    if not all(cell.isdecimal() and len(cell) < 20 for cell in cells):
        return False
    numbers = list(map(int, cells))
    ticks = len(set(numbers)) >= FEW_ROWS and numbers == sorted(numbers) and math.gcd(*numbers) >= 5
    return ticks or all(map(is_time, cells))


def _unlikely_ids(table: Table, raw: RawTable, spec: ColumnSpec) -> Iterator[str]:
    for column in spec.required:
        if (
            column.kind != "id"
            or spec.is_placed(column.name)
            or column.name == "label"
            or spec.options.layout == "table"
        ):
            continue
        cells = table.columns[column.name][:SAMPLE_ROWS]
        several = [
            c for c in cells if len(c) < 10_000 and _SEVERAL_IDS.fullmatch(c) and not is_number(c)
        ]
        is_scale = column.name == "item" and len(cells) >= 4 * MANY_ROWS and STARS.issuperset(cells)
        measures = (
            cells if is_scale and len(raw.names) > 2 else list(filter(FRACTION.fullmatch, cells))
        )
        if 2 * len(several) > len(cells):
            yield (
                f"{column.name} {show(several[0])} looks like several cells in one. If it is a "
                f"list, give {spec.layout_flag('lists')}; otherwise use one separator throughout"
            )
        elif 2 * len(measures) > len(cells) and not raw.has_header:
            yield (
                f"{column.name} {show(measures[0])} looks like a measure, not an id; "
                f"{spec.advice(value='POSITION')}"
            )


def _mostly_unused(table: Table, raw: RawTable, spec: ColumnSpec) -> Iterator[str]:
    if raw.has_header or is_settled(raw, spec) or spec.schema.attributes:
        return
    unused = [int(name) - 1 for name in table.unused[:SAMPLE_COLUMNS]]
    kinds = [kind_of(raw.sample(at)) for at in unused if at not in raw.fillers]
    if kinds.count("number") + kinds.count("text") >= max(3, len(spec.required)):
        yield (
            f"there is no header, and {len(table.unused):,} of its {len(raw.names):,} columns were "
            f"not used. If it is lists or a grid, give {spec.layout_flag('lists')} or "
            f"{spec.layout_flag('matrix')}; otherwise {spec.advice(value='POSITION')}"
        )


def _unlikely_counts(table: Table, raw: RawTable, spec: ColumnSpec) -> Iterator[str]:
    rows = len(table)
    if rows < FEW_ROWS:
        return
    is_log = rows >= 2 * MANY_ROWS and {"user", "item"} <= table.columns.keys()
    may_be_swapped = spec.options.holds_everyone and not raw.has_header
    for column in spec.required:
        name = column.name
        is_owner = column is spec.required[0] and not spec.options.holds_everyone
        if spec.is_placed(name) or is_owner or column.kind != "id":
            continue
        values = table.columns[name]
        distinct = len(set(values))
        advice = f"if that is the wrong column, give {_flag(spec, name, 'NAME')} or a position"
        if distinct == 1:
            yield f"every row has the {name} {show(values[0])}; {advice}"
        elif name == "label" and 10 * distinct > 9 * rows:
            others = listed([show(other) for other in table.unused if isinstance(other, str)])
            options = f". Its other columns are {others}" * bool(others)
            yield (
                "nearly every node has a label of its own, as if these were captions; "
                f"{advice}{options}"
            )
        elif is_log and 20 * distinct > 19 * rows and (name == "user" or may_be_swapped):
            yield (
                f"nearly every row has a new {name} ({distinct:,} in {rows:,} rows), which leaves "
                f"little to learn from; {advice}"
            )
    if spec.options.layout == "matrix" and any(table.columns.get("rating", ())):
        (usual, _), *rest = Counter(filter(None, table.columns["rating"])).most_common()
        if rest and abs(usual) > 5 * max(abs(value) for value, _ in rest):
            yield (
                f"the commonest rating, {usual:g}, is far from all others; if it means that there "
                "is none, make those cells blank"
            )


def _unused_times(
    table: Table, raw: RawTable, positions: Mapping[str, int], spec: ColumnSpec
) -> Iterator[str]:
    for column in spec.schema.columns:
        if (
            column.kind != "time"
            or column.ignored
            or column.name in positions
            or spec.is_placed(column.name)
        ):
            continue
        for at, name in enumerate(raw.names[:SAMPLE_COLUMNS]):
            if (
                at not in positions.values()
                and (cells := raw.sample(at))
                and (kind_of(cells) == "time" or all(map(is_time, cells)))
            ):
                yield (
                    f"{show(name) if isinstance(name, str) else f'column {name}'} looks like "
                    "times, "
                    f"but was not used: {_flag(spec, column.name, name or at + 1)} uses it, "
                    f"and {_flag(spec, column.name)} keeps the file's order"
                )
                break
