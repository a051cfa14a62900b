"""A partner's columns, which are read as text, as numbers or categories."""

from collections.abc import Sequence

from veilmesh.peers.tables.numbers import BLANKS, is_number, parse_numbers
from veilmesh.peers.tables.problems import Unreadable
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.tables import Column, Rows, Table

_BLANKS = BLANKS | {"?"}
_NUMERIC_SHARE = 0.9  # above it, a word is a slip and not a category


def typed_features(table: Table) -> Rows:
    """Every column but `user` holds floats or text, and None for a blank."""
    try:
        return {
            name: cells if name == "user" else _typed(name, cells, table.lines)
            for name, cells in table.columns.items()
        }
    except Unreadable as problem:
        raise InputError(f"{table.source}, {table.unit} {problem.line}: {problem.cause}") from None


def _typed(
    name: str, column: Sequence[str | None], lines: Sequence[int]
) -> Sequence[float | str | None]:
    cells = [(cell or "").strip() for cell in column]
    cells = ["" if cell.lower() in _BLANKS else cell for cell in cells]
    filled = list(filter(None, cells))
    if sum(map(is_number, filled)) > _NUMERIC_SHARE * len(filled):
        return parse_numbers(cells, lines, Column(name, "number", required=False), ",")
    return [cell or None for cell in cells]
