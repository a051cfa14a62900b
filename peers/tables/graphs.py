"""networkx graphs, GML and GraphML: their edges, or for labels their nodes."""

import re
import warnings
from collections import Counter
from collections.abc import Iterable
from typing import Any

import networkx

from veilmesh.peers.tables import headers, limits
from veilmesh.peers.tables.headers import ColumnSpec
from veilmesh.peers.tables.opening import GML_OPENING
from veilmesh.peers.tables.source import ParseError, RawTable, brief, show
from veilmesh.peers.tables.typed import as_cells
from veilmesh.protocols.core.schemas import EDGES, FRIENDS, LABELS
from veilmesh.protocols.core.tables import Column

# Each lets a few bytes stand for many. No writer of GraphML uses them.
_MULTIPLIERS = re.compile(
    r"""<!ENTITY|<!ATTLIST|xmlns[^\s=]{0,999}+\s*+=\s*+("[^"]{200}|'[^']{200})"""
)
_GRAPH_TAG = re.compile(r"<graph[\s>]")


def read_graph(graph: networkx.Graph, spec: ColumnSpec) -> RawTable:
    if spec.schema not in (EDGES, FRIENDS, LABELS):
        raise ParseError(
            None,
            f"this is a graph, but a table of {spec.schema.name} is needed, with "
            f"{spec.header}; networkx.to_pandas_edgelist makes a table of a graph",
        )
    limits.check_shape(max(len(graph), graph.number_of_edges()), 2)
    ids = _ids(graph)
    if spec.schema == LABELS:
        return _labels(graph, ids, spec)
    ends = [[ids[edge[end]] for edge in graph.edges()] for end in (0, 1)]
    names = [column.name for column in spec.required]
    return RawTable(
        names=names,
        positions=headers.by_header(names, None, spec)[0],
        cells=lambda at, _: ends[at],
        lines=range(1, len(ends[0]) + 1),
        nodes=list(ids.values()),
        undirected=not graph.is_directed(),
    )


def _texts(values: Iterable[object], name: str) -> list[str]:
    try:
        return as_cells(values, Column(name))
    except ParseError as problem:  # a graph has no lines to point to
        raise ParseError(None, problem.cause) from None


def _ids(graph: networkx.Graph) -> dict[Any, str]:
    ids = dict(zip(graph, _texts(graph, "node"), strict=True))
    holders: dict[str, Any] = {}
    for node, text in ids.items():
        if not text:
            raise ParseError(None, f"the node {node!r} has no name")
        if holders.setdefault(text, node) is not node:
            raise ParseError(None, f"two nodes are both {show(text)} as text; rename one")
    return ids


def _labels(graph: networkx.Graph, ids: dict[Any, str], spec: ColumnSpec) -> RawTable:
    attributes = list(dict.fromkeys(key for _, own in graph.nodes(data=True) for key in own))
    if "label" in attributes and "label" not in spec.given:
        captions = {str(caption) for _, caption in graph.nodes(data="label")}
        if len(captions) == len(graph):  # Gephi's name for each node's caption
            attributes.remove("label")
    limits.check_shape(0, len(attributes))
    names = ["node", *map(str, attributes)]
    positions, assumed = headers.by_header(names, None, spec)
    columns = {
        at: _texts(dict(graph.nodes(data=attributes[at - 1])).values() if at else graph, name)
        for name, at in positions.items()
    }
    rows = [row for row, label in enumerate(columns[positions["label"]]) if label]
    return RawTable(
        names=names,
        positions=positions,
        cells=lambda at, _: [columns[at][row] for row in rows],
        lines=[row + 1 for row in rows],
        notes=[f": {assumed}"] * bool(assumed),
        nodes=list(ids.values()),
        dropped=+Counter({"node without a label": len(graph) - len(rows)}),
    )


def parse_graph(text: str, kind: str) -> tuple[networkx.Graph, list[str]]:
    """The graph, and notes on it."""
    name, parse = ("GML", _gml) if kind == "gml" else ("GraphML", _graphml)
    try:
        with warnings.catch_warnings(action="ignore"):
            graph = parse(text)
    except ParseError:
        raise
    except RecursionError:
        raise ParseError(None, f"this {name} is nested too deeply") from None
    except Exception as error:  # networkx meets a malformed file with errors of every kind
        raise ParseError(None, f"this is not valid {name}: {brief(error)}") from None
    # In GML, and in GraphML from igraph or yEd, ids only number the nodes.
    if kind == "gml" or all(node == f"n{at}" for at, node in enumerate(graph)):
        return _named(graph)
    return graph, []


def _gml(text: str) -> Any:
    # Without this, networkx refuses a repeated edge, which several well-known files have.
    opening = GML_OPENING.match(text)
    assert opening is not None
    text = f"{text[: opening.end()]} multigraph 1 {text[opening.end() :]}"
    return networkx.parse_gml(text, label=None)


def _graphml(text: str) -> Any:
    if _MULTIPLIERS.search(text):
        cause = "declares XML entities, defaults or very long namespaces, which are not read"
        raise ParseError(None, f"{cause}; export it again as plain GraphML")
    if (tags := text.count("<")) > limits.MAX_GRAPH_TAGS:
        most = limits.MAX_GRAPH_TAGS
        raise ParseError(None, f"has {tags:,} XML tags, more than the limit of {most:,}")
    if len(_GRAPH_TAG.findall(text)) > 1:  # networkx would read only the first
        raise ParseError(None, "holds several graphs, or nested ones; export one flat graph")
    return networkx.parse_graphml(text.lstrip(), node_type=_node_id, force_multigraph=True)


def _node_id(written: str | None) -> str:
    if written is None:
        raise ValueError("a node has no id, or an edge lacks its source or target")
    return written


def _named(graph: Any) -> tuple[networkx.Graph, list[str]]:
    for attribute in ("label", "name"):
        names = dict(graph.nodes(data=attribute))
        usable = {
            str(name) for name in names.values() if isinstance(name, str | int) and name != ""
        }
        if names and len(usable) == len(names):
            for _, attributes in graph.nodes(data=True):
                del attributes[attribute]
            note = f": nodes are known by their {attribute}, not their id"
            renamed = any(str(node) != str(name) for node, name in names.items())
            return networkx.relabel_nodes(graph, names), [note] * renamed
    return graph, []
