"""Separated text, also as SNAP, KONECT, Matrix Market and networkx write it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from veilmesh.peers.tables import headers, layouts, limits
from veilmesh.peers.tables.cells import TOTAL
from veilmesh.peers.tables.headers import ColumnSpec
from veilmesh.peers.tables.plausibility import TRANSPOSED
from veilmesh.peers.tables.rows import COMMENT_MARKS, SPACES, filled_width, is_comment, split_rows
from veilmesh.peers.tables.sniffing import (
    Dialect,
    comment_or_row,
    sniff_dialect,
    starts_with_header,
)
from veilmesh.peers.tables.source import SAMPLE_ROWS, ParseError, RawTable, counted, show
from veilmesh.protocols.core.schemas import EDGES

_RULE = re.compile(r"[-+|:= \t]{5,}")  # under the header of a Markdown or SQL table
_BLOCK = 1 << 20  # characters
_ARROWS = frozenset({"->", "-->", "--", "<->", "=>", "→"})

_MATRIX = re.compile(r"\s*%%?MatrixMarket\s+matrix\s+(\w+)(.*)", re.IGNORECASE)
_THREE_SIZES = r"(\d{1,18})[ \t]+(\d{1,18})[ \t]+(\d{1,18})"
_SIZES = re.compile(rf"(?:[ \t]*+(?:%[^\r\n]*+)?[\r\n])*+[ \t]*({_THREE_SIZES})\s")
_COMMENTED_SIZES = re.compile(rf"(?:\s*+%[^\r\n]*+)*?\s*+(%[ \t]*{_THREE_SIZES})[ \t]*[\r\n]\s*+\d")
_ENTRY = re.compile(r"^[ \t]*+\d", re.MULTILINE)
_MOST_LONE_NODES = 100  # for each that has an edge, so that one number cannot fill the memory
_BIPARTITE = "bipartite, but one id in both columns is one node"
_COMMENTS = {
    r"(?im)^(% *sym|#.*\bundirected)\b": ": its comments call the graph undirected; a row is a "
    "friendship with --undirected, and otherwise one arc",
    r"(?im)^% *bip\b": f": its comments call the graph {_BIPARTITE}",
}
_SPACED_NAMES = re.compile(r"^(?!#)(?:[^\s{]++ ++){3,}+\{", re.MULTILINE)
_FIRST_ROW = re.compile(r"(?:\s++|#[^\r\n]*+)*+([^\r\n]*+)")
_ENDS_IN_A_DICT = re.compile(r"[^{]*[ \t,;]\{('.*)?\}")
_DICTS = re.compile(r"^([^{\r\n]*+)\{[^\r\n]*\}(?=\r?$)", re.MULTILINE)
_TUPLES = re.compile(r"\([^(),]*+,[^()]*+\)[ ,]\(")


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
    limits.check_shape(max(text.count("\n"), text.count("\r")), 1)
    text = _without_edge_data(text) if spec.is_graph else text
    raw = layouts.read_text(text, spec) or _raw_table(text, spec)
    if not raw or spec.schema != EDGES:
        return raw
    top = "\n".join(text[:1000].splitlines()[:3])
    said = [warning for comment, warning in _COMMENTS.items() if re.search(comment, top)]
    return replace(raw, warnings=[*raw.warnings, *said])


def _raw_table(text: str, spec: ColumnSpec) -> RawTable | None:
    dialect = sniff_dialect(text, spec)
    if dialect is None:
        return None
    line, _, first = dialect.first
    if len(first) > limits.MAX_COLUMNS and len(text.strip().split("\n", 2)) == 2:
        raise ParseError(None, f"this looks like {'; '.join(TRANSPOSED)}")
    # Short rows are padded to this width.
    limits.check_shape(max(text.count("\n"), text.count("\r")), len(first))
    raw = _collect(text, dialect, spec)
    below = [raw.texts(at)[1:] for at in range(len(raw.names))] if not dialect.named else []
    if below and line not in raw.bad_rows and starts_with_header(dialect.first, below, spec):
        dialect = replace(dialect, named=True)
        raw = _collect(text, dialect, spec)
    if dialect.titles:
        raw = replace(
            raw, notes=[f": the lines above line {line} were taken for a title", *raw.notes]
        )

    width = len(raw.names)
    if dialect.named and not first[0] and headers.is_numbering(first[1:]):
        return replace(raw, fillers=[0])
    if dialect.named and not (headers.is_numbering(first) and width > 1):
        return replace(raw, names=first)
    if spec.given_names and not dialect.named:  # say which name is not on the first line
        headers.by_header(first, line, spec)
    has_arrows = width > 2 and bool(raw.lines) and _ARROWS.issuperset(raw.texts(1))
    return replace(raw, fillers=[1] * has_arrows)


def _collect(text: str, dialect: Dialect, spec: ColumnSpec) -> RawTable:
    """The rows below the header, or all rows if no header is known."""
    first_line, first_text, first_cells = dialect.first
    needed = len(spec.required)
    width = max(len(first_cells), needed)
    header = first_text if dialect.named else None
    start = first_line + dialect.named
    flat: list[str] = []  # one list, because a million small ones keep the collector busy
    lines: list[int] = []
    dropped: Counter[str] = Counter()
    bad: dict[int, str] = {}
    widths: set[int] = set()
    warnings = []
    # Quoted, the word would be an id for certain.
    last = text[-limits.MAX_LINE_BYTES :].rstrip("\r\n\t ,;")
    last = last[max(last.rfind("\n"), last.rfind("\r")) + 1 :].strip()
    total = last if TOTAL.match(last.lstrip(",;|")) else None
    has_hashtags = _has_hashtags(text, dialect, spec)
    top, plain = (text, []) if total else _plain_rows(text, dialect, width)
    for row in split_rows(top, dialect.separator, bad):
        line, bare, cells = row
        if bare.startswith(COMMENT_MARKS) and not (has_hashtags and _is_hashtag(bare)):
            has_shape_of_row = needed <= filled_width(cells) <= width and not is_comment(bare)
            if has_shape_of_row and (line >= start or not dialect.named):
                bad[line] = comment_or_row(row).cause
        elif line < start:
            continue
        elif bare == header:
            dropped["repeated header"] += 1
        elif not lines and "---" in bare and _RULE.fullmatch(bare):
            continue
        elif not lines and bare[0] == "-" and set(cells[:needed]) == {"-"}:
            bad[line] = "this looks like a row of units or dashes; delete it"
        else:
            if total and lines and bare.rstrip("\t ,;") == total:
                total = None
                word = next(filter(None, cells))
                if TOTAL.fullmatch(word) and word not in flat:
                    is_own_sum = spec.options.lacks_owner and _sums_up(cells, flat, width)
                    if is_own_sum or _is_total(cells, flat[cells.index(word) :: width], spec):
                        dropped["row of totals"] += 1
                        continue
                    warnings.append(
                        f", line {line}: {show(word)} was read as a row, not as a total"
                    )
            if len(cells) != width:
                count = filled_width(cells)
                widths |= {count, filled_width(first_cells)}
                cut_off = len(cells) < filled_width(first_cells) and text.endswith(bare)
                if cause := _misfit(count, width, dialect, needed, cut_off and line != first_line):
                    bad[line] = cause
                    continue
                cells = cells[:count] + [""] * (width - count)
            flat += cells
            lines.append(line)
    columns = [flat[at::width] + plain[at::width] for at in range(width)]
    below = range(first_line + 1, first_line + 1 + len(plain) // width)
    if below and lines in ([], [first_line]):
        numbers: Sequence[int] = range(below.start - len(lines), below.stop)
    else:
        numbers = [*lines, *below]
    return RawTable(
        names=range(1, width + 1),
        cells=lambda at, _: columns[at],
        lines=numbers,
        bad_rows=bad,
        widths=widths,
        header_line=first_line,
        unit="line",
        separator=dialect.separator,
        dropped=dropped,
        warnings=warnings,
    )


def _plain_rows(text: str, dialect: Dialect, width: int) -> tuple[str, list[str]]:
    """The text down to the first row, and all the cells below it, if those can be split in bulk.

    That takes full rows with no quote, padding, comment or second header, as large files have.
    Otherwise this is the whole text, and no cells.
    """
    first_line, first_text, _ = dialect.first
    top = re.match(rf'(?:[^\r\n"]*+(?:\r\n?+|\n)){{{first_line}}}', text)
    if not top or (dialect.named and text.find(first_text, top.end()) >= 0):
        return text, []
    mark = re.escape(dialect.separator)
    cell, between = rf'[^\s"\0{mark}]++', r"[ \t]++" if dialect.separator == SPACES else mark
    rows = re.compile(rf"(?:(?=\w){cell}(?:{between}{cell}){{{width - 1}}}(?:\r?\n|\Z))*+")
    cells: list[str] = []
    shared: dict[str, str] = {}  # equal cells become one object
    start = top.end()
    while start < len(text):
        end = text.find("\n", start + _BLOCK) + 1 or len(text)
        if not rows.fullmatch(text, start, end):
            return text, []
        block = text[start:end].replace(dialect.separator, " ").split()
        cells += map(shared.setdefault, block, block)
        start = end
    return top[0], cells


def _is_hashtag(cell: str) -> bool:
    return cell.startswith("#") and not is_comment(cell)


def _has_hashtags(text: str, dialect: Dialect, spec: ColumnSpec) -> bool:
    """Whether a # starts ids: below a header, in most rows or in a second column of nodes."""
    top = text[: limits.MAX_LINE_BYTES]
    if not dialect.named or "#" not in top or dialect.first[1].startswith(COMMENT_MARKS):
        return False
    below = (
        cells
        for line, _, cells in split_rows(top, dialect.separator, {})
        if line > dialect.first[0]
    )
    rows = [cells for cells in islice(below, SAMPLE_ROWS) if len(cells) == len(dialect.first[2])]
    if spec.is_graph and any(_is_hashtag(cell) for cells in rows for cell in cells[1:2]):
        return True
    words = [cells[0] for cells in rows if _is_hashtag(cells[0]) and not cells[0][1:].isdigit()]
    return 2 * len(words) > len(rows) or all(_is_hashtag(cells[0]) for cells in rows)


def _is_total(cells: list[str], above: list[str], spec: ColumnSpec) -> bool:
    """Whether a last line that starts with such a word cannot be a row like the others."""
    too_few = sum(map(bool, cells[: len(spec.required)])) < len(spec.required)
    return too_few or (len(above) > 1 and all(map(str.isdigit, above[1:])))


def _sums_up(cells: list[str], flat: list[str], width: int) -> bool:
    """Whether a cell is its column's sum or mean. One user's total lacks no cell of a row."""
    for at, cell in enumerate(cells[:width]):
        try:
            shown, *above = (float(each.replace(",", ".")) for each in (cell, *flat[at::width]))
        except ValueError:
            continue
        decimals = len(cell.replace(",", ".").partition(".")[2])
        rounding = 0.51 * 10.0 ** -max(decimals, 1)
        if len(above) > 1 and any(abs(shown - sum(above) / n) < rounding for n in (1, len(above))):
            return True
    return False


def _misfit(count: int, width: int, dialect: Dialect, needed: int, cut_off: bool) -> str | None:
    """Spreadsheets add or leave out blank cells at a row's end. Nothing else is mended."""
    found = f"has {counted(count, 'cell')}"
    expected = f"line {dialect.first[0]} has {len(dialect.first[2])}"
    if count > width:
        return f"{found}, but {expected}; quote any cell that holds the separator"
    if cut_off:
        return f"{found}, but {expected}; the file seems to be cut off"
    if count < needed:
        return f"{found}, but {needed} are needed"
    return f"{found}, but {expected}" if dialect.separator == SPACES else None


def _matrix_market(text: str, banner: re.Match[str], spec: ColumnSpec) -> RawTable | None:
    if banner[1].lower() != "coordinate":
        raise ParseError(1, "this is a dense Matrix Market array; save it in coordinate form")
    sizes = _COMMENTED_SIZES.match(text)
    if not sizes or int(sizes[4]) != sum(1 for _ in _ENTRY.finditer(text)):
        sizes = _SIZES.match(text)
    if not sizes:
        raise ParseError(1, "this Matrix Market file lacks its line of rows, columns and entries")
    height, width, entries = map(int, sizes.groups()[1:])
    symmetric = "symmetric" in banner[2].lower()
    if symmetric and not spec.is_graph:
        raise ParseError(1, f"a symmetric matrix is no table of {spec.schema.name}")
    raw = _raw_table(text[: sizes.start(1)] + text[sizes.end(1) :], spec)
    if raw is None:
        return None
    if (found := len(raw.lines) + len(raw.bad_rows)) != entries:
        raise ParseError(
            None, f"declares {entries:,} entries, but has {found:,}; it may be cut off"
        )
    raw = replace(raw, undirected=symmetric, is_table=True)
    if not spec.is_graph:
        return raw
    if height != width:
        return replace(raw, warnings=[f": a matrix of {height:,} by {width:,} is {_BIPARTITE}"])
    named = {*raw.texts(0), *raw.texts(1)}
    if not len(named) < height <= _MOST_LONE_NODES * len(named):
        lone = height - len(named)
        return replace(
            raw, notes=[f": the {lone:,} nodes without an edge were left out"] * (lone > 0)
        )
    first = 0 if "0" in named else 1
    nodes = [str(node) for node in range(first, first + height)]
    return replace(raw, nodes=nodes) if named.issubset(nodes) else raw


def _without_edge_data(text: str) -> str:
    """`networkx.write_edgelist` ends each line in a dict, and quotes none of its separators."""
    first = _FIRST_ROW.match(text)
    assert first is not None  # the pattern also matches nothing
    if _TUPLES.match(first[1]):
        cause = "its nodes are tuples, which hold the separator; separate them with tabs"
        raise ParseError(None, cause)
    if not _ENDS_IN_A_DICT.fullmatch(first[1]):
        return text
    if not set(first[1].partition("{")[0]) & set('\t,;"') and (
        spaced := _SPACED_NAMES.search(text)
    ):
        line = text.count("\n", 0, spaced.start()) + 1
        raise ParseError(line, "the names of its nodes hold spaces; separate the nodes with tabs")
    return _DICTS.sub(r"\1", text)
