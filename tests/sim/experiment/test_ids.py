"""Ids come back as text in `output`, and as they were given in `typed_output`."""

import networkx
import pandas
import pytest

from veilmesh.sim import generate, run

QUICK = {"engine": "virtual", "seed": 1}


@pytest.mark.parametrize("name", [lambda n: n, lambda n: (n, "x") if n % 2 else f"{n:03}"])
def test_a_graph_takes_its_clusters_as_attributes(name):
    graph = networkx.relabel_nodes(networkx.karate_club_graph(), name)
    result = run("ldpgen", graph, **QUICK)
    assert all(isinstance(node, str) for node in result.output.node)
    clusters = dict(zip(result.typed_output.node, result.typed_output.cluster, strict=True))
    networkx.set_node_attributes(graph, clusters, "cluster")
    assert len(networkx.get_node_attributes(graph, "cluster")) == 34


def test_a_frame_merges_with_its_recommendations_and_predictions(tmp_path):
    made = generate.ratings(tmp_path, users=8, items=10, each=4)
    train, test = (
        pandas.read_csv(path).assign(
            user=lambda rows: rows.user.str.extract(r"(\d+)")[0].astype("int32"),
            item=lambda rows: rows.item.str.extract(r"(\d+)")[0].astype(int),
        )
        for path in (made.train, made.test)
    )
    (items := tmp_path / "listed.csv").write_text("item\n" + "\n".join(map(str, range(12))))
    named = train.rename(columns={"user": "who"}).set_index("who")
    result = run("dp-bias", named, test=test, items=items, columns={"user": "who"}, **QUICK)
    assert len(test.merge(result.typed_output, on=["user", "item"])) == len(test)
    lists = result.typed_outputs["recommendations.csv"]
    assert lists.item.dtype == "int64"
    assert 11 in set(lists.item)  # which only the file of items has
    assert set(lists.user) == set(train.user)
    assert lists.astype(str).equals(result.outputs["recommendations.csv"].astype(str))


def test_a_files_ids_stay_text(tmp_path):
    (edges := tmp_path / "edges.csv").write_text("".join(f"{n},{n + 1}\n" for n in range(12)))
    result = run("ldpgen", edges, **QUICK)
    assert result.typed_output.equals(result.output)


@pytest.mark.parametrize("layout", ["matrix", "lists"])
def test_other_layouts(layout):
    graph = networkx.relabel_nodes(networkx.karate_club_graph(), lambda node: 100 + node)
    frames = {
        "matrix": networkx.to_pandas_adjacency(graph, weight=None),
        "lists": pandas.DataFrame(networkx.to_dict_of_lists(graph).items(), columns=["from", "to"]),
    }
    nodes = run("ldpgen", frames[layout], layout=layout, **QUICK).typed_output.node
    assert (nodes.dtype, set(nodes)) == ("int64", set(graph))
