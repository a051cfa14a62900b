"""A DataFrame or a graph, as a file from which a run's process makes one that reads alike.

Values travel as the text that the table reader makes of them.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from veilmesh.peers.tables.source import ParseError
from veilmesh.peers.tables.typed import as_cells, series_cells
from veilmesh.protocols.core.tables import Column

_ANY = Column("value", "text")


class _Frame(msgspec.Struct, tag=True):
    rows: int
    columns: list[tuple[int | str, list[str]]]
    index: list[tuple[int | str | None, list[int | float | str]]]


class _Graph(msgspec.Struct, tag=True):
    directed: bool
    nodes: list[tuple[str, dict[str, str]]]
    edges: list[tuple[str, str]]


def save(table: Any, path: Path) -> None:
    """For a table that has been read without error."""
    path.write_bytes(
        msgspec.msgpack.encode(_frame(table) if hasattr(table, "iloc") else _graph(table))
    )


def load(path: Path) -> object:
    saved = msgspec.msgpack.decode(path.read_bytes(), type=_Frame | _Graph)
    if isinstance(saved, _Graph):
        import networkx

        graph = networkx.MultiDiGraph() if saved.directed else networkx.MultiGraph()
        graph.add_nodes_from(saved.nodes)
        graph.add_edges_from(saved.edges)
        return graph
    import pandas

    frame = pandas.DataFrame(
        dict(enumerate(cells for _, cells in saved.columns)), range(saved.rows)
    )
    frame.columns = [label for label, _ in saved.columns]
    if saved.index:
        frame = frame.set_index([pandas.Index(cells, name=name) for name, cells in saved.index])
    return frame


def _frame(frame: Any) -> _Frame:
    def column(series: Any) -> list[str]:
        return _or_blank(lambda: series_cells(series, _ANY), len(frame))

    index = frame.index
    levels: list[tuple[int | str | None, list[Any]]] = [
        (None if name is None else _label(name), column(index.get_level_values(at).to_series()))
        for at, name in enumerate(index.names)
        if name is not None or index.inferred_type in ("string", "categorical")
    ]
    if not levels and index.dtype.kind in "iuf":  # the rows of a matrix, which must stay numbers
        levels = [(None, index.tolist())]
    return _Frame(
        len(frame), [(_label(label), column(own)) for label, own in frame.items()], levels
    )


def _graph(graph: Any) -> _Graph:
    def text(value: object) -> str:
        return _or_blank(lambda: as_cells([value], _ANY), 1)[0]

    ids = {node: text(node) for node in graph}
    return _Graph(
        graph.is_directed(),
        [
            (ids[node], {str(key): text(value) for key, value in own.items()})
            for node, own in graph.nodes(data=True)
        ],
        [(ids[source], ids[target]) for source, target in graph.edges()],
    )


def _or_blank(spell: Callable[[], list[str]], count: int) -> list[str]:
    """What cannot be spelt is of a column that nothing reads."""
    try:
        return spell()
    except ParseError:
        return [""] * count


def _label(label: object) -> int | str:
    return label if type(label) is int else str(label)
