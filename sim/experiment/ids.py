"""Ids are read as text. This finds the values that a DataFrame or a graph had for them."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from veilmesh.peers.tables.source import ParseError
from veilmesh.peers.tables.typed import as_cells
from veilmesh.protocols.core.tables import Column
from veilmesh.sim.options.columns import parse_layouts
from veilmesh.sim.results.summary import Data

GivenIds = Mapping[str, Mapping[str, Any]]  # by an output's column, and then by text

_OUTPUT_COLUMNS = {
    "user": "user", "friend": "user", "item": "item",
    "source": "node", "target": "node", "node": "node",
}  # fmt: skip


def given_ids(
    read: Data | None, data: object, side: Mapping[str, object], layout: str | None
) -> GivenIds:
    """Where two tables have one id in different types, the main one decides."""
    ids: dict[str, dict[str, Any]] = defaultdict(dict)
    if read is None:
        return {}
    layouts = parse_layouts(layout)
    tables = [
        (side[name], read.side[name], layouts.get(name)) for name in side if name in read.side
    ]
    for table, figures, own in (*tables, (data, read, layouts.get("data", layouts.get("")))):
        for name, values in _id_columns(table, figures, own):
            for value in values:
                with suppress(ParseError):  # its row was skipped
                    ids[_OUTPUT_COLUMNS[name]][as_cells([value], Column(name))[0]] = value
    return dict(ids)


def _id_columns(
    table: Any, figures: Data, layout: str | None
) -> Iterator[tuple[str, Iterable[object]]]:
    """The first of a pair of ids comes last, as blanks turn the other into floats more often."""
    taken = [(name, at) for name, at in figures.columns.items() if name in _OUTPUT_COLUMNS]
    if hasattr(table, "is_directed"):
        yield from ((name, list(table)) for name, _ in taken[:1])
    elif hasattr(table, "iloc"):
        levels = [name for name in table.index.names if name is not None and name not in table]
        columns = [(name, table.index.get_level_values(name)) for name in levels]
        columns += table.items()
        found: dict[str | int, Any] = {str(name): values for name, values in columns}
        found |= {at: values for at, (_, values) in enumerate(columns, 1)}
        for place, (name, at) in reversed(list(enumerate(taken))):
            if at in found:
                yield name, _distinct(found[at])
            elif layout == "matrix":
                yield name, _distinct(table.columns if place else table.index)
            elif layout == "lists":
                for _, values in columns[1:] if place else columns[:1]:
                    yield name, _distinct(values)


def _distinct(column: Any) -> Iterable[object]:
    """With `--layout lists`, a cell can hold many ids."""
    cells = column.dropna().tolist()
    ids = (one for cell in cells for one in (cell if isinstance(cell, list | set) else [cell]))
    return dict.fromkeys(one for one in ids if isinstance(one, Hashable))


def restored(texts: list[str], ids: Mapping[str, Any]) -> list[Any]:
    """An id that only a file had, such as an item of the catalogue, follows the others' type."""
    whole = all(type(value) is int for value in ids.values())

    def of_file(text: str) -> object:
        return int(text) if whole and text.isdecimal() and str(int(text)) == text else text

    return [ids[text] if text in ids else of_file(text) for text in texts]
