"""`--columns`, as text and as pairs. It is kept as text, so that a command can repeat it."""

import csv
import io
from collections.abc import Iterator, Mapping

from veilmesh.protocols.core.errors import InputError

COLUMNS_HELP = (
    "Which column is which, by header or by position from 1: user=uid,item=3. "
    "test.user=id is for one table; time= leaves a column out."
)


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
