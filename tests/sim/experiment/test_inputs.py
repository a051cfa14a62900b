"""A run's tables, from wherever they come, and what it says of them."""

from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from veilmesh.protocols.core import registry
from veilmesh.sim import InputError, run
from veilmesh.sim.experiment.inputs import Inputs, split_in_memory
from veilmesh.sim.experiment.prepare import prepare
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.options.resolve import resolve
from veilmesh.sim.system.progress import Notice

QUICK = {"engine": "virtual", "seed": 1}
RATINGS = pd.DataFrame({"user": [1, 1, 2, 2], "item": list("abac"), "rating": [1, 2, 3, 4]})


def prepared(name: str, data: object, **given: object) -> tuple[Any, Any, Inputs]:
    protocol = registry.find(name)
    named, in_memory = split_in_memory(given)
    options, settings = resolve(protocol, RunOptions, named)
    inputs = Inputs(options, in_memory)
    table = inputs.read_data(data, protocol.schema)
    task, _, job = prepare(protocol, table, options, settings, inputs)
    return task, job, inputs


def saved(folder: Path, **contents: str) -> dict[str, Path]:
    for name, content in contents.items():
        (folder / name).write_text(content)
    return {name: folder / name for name in contents}


def test_an_undirected_graph_runs_as_its_friendships(tmp_path: Path) -> None:
    graph = nx.karate_club_graph()
    graph.add_edges_from([(5, 5), (99, 99)])
    graph.add_node("alone")
    said: list[str] = []
    result = run("dgc-ldp", graph, labels=graph, progress=said.append, **QUICK)
    assert set(result.output["node"]) == set(map(str, graph))
    assert result.summary.privacy.unit == "one friendship"
    assert [line for line in said if isinstance(line, Notice)][:3] == [
        "the graph: 36 nodes, 78 friendships",
        "  columns: source, target",
        "  dropped: self-loop (2)",
    ]
    assert any("is undirected" in note and note in said for note in result.summary.notes)
    assert result.summary.data.side["labels"].counts == {"nodes": 34, "labels": 2}

    nx.write_edgelist(graph, tmp_path / "edges", data=False)
    with (tmp_path / "edges").open("a") as file:
        file.write("alone alone\n")
    from_file = run("dgc-ldp", tmp_path / "edges", undirected=True, **QUICK)
    assert from_file.output.equals(result.output)


def test_without_the_setting_a_friendship_is_two_arcs() -> None:
    task, _, _ = prepared("dgc-ldp", nx.path_graph(4))
    assert len(task.table) == 6


def test_the_figures_of_each_table() -> None:
    data = pd.concat([RATINGS, RATINGS[:1]]).rename(columns={"user": "who"}).assign(shop=0)
    items = pd.DataFrame({"id": list("abcd")})
    task, _, inputs = prepared("dp-mf", data, items=items, holdout=0.5, columns={"user": "who"})
    figures = inputs.figures(task.table)
    assert (figures.rows, figures.counts["users"]) == (2, 2)
    assert figures.dropped == {"repeated user and item": 1, "held out for testing": 2}
    assert figures.columns == {"user": "who", "item": "item", "rating": "rating"}
    assert inputs.understood(task.table)[1:] == [
        "  columns: user = 'who', item, rating",
        "  not used: 'shop'",
        "  dropped: repeated user and item (1), held out for testing (2)",
        "the items DataFrame: 4 rows, 4 items",
        "  columns: item = 'id'",
    ]


def test_a_topology_may_be_a_graph() -> None:
    visits = pd.DataFrame({"user": [1, 2, 3], "item": list("abc"), "lat": 1.0, "lon": 2.0})
    _, job, _ = prepared("cdmf", visits, topology=nx.path_graph([1, 2, 3]), plaintext=True)
    assert job.friends == [[1], [0, 2], [1]]


@pytest.mark.parametrize(
    ("data", "test", "columns"),
    [
        ("b,a,c\nx,1,1\ny,2,5\n", "c,a,b\n3,1,y\n", "user=a,item=b,rating=c"),
        ("b,a,c\nx,1,1\ny,2,5\n", "c,a,b\n3,1,y\n", "user=2,item=1,rating=3"),
        ("b,a,c\nx,1,1\ny,2,5\n", "user,item,rating\n1,y,3\n", "user=2,item=1,rating=3"),
        ("x,1,1\ny,2,5\n", "y,1,3\n", "user=2,item=1"),
        ("x,1,1\ny,2,5\n", "user,item,rating\n1,y,3\n", "user=2,item=1"),
        ("1,x,1\n2,y,5\n", "y,1,3\n", "test.user=2,test.item=1"),
    ],
)
def test_side_tables_follow_the_data(tmp_path: Path, data: str, test: str, columns: str) -> None:
    files = saved(tmp_path, data=data, test=test, items="item\nx\ny\n")
    task, _, _ = prepared("dp-mf", files.pop("data"), columns=columns, **files)
    assert task.table.columns == {"user": ["1", "2"], "item": ["x", "y"], "rating": [1, 5]}
    assert task._test.columns == {"user": ["1"], "item": ["y"], "rating": [3]}


def test_columns_in_a_config_file(tmp_path: Path) -> None:
    config = '[columns]\nsource = 2\ntarget = "a"\nlabel = "y"\nlabels.node = "x"\n'
    files = saved(tmp_path, data="a,b\n1,2\n3,4\n", labels="z,y,x\n0,0,1\n", config=config)
    task, _, inputs = prepared("dgc-ldp", files.pop("data"), **files)
    assert task.table.columns == {"source": ["2", "4"], "target": ["1", "3"]}
    assert inputs.figures(task.table).side["labels"].columns == {"node": "x", "label": "y"}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"data": None}, "not NoneType"),
        ({"data": np.zeros((2, 3))}, "not numpy.ndarray"),
        ({"data": "a\0b"}, "no such file"),
        ({"test": {1: 2}}, "the test table: give a path, .* not dict"),
        ({"labels": RATINGS}, "--labels is not an option of dp-mf"),
        ({"epsilon": RATINGS}, "--epsilon: .* will not do"),
        ({"epsilon": np.ones(2)}, "--epsilon: .* will not do"),
        ({"columns": ["user"]}, "--columns: .* will not do"),
        ({"columns": {"user": 1.5}}, "a header or a position, not float"),
        ({"columns": {"usr": "user"}}, "'usr' is no column .*data has user, item, rating"),
        ({"columns": {"test.user": 1}}, "'test.user' is no column"),
        ({"test": RATINGS.set_axis(list("xyz"), axis=1)}, "--columns test.user=NAME"),
        ({"scale": "1:3"}, "the DataFrame, row 4: rating 4 is outside"),
    ],
)
def test_wrong_inputs(given: dict[str, Any], cause: str) -> None:
    with pytest.raises(InputError, match=f"(?s){cause}"):
        run("dp-mf", **{"data": RATINGS} | given)
