"""From text to rows of cells.

The `csv` module will not do: it has no `::` or runs of spaces, and it forgets whether a cell was
quoted, which is what tells padding from an id and a comment from a row.
"""

import io
import re
from collections.abc import Iterator
from functools import cache

from veilmesh.peers.tables.limits import MAX_LINE_BYTES
from veilmesh.peers.tables.source import ParseError

SPACES = " "  # any run of spaces and tabs
SEPARATORS = ("\t", "::", ";", ",", "|", SPACES)
COMMENT_MARKS = ("#", "%", "// ", "```")

# Its first line's number, that line without padding, and its cells. Plain tuples, for speed.
Row = tuple[int, str, list[str]]

_QUOTED_BODY = re.compile(r'(?:[^"]++|"")*+')
_UNSPACED = re.compile(r"[^ \t]+")


def split_rows(text: str, separator: str, bad: dict[int, str] | None = None) -> Iterator[Row]:
    """Every row with something in it. A comment is a row too, and never spans lines.

    A line that cannot be split goes into `bad` with its cause, or without that raises.
    """
    lines = _Lines(text)
    width = 0
    for number, line in lines:
        bare = line.strip()
        try:
            if '"' in line and not bare.startswith(COMMENT_MARKS):
                cells = _split_quoted(line, separator, number, lines, width)
            elif "\0" in line:
                raise ParseError(number, "holds a zero byte, so it is not text; save it as UTF-8")
            elif separator == SPACES:
                cells = bare.split() if bare.isascii() else _UNSPACED.findall(bare)
            else:
                cells = list(map(str.strip, line.split(separator)))
        except ParseError as problem:
            if bad is None:
                raise
            bad[number] = problem.cause
            lines.give_back()
            continue
        if any(cells):
            width = len(cells)
            yield number, bare, cells


class _Lines:
    """Numbered lines. A quoted cell borrows those that follow, and returns them if it fails."""

    def __init__(self, text: str) -> None:
        self._file = io.StringIO(text, newline="")
        self._unread = enumerate(self._file, 1)
        self._returned: list[tuple[int, str]] = []
        self.borrowed: list[tuple[int, str]] = []

    def __iter__(self) -> Iterator[tuple[int, str]]:
        for numbered in self._unread:
            yield numbered
            while self._returned:
                yield self._returned.pop()

    def peek(self) -> str:
        start = self._file.tell()
        line = self._file.readline()
        self._file.seek(start)
        return line

    def borrow(self) -> str:
        """A line is lent only once, so that bad quotes cannot make reading quadratic."""
        if self._returned or not (numbered := next(self._unread, None)):
            return ""
        self.borrowed.append(numbered)
        return numbered[1]

    def give_back(self) -> None:
        self._returned += reversed(self.borrowed)
        self.borrowed.clear()


def is_comment(line: str) -> bool:
    """Whether a line that starts with a comment mark cannot be a row with an id such as `#x`."""
    return len(line) == 1 or line[1] in " \t#%/`!=-*"


def filled_width(cells: list[str]) -> int:
    """How many cells there are, without the blanks that spreadsheets add at the end."""
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width


@cache
def _patterns(separator: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """An opening quote; and the text up to the next separator, which is captured if present."""
    if separator == SPACES:
        return re.compile(r'[ \t]*"'), re.compile(r"([^ \t\r\n]*+)([ \t]++(?![\r\n]|$))?")
    mark = re.escape(separator)
    return re.compile(' *"'), re.compile(rf"((?:(?!{mark})[^\r\n])*)({mark})?")


@cache
def _well_quoted(separator: str) -> re.Pattern[str]:
    mark = re.escape(separator)
    cell = rf'(?:"(?:[^"]++|"")*+"|(?:(?!{mark})[^"])*+)'
    return re.compile(rf"{cell}(?:{mark}{cell})*+")


def _split_quoted(line: str, separator: str, number: int, lines: _Lines, width: int) -> list[str]:
    """`width` is that of the row above."""
    lines.borrowed.clear()
    whole = line.rstrip("\r\n")
    if whole[0] == whole[-1] == '"' and len(whole) > 1:
        cells = whole[1:-1].split(f'"{separator}"')
        if whole.count('"') == 2 * len(cells):
            return cells

    if '\\"' in whole and not _well_quoted(separator).fullmatch(whole):
        doubled = whole.replace('\\"', '""')
        line = doubled if _well_quoted(separator).fullmatch(doubled) else line
    # Writers that use these separators seldom quote, so between two whole rows a quote is text.
    stands_alone = (
        separator in ("\t", "::")
        and line != whole
        and 0 < line.count(separator) == width - 1
        and (not (below := lines.peek()) or below.count(separator) == width - 1)
    )
    opening, rest_of_cell = _patterns(separator)
    cells = []
    position = len(line) - len(line.lstrip()) if separator == SPACES else 0
    while True:
        quoted, first_line = None, line
        opened = opening.match(line, position)
        if opened and not (stands_alone and _QUOTED_BODY.fullmatch(line, opened.end())):
            quoted, line, position = _read_quoted(line, opened.end(), number, lines)
        rest = rest_of_cell.match(line, position)
        assert rest is not None  # the pattern also matches nothing
        if quoted is None:
            cells.append(rest[1].strip())
        elif not rest[1].strip():
            cells.append(quoted)
        elif line is first_line and separator not in quoted:
            cells.append(f'"{quoted}"{rest[1].rstrip()}')  # the quotes were part of the text
        else:
            raise ParseError(number, "text follows a closing quote; double any quote in a cell")
        if rest[2] is None:
            return cells
        position = rest.end()


def _read_quoted(line: str, position: int, number: int, lines: _Lines) -> tuple[str, str, int]:
    """A quoted cell's text, the line on which it ends, and the position after its quote."""
    parts, length = [], 0
    while length <= MAX_LINE_BYTES:
        body = _QUOTED_BODY.match(line, position)
        assert body is not None  # the pattern also matches nothing
        parts.append(body[0])
        if body.end() < len(line):
            return "".join(parts).replace('""', '"'), line, body.end() + 1
        length += len(body[0])
        if not (line := lines.borrow()):
            break
        position = 0
    raise ParseError(number, "a quote opens here and is never closed")
