"""From a networkx graph to a sheet: its edges, or for labels its nodes. It is only read."""

from dataclasses import replace
from typing import Any

import networkx

from veilmesh.peers.tables import headers, limits
from veilmesh.peers.tables.headers import Wanted
from veilmesh.peers.tables.problems import Unreadable, show
from veilmesh.peers.tables.sheet import Sheet
from veilmesh.peers.tables.values import as_cells
from veilmesh.protocols.core.schemas import EDGES, FRIENDS, LABELS
from veilmesh.protocols.core.tables import Column


def graph_sheet(graph: networkx.Graph, wanted: Wanted) -> Sheet:
    if wanted.schema not in (EDGES, FRIENDS, LABELS):
        raise Unreadable(
            None,
            f"this is a graph, but a table of {wanted.schema.name} is needed, with "
            f"{wanted.header}; networkx.to_pandas_edgelist makes a table of a graph",
        )
    limits.check_shape(max(len(graph), graph.number_of_edges()), 2)
    ids = _ids(graph)
    if wanted.schema == LABELS:
        return _labels(graph, ids, wanted)
    ends = [[ids[edge[end]] for edge in graph.edges()] for end in (0, 1)]
    names = [column.name for column in wanted.required]
    return Sheet(
        names=names,
        positions=headers.by_header(names, None, wanted)[0],
        cells=lambda at, _: ends[at],
        lines=range(1, len(ends[0]) + 1),
        nodes=list(ids.values()),
        undirected=not graph.is_directed(),
    )


def _ids(graph: networkx.Graph) -> dict[Any, str]:
    try:
        ids = dict(zip(graph, as_cells(graph, Column("node")), strict=True))
    except Unreadable as problem:
        raise Unreadable(None, problem.cause) from None
    holders: dict[str, Any] = {}
    for node, text in ids.items():
        if not text:
            raise Unreadable(None, f"the node {node!r} has no name")
        if holders.setdefault(text, node) is not node:
            raise Unreadable(None, f"two nodes are both {show(text)} as text; rename one")
    return ids


def _labels(graph: networkx.Graph, ids: dict[Any, str], wanted: Wanted) -> Sheet:
    attributes = list(dict.fromkeys(key for _, own in graph.nodes(data=True) for key in own))
    if "label" in attributes and "label" not in wanted.given:
        captions = {str(caption) for _, caption in graph.nodes(data="label")}
        if len(captions) == len(graph):  # Gephi's name for each node's caption
            attributes.remove("label")
    limits.check_shape(0, len(attributes))
    names = ["node", *map(str, attributes)]
    positions, assumed = headers.by_header(names, None, wanted)
    columns = {}
    for name, at in positions.items():
        values = (
            (value for _, value in graph.nodes(data=attributes[at - 1])) if at else ids.values()
        )
        try:
            columns[at] = as_cells(values, Column(name))
        except Unreadable as problem:
            raise Unreadable(None, problem.cause) from None
    rows = [row for row, label in enumerate(columns[positions["label"]]) if label]
    sheet = Sheet(
        names=names,
        positions=positions,
        cells=lambda at, _: [columns[at][row] for row in rows],
        lines=[row + 1 for row in rows],
        notes=[f": {assumed}"] * bool(assumed),
        nodes=list(ids.values()),
    )
    unlabelled = len(graph) - len(rows)
    return replace(sheet, dropped={"node without a label": unlabelled}) if unlabelled else sheet
