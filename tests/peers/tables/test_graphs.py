"""networkx graphs, in memory and as GML or GraphML."""

import copy
import gzip
from collections.abc import Callable
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pytest

from tests.peers.tables.samples import read, rows
from veilmesh.peers.tables import Source, limits, read_table
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.schemas import EDGES, FRIENDS, LABELS, RATINGS
from veilmesh.protocols.core.tables import Schema, Table

Read = Callable[[Any, Schema], Table]

GRAPHML = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{}</graphml>'
ONE_EDGE = '<graph edgedefault="directed"><edge source="a" target="b"/></graph>'


@pytest.fixture(params=["memory", "gml", "graphml", "gzipped graphml"])
def load(request: pytest.FixtureRequest, tmp_path: Path) -> Read:
    def loaded(graph: Any, schema: Schema) -> Table:
        if request.param == "memory":
            return read_table(Source(graph, "it"), schema)
        path = tmp_path / "graph"
        (nx.write_gml if request.param == "gml" else nx.write_graphml)(graph, path)
        if request.param.startswith("gzipped"):
            path.write_bytes(gzip.compress(path.read_bytes()))
        return read_table(path, schema)

    return loaded


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_edges_nodes_and_direction(load: Read, kind: Any) -> None:
    graph = kind([("Zoë", "007"), ("007", 7)])
    graph.add_node("New York")
    before = copy.deepcopy(graph)
    table = load(graph, EDGES)
    assert table.columns == {"source": ["Zoë", "007"], "target": ["007", "7"]}
    assert table.nodes == ["Zoë", "007", "7", "New York"]
    assert table.undirected != graph.is_directed()
    assert nx.utils.graphs_equal(graph, before)


def test_both_friends_are_users(load: Read) -> None:
    assert load(nx.Graph(["ab"]), FRIENDS).columns == {"user": ["a", "b"], "friend": ["b", "a"]}


def test_labels_come_from_an_attribute_of_nodes(load: Read) -> None:
    graph = nx.path_graph("abc")
    nx.set_node_attributes(graph, {"a": 0, "c": 1}, "club")
    nx.set_node_attributes(graph, 5, "age")
    table = load(graph, LABELS)
    assert table.columns == {"node": ["a", "c"], "label": ["0", "1"]}
    assert table.dropped == {"node without a label": 1}
    with pytest.raises(InputError, match="this is a graph, but a table of ratings"):
        load(graph, RATINGS)


def test_tuples_and_numpy_numbers_as_nodes() -> None:
    graph = nx.DiGraph([((0, np.int64(1)), np.int64(5)), (7.0, ("a", 2))])
    table = read_table(Source(graph, "it"), EDGES)
    assert table.columns == {"source": ["(0, 1)", "7"], "target": ["5", "('a', 2)"]}


@pytest.mark.parametrize(
    ("edge", "cause"),
    [((1, "1"), "both '1' as text"), ((1, object()), "of type object"), ((1, np.nan), "no name")],
)
def test_nodes_that_have_no_id_of_their_own(edge: tuple[object, object], cause: str) -> None:
    with pytest.raises(InputError, match=cause):
        read_table(Source(nx.Graph([edge]), "it"), EDGES)


@pytest.mark.parametrize(("second", "ends"), [("B", ("A", "B")), ("A", ("1", "2"))])
def test_gml_as_others_write_it(tmp_path: Path, second: str, ends: tuple[str, str]) -> None:
    nodes = f'node [ id 1 label "A" ] node [ id 2 label "{second}" ]'
    content = f'Creator "Ann"\r\ngraph\r\n[ {nodes} {"edge [ source 1 target 2 ] " * 2}]'
    assert rows(tmp_path, content.encode("utf-8-sig"), EDGES) == [ends, ends]


BROKEN = {
    "XML entities": '<!DOCTYPE g [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]>' + GRAPHML.format("&b;"),
    "very long namespaces": GRAPHML.format(f'<a xmlns:b="{"x" * 999}"/>'),
    "several graphs": GRAPHML.format(ONE_EDGE * 2),
    "lacks its source or target": GRAPHML.format(ONE_EDGE.replace('target="b"', "")),
    "not valid GraphML: .*line 1": GRAPHML.format(ONE_EDGE)[:-5],
    "not valid GraphML": GRAPHML.format("<a>" * 50_000 + "</a>" * 50_000),
    "nested too deeply": "graph [ " + "a [ " * 50_000,
    "undefined target 2": "graph [ node [ id 1 ] edge [ source 1 target 2 ] ]",
    "not valid GML": "graph [ node 5 ]",
    "has no rows": "graph [ node [ id 1 ] ]",
}


@pytest.mark.parametrize("cause", BROKEN)
def test_broken_and_hostile_files(tmp_path: Path, cause: str) -> None:
    with pytest.raises(InputError, match=cause):
        read(tmp_path, BROKEN[cause], EDGES)


@pytest.mark.parametrize("limit", ["MAX_GRAPH_BYTES", "MAX_GRAPH_TAGS"])
def test_limits(tmp_path: Path, monkeypatch: pytest.MonkeyPatch, limit: str) -> None:
    assert len(read(tmp_path, GRAPHML.format(ONE_EDGE), EDGES)) == 1
    monkeypatch.setattr(limits, limit, 4)
    with pytest.raises(InputError, match="than the limit"):
        read(tmp_path, GRAPHML.format(ONE_EDGE), EDGES)
