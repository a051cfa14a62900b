"""From GML or GraphML to a networkx graph."""

import re
import warnings
from typing import Any

import networkx

from veilmesh.peers.tables import limits
from veilmesh.peers.tables.formats import GML_OPENING
from veilmesh.peers.tables.problems import Unreadable, brief

# Each lets a few bytes stand for many. No writer of GraphML uses them.
_MULTIPLIERS = re.compile(
    r"""<!ENTITY|<!ATTLIST|xmlns[^\s=]{0,999}+\s*+=\s*+("[^"]{200}|'[^']{200})"""
)
_GRAPH_TAG = re.compile(r"<graph[\s>]")


def parse_graph(text: str, kind: str) -> tuple[networkx.Graph, list[str]]:
    """The graph, and notes on it."""
    name, parse = ("GML", _gml) if kind == "gml" else ("GraphML", _graphml)
    try:
        with warnings.catch_warnings(action="ignore"):
            graph = parse(text)
    except Unreadable:
        raise
    except RecursionError:
        raise Unreadable(None, f"this {name} is nested too deeply") from None
    except Exception as error:  # networkx meets a malformed file with errors of every kind
        raise Unreadable(None, f"this is not valid {name}: {brief(error)}") from None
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
        raise Unreadable(None, f"{cause}; export it again as plain GraphML")
    if (tags := text.count("<")) > limits.MAX_GRAPH_TAGS:
        most = limits.MAX_GRAPH_TAGS
        raise Unreadable(None, f"has {tags:,} XML tags, more than the limit of {most:,}")
    if len(_GRAPH_TAG.findall(text)) > 1:  # networkx would read only the first
        raise Unreadable(None, "holds several graphs, or nested ones; export one flat graph")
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
