"""From a file, a DataFrame or a graph to a sheet, by way of the module for its format."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from veilmesh.peers.tables import delimited, formats, limits
from veilmesh.peers.tables.files import load_bytes
from veilmesh.peers.tables.headers import Wanted
from veilmesh.peers.tables.problems import Unreadable
from veilmesh.peers.tables.sheet import Sheet
from veilmesh.peers.tables.text import decode


def open_sheet(content: Any, wanted: Wanted) -> Sheet | None:
    """Each format's library is imported only when it is met."""
    if isinstance(content, Path):
        return _file_sheet(load_bytes(content), wanted)
    if _is_a(content, "pandas", "DataFrame"):
        from veilmesh.peers.tables.frames import frame_sheet

        return frame_sheet(content, wanted)
    if _is_a(content, "networkx", "Graph"):
        from veilmesh.peers.tables.graphs import graph_sheet

        return graph_sheet(content, wanted)
    kind = type(content)
    name = f"{kind.__module__.partition('.')[0]}.{kind.__name__}".removeprefix("builtins.")
    cause = f"give a path, a pandas DataFrame or a networkx graph, not {name}"
    if _is_a(content, "pandas", "Series"):
        cause += f"; .reset_index() makes a DataFrame, whose columns can be {wanted.header}"
    raise Unreadable(None, cause)


def _is_a(content: object, library: str, name: str) -> bool:
    return library in sys.modules and isinstance(content, getattr(sys.modules[library], name))


def _file_sheet(data: bytes, wanted: Wanted) -> Sheet | None:
    if formats.is_parquet(data):
        from veilmesh.peers.tables.parquet import parquet_sheet

        return parquet_sheet(data, wanted)
    formats.refuse_other_binary(data)
    text, encoding = decode(data)
    notes = [" is not UTF-8, so it was read as Windows-1252"] * (encoding == "cp1252")
    if (kind := formats.text_format(text)) == "delimited":
        delimited.check_lines(data)
        sheet = delimited.text_sheet(text, wanted)
    else:
        limits.check_bytes(len(data), "this graph file", limits.MAX_GRAPH_BYTES)
        from veilmesh.peers.tables.graph_files import parse_graph
        from veilmesh.peers.tables.graphs import graph_sheet

        graph, remarks = parse_graph(text, kind)
        notes += remarks
        sheet = graph_sheet(graph, wanted)
    return sheet and replace(sheet, notes=[*notes, *sheet.notes])
