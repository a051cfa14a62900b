"""Ids are read as text. This finds the values that a DataFrame or a graph had for them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from veilmesh.peers.tables.typed import as_cells
from veilmesh.protocols.core.tables import Column
from veilmesh.sim.results.summary import Data

GivenIds = Mapping[str, Mapping[str, Any]]  # by an output's column, and then by text

_OUTPUT_COLUMNS = {
    "user": "user", "friend": "user", "item": "item",
    "source": "node", "target": "node", "node": "node",
}  # fmt: skip


def given_ids(read: Data | None, data: object, side: Mapping[str, object]) -> GivenIds:
    """Where two tables have one id in different types, the main one decides."""
    ids: dict[str, dict[str, Any]] = defaultdict(dict)
    if read is not None:
        tables = [(side[option], read.side[option]) for option in side if option in read.side]
        for table, figures in (*tables, (data, read)):
            for name, values in _id_columns(table, figures):
                texts = as_cells(values, Column(name))
                ids[_OUTPUT_COLUMNS[name]].update(zip(texts, values, strict=True))
    return dict(ids)


def _id_columns(table: Any, figures: Data) -> Iterator[tuple[str, list[Any]]]:
    taken = {name: at for name, at in figures.columns.items() if name in _OUTPUT_COLUMNS}
    if hasattr(table, "is_directed"):
        yield from ((name, list(table)) for name in list(taken)[:1])
    elif hasattr(table, "iloc"):
        levels = [name for name in table.index.names if name is not None and name not in table]
        columns = [(name, table.index.get_level_values(name)) for name in levels]
        columns += table.items()
        found = {str(name): values for name, values in columns}
        found_at = {at: values for at, (_, values) in enumerate(columns, 1)}
        for name, at in taken.items():
            values = found.get(at) if isinstance(at, str) else found_at.get(at)
            if values is not None:
                yield name, values.dropna().drop_duplicates().tolist()


def restored(texts: list[str], ids: Mapping[str, Any]) -> list[Any]:
    """An id that only a file had, such as an item of the catalogue, follows the others' type."""
    whole = all(type(value) is int for value in ids.values())

    def of_file(text: str) -> object:
        return int(text) if whole and text.isdecimal() and str(int(text)) == text else text

    return [ids[text] if text in ids else of_file(text) for text in texts]
