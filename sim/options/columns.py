"""The options that say how to read tables. They are kept as text, so a command can repeat them."""

import csv
import io
from collections.abc import Iterator, Mapping

from veilmesh.protocols.core.errors import InputError

COLUMNS_HELP = (
    "Which column is which, by header or by position from 1: user=uid,item=3. "
    "test.user=id is for one table; time= leaves a column out."
)
LAYOUT_HELP = (
    "table: a record on each line. lists: an id and then its list, or a community, on each line. "
    "matrix: a grid. labels=lists is for one table."
)
SKIP_HELP = "Drop and count the rows that cannot be read."
DATE_ORDER_HELP = "Whether 01/02/2024 has the day or the month first."
LAYOUTS = ("table", "lists", "matrix")


def parse_layouts(text: str | None) -> dict[str, str]:
    """By the table's name, and under "" for a layout that names no table."""
    chosen: dict[str, str] = {}
    for pair in filter(None, (text or "").split(",")):
        table, _, layout = map(str.strip, pair.rpartition("="))
        if layout not in LAYOUTS:
            raise InputError(f"--layout must be table, lists or matrix, not {layout[:60]!r}")
        if chosen.setdefault(table, layout) != layout:
            raise InputError(f"--layout gives {table or 'the data'} two layouts")
    return chosen


def parse_columns(text: str | None) -> dict[str, str]:
    """A pair that holds a comma goes in double quotes, as in CSV."""
    try:
        pairs = next(csv.reader([text or ""], skipinitialspace=True), [])
    except csv.Error:
        pairs = [text or ""]
    chosen: dict[str, str] = {}
    for pair in filter(None, pairs):
        name, equals, column = map(str.strip, pair.partition("="))
        if not (name and equals):
            raise InputError(f"--columns takes pairs such as user=uid,item=3, not {pair[:60]!r}")
        if chosen.setdefault(name, column) != column:
            raise InputError(f"--columns gives {name} twice")
    return chosen


def spell_columns(chosen: Mapping[object, object]) -> str:
    """The text for a dict, or for a table in a TOML file."""
    text = io.StringIO()
    csv.writer(text).writerow(_pairs(chosen, ""))
    return text.getvalue().removesuffix("\r\n")


def _pairs(chosen: Mapping[object, object], prefix: str) -> Iterator[str]:
    for name, column in chosen.items():
        if isinstance(column, Mapping) and not prefix:
            yield from _pairs(column, f"{name}.")
        elif column is None or (isinstance(column, str | int) and not isinstance(column, bool)):
            yield f"{prefix}{name}={'' if column is None else column}"
        else:
            kind = type(column).__name__
            raise InputError(f"--columns: {prefix}{name} takes a header or a position, not {kind}")


def split_columns(chosen: Mapping[str, str], table: str) -> tuple[dict[str, str], dict[str, str]]:
    """The pairs that name no table, and those that name this one."""
    general = {name: column for name, column in chosen.items() if "." not in name}
    prefix = f"{table}."
    own = {name[len(prefix) :]: at for name, at in chosen.items() if name.startswith(prefix)}
    return general, own
