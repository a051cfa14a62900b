"""Ids that a program or a typist has changed. Any text is a valid id, so most get only a note."""

import re
import unicodedata
from collections.abc import Iterator, Sequence

from veilmesh.peers.tables.numbers import BLANKS
from veilmesh.peers.tables.problems import Unreadable, show

SPREADSHEET_ERROR = re.compile(r"#(N/A|NV|NAME\?|(DIV/0|NULL|NUM|REF|VALUE|SPILL|WERT|BEZUG)!)")

_REFORMATTED = re.compile(
    r"[0-9]+[.,]00?|[0-9]([.,][0-9]+)?[eE]\+[0-9]+|"
    r"[1-9][0-9]{0,2}([., '’\u00a0\u202f][0-9]{3}){1,2}"
)
# As a spreadsheet shows a number of twelve digits or more.
_ROUNDED = re.compile(r"[1-9](?:[.,]([0-9]+))?E\+(1[1-9]|[2-9][0-9])")


def check_ids(cells: list[str], lines: Sequence[int], name: str) -> Iterator[tuple[int, str]]:
    """Refuses ids that have been lost. Yields the lines of doubtful ones, with the doubt."""
    distinct = dict.fromkeys(cells)
    words = [cell for cell in distinct if cell and not (cell.isdigit() and cell.isascii())]

    def line(cell: str) -> int:
        return lines[cells.index(cell)]

    for cell in filter(SPREADSHEET_ERROR.fullmatch, words):
        raise Unreadable(line(cell), f"{name} {show(cell)} is a spreadsheet's error; correct it")
    reformatted = list(filter(_REFORMATTED.fullmatch, words))
    for cell in reformatted:
        if (rounded := _ROUNDED.fullmatch(cell)) and len(rounded[1] or "") < int(rounded[2]):
            raise Unreadable(
                line(cell),
                f"{name} {show(cell)} has been rounded by a spreadsheet, so different ids may have "
                "become one; export it again from the original, with the column as text",
            )
    if reformatted:
        yield (
            line(reformatted[0]),
            f"{name} {show(reformatted[0])} looks like a reformatted number. Ids are text, so it "
            "matches only ids that are spelled the same",
        )
    elif 0 < len(words) <= 2 <= len(distinct) - len(words) and len(cells) > 3:
        for cell in words:
            cause = "stands for no id" if cell.lower() in BLANKS else "is a title or a total"
            yield (
                line(cell),
                f"{show(cell)} was read as the {name}, though the others are numbers. If it "
                f"{cause}, delete the row",
            )
    else:
        yield from _spelled_two_ways(cells, lines, name, words)


def _spelled_two_ways(
    cells: list[str], lines: Sequence[int], name: str, words: Sequence[str]
) -> Iterator[tuple[int, str]]:
    """The first two of `words` that a person would take for one."""
    seen: dict[str, str] = {}
    for word in words:
        folded = unicodedata.normalize("NFKC", word).casefold().strip(" .")
        if (other := seen.setdefault(folded, word)) != word:
            yield (
                lines[cells.index(word)],
                f"{name} {show(word)} is not spelled as {show(other)} is, so they count as two",
            )
            return
