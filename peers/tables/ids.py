"""Ids that a program has taken for numbers. Any other text is a valid id."""

import re
from collections.abc import Iterator, Sequence

from veilmesh.peers.tables.problems import Unreadable, show

_REFORMATTED = re.compile(r"[0-9]+\.0|[0-9]([.,][0-9]+)?[eE]\+[0-9]+")
# As a spreadsheet shows a number of twelve digits or more.
_ROUNDED = re.compile(r"[1-9](?:[.,]([0-9]+))?E\+(1[1-9]|[2-9][0-9])")


def check_ids(cells: list[str], lines: Sequence[int], name: str) -> Iterator[tuple[int, str]]:
    """Refuses ids that have lost digits. Yields the lines of doubtful ones, with the doubt."""
    reformatted = list(filter(_REFORMATTED.fullmatch, dict.fromkeys(cells)))
    for cell in reformatted:
        if (rounded := _ROUNDED.fullmatch(cell)) and len(rounded[1] or "") < int(rounded[2]):
            raise Unreadable(
                lines[cells.index(cell)],
                f"{name} {show(cell)} has been rounded by a spreadsheet, so different ids may have "
                "become one; export it again from the original, with the column as text",
            )
    if reformatted:
        yield (
            lines[cells.index(reformatted[0])],
            f"{name} {show(reformatted[0])} looks like a reformatted number. Ids are text, so it "
            "matches only ids that are spelled the same",
        )
    if len(cells) > 3 and all(map(str.isdigit, cells[1:-1])):
        for row in (0, -1):
            if not cells[row].isdigit():
                yield (
                    lines[row],
                    f"{show(cells[row])} was read as the {name}, though the others are numbers. "
                    "If this line is a title or a total, delete it",
                )
