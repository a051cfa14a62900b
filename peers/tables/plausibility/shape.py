"""Signs that a table is really lists, a matrix or its own transpose."""

import re
from collections import Counter
from collections.abc import Sequence

from veilmesh.peers.tables import headers
from veilmesh.peers.tables.cells import (
    BLANKS,
    is_number,
)
from veilmesh.peers.tables.headers import ColumnSpec, kind_of
from veilmesh.peers.tables.rows import SPACES, filled_width
from veilmesh.peers.tables.source import ParseError, RawTable
from veilmesh.protocols.core.schemas import LABELS

Columns = Sequence[Sequence[str]]


TRANSPOSED = (
    "one line for each column, as in a saved edge_index",
    "transpose it, so that each line is one pair",
)


SAMPLE_COLUMNS = 30
FEW_ROWS = 3  # below it, any pattern is an accident
MANY_ROWS = 10
_FEW_VALUES = 11  # as on a scale of ratings
_DATE = re.compile(r"\d+[-/]\d\d?[-/]\d")
FRACTION = re.compile(r"-?\d+\.\d*[1-9]\d*")
_UNIX_YEARS = (6e8, 2.2e9)  # 1989 to 2039


def of_shape(raw: RawTable, spec: ColumnSpec) -> list[str]:
    """The other layout that a table may have, if any. Refuses one that surely has."""
    if is_settled(raw, spec) or not spec.is_of_pairs:
        return []
    if len(raw.widths) > 2 and 4 * len(raw.bad_rows) > len(raw.lines):
        span = f"{min(raw.widths):,} to {max(raw.widths):,}"
        return [
            f"its lines have {span} cells, like lists; if they are, give "
            f"{spec.layout_flag('lists')}"
        ]
    if (
        len(raw.names) <= 2
        or not raw.lines
        or (raw.has_header and spec.is_header(list(map(str, raw.names))))
    ):
        return []
    kept = [at for at in range(len(raw.names)) if at not in raw.fillers]
    columns = [raw.sample(at) for at in kept[:SAMPLE_COLUMNS]]
    if not (likely := _likely_layout(raw, columns, len(kept), spec)):
        return []
    what, remedy, is_certain = likely
    remedy = f"give {spec.layout_flag(remedy)}" if remedy in ("lists", "matrix") else remedy
    advice = f"{remedy}. If it is a table of {spec.header}, give {spec.layout_flag('table')}"
    if is_certain:
        raise ParseError(None, f"this looks like {what}; {advice}")
    return [f"it looks like {what}; if so, {advice}"]


def is_settled(raw: RawTable, spec: ColumnSpec) -> bool:
    is_placed = any(spec.is_placed(column.name) for column in spec.required)
    return is_placed or spec.options.layout == "table" or raw.is_table or raw.positions is not None


def _likely_layout(
    raw: RawTable, columns: Columns, width: int, spec: ColumnSpec
) -> tuple[str, str, bool] | None:
    """What the table looks like, the layout or other remedy for that, and whether it surely is."""
    first, second = (column.name for column in spec.required[:2])
    lists = (
        "an adjacency list" if spec.is_graph else f"a {first} and all their {second}s on each line"
    )
    grid = f"a grid, with a column for each {'node' if spec.is_graph else second}"
    if spec.schema == LABELS:
        if len(raw.lines) < 2 or not (_are_alike([[], *columns]) and _are_distinct(columns[1])):
            return None
        is_partition = _are_distinct([cell for cells in columns for cell in cells])
        return "one community to a line", "lists", is_partition and not raw.has_header
    if spec.is_graph and _is_adjacency_matrix(raw, columns, width):
        return "an adjacency matrix", "matrix", True
    if not raw.has_header and len(raw.lines) == 2 and _is_transposed(columns, spec):
        return *TRANSPOSED, True
    if evidence := _evidence_of_lists(columns):
        return lists, "lists", evidence > 1 and not raw.has_header
    if not (spec.is_graph or raw.has_header) and _are_baskets(columns):
        remedy = f"begin each line with a {first}, and give {spec.layout_flag('lists')}"
        return f"a basket of {second}s on each line, with no {first}", remedy, False
    if width <= 3 or len(spec.required) > 3:
        return None
    inner = columns[1:] if raw.has_header else [cells[1:] for cells in columns[1:]]
    if _is_grid(columns) or (width > 4 and _is_grid([[], *inner])):
        return None if spec.is_graph and not raw.has_header else (grid, "matrix", False)
    if (
        spec.is_graph
        and raw.separator == SPACES
        and all(kind_of(cells) == "text" for cells in columns[:4])
    ):
        return (
            "names of several words, of which only one was read",
            "separate the nodes with tabs",
            False,
        )
    return None


def _are_distinct(cells: Sequence[str]) -> bool:
    filled = list(filter(None, cells))
    return len(set(filled)) == len(filled)


def _are_alike(columns: Columns) -> bool:
    """Whether the columns after the second hold ids that are spelled like those in it."""
    spellings = [{_spelling(cell) for cell in cells if cell} for cells in columns[1:]]
    return any(spellings[1:]) and all(own <= spellings[0] for own in spellings[1:])


def _spelling(cell: str) -> str:
    if _DATE.match(cell):
        return "time"
    if cell.isdigit():
        return "time" if is_time(cell) else "whole"
    return "number" if is_number(cell) else "code" if any(map(str.isdigit, cell)) else "word"


def is_time(cell: str) -> bool:
    low, high = _UNIX_YEARS
    return cell.isdecimal() and len(cell) in (9, 10, 13) and low < int(cell[:10]) < high


def _is_adjacency_matrix(raw: RawTable, columns: Columns, width: int) -> bool:
    """A square of numbers, or one whose first row and column name the same nodes."""
    top = list(map(str, raw.names)) if raw.has_header else [cells[0] for cells in columns]
    side = [top[0], *columns[0]] if raw.has_header else list(columns[0])
    height = len(raw.lines) + raw.has_header
    shown = min(len(top), len(side))
    if height == width > FEW_ROWS and top[1:shown] == side[1:shown]:
        return True
    if height == width + 1 and width > FEW_ROWS and headers.is_numbering(top):
        return True
    cells = {cell for own in columns for cell in own}
    if width < FEW_ROWS or len(raw.lines) != width or not all(map(is_number, cells)):
        return False
    size = len(columns)
    is_symmetric = all(columns[i][j] == columns[j][i] for i in range(size) for j in range(i))
    has_one_diagonal = len({columns[i][i] for i in range(size)}) == 1
    return cells <= {"0", "1", "0.0", "1.0"} or width > 5 or (is_symmetric and has_one_diagonal)


def _is_transposed(columns: Columns, spec: ColumnSpec) -> bool:
    """Two long lines of ids, and not two rows with a few measures each."""
    first, second = ({cells[row] for cells in columns} for row in (0, 1))
    if (
        len(columns) < 5
        or len({_spelling(cell) for cell in first}) > 1
        or len({_spelling(cell) for cell in second}) > 1
    ):
        return False
    if spec.is_graph and len(columns) < MANY_ROWS:
        return min(len(first), len(second)) >= FEW_ROWS and 2 * len(first & second) >= len(second)
    return len(columns) >= MANY_ROWS and spec.schema != LABELS


def _evidence_of_lists(columns: Columns) -> int:
    """0 for none. Otherwise 1, or 2 if the lines also differ in length as only lists do."""
    rows = [list(cells[1:]) for cells in zip(*columns, strict=True)]
    if len(rows) < 2 or not (_are_distinct(columns[0]) and _are_alike(columns)):
        return 0
    if not all(_are_distinct(row) and all(row[: filled_width(row)]) for row in rows):
        return 0
    later = {cell for cells in columns[2:] for cell in cells if cell}
    shared = later & {*columns[0], *columns[1]}
    lengths = len({filled_width(row) for row in rows})
    if lengths > 2:
        return 2
    if len(columns) > 3:
        return int(bool(shared))
    # One further column of a few small numbers is a weight or a rating.
    return int(len(later) > _FEW_VALUES and 2 * len(shared) > len(later))


def _are_baskets(columns: Columns) -> bool:
    """Whether the same names fill every column, and none comes twice on a line."""
    names = [{cell for cell in cells if cell and not is_number(cell)} for cells in columns]
    return (
        len(columns[0]) >= FEW_ROWS
        and all(2 * len(own & names[1]) > len(own) for own in (names[0], names[2]))
        and all(map(_are_distinct, zip(*columns, strict=True)))
    )


def _is_grid(columns: Columns) -> bool:
    """Whether all columns hold numbers from one scale, even the second, where ids should be."""
    values = [{cell for cell in cells if cell.lower() not in BLANKS} for cells in columns]
    everywhere = set().union(*values)
    if not everywhere or len(columns[1]) < 2 or not all(map(is_number, everywhere)):
        return False
    fractional = [any(map(FRACTION.fullmatch, own)) for own in values]
    uses = Counter(value for own in values for value in own)
    is_shared = all(any(uses[value] > 1 for value in own) for own in values if own)
    return (is_shared and len(everywhere) <= _FEW_VALUES) or all(fractional[1:3])
