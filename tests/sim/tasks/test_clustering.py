import networkx as nx
import numpy as np
import pytest

from tests.harness import table_of
from veilmesh.protocols.builtin.clustering import ClusteringSettings
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Clustering
from veilmesh.protocols.core.randomness import Random
from veilmesh.sim import generate, run
from veilmesh.sim.tasks import SideInputs
from veilmesh.sim.tasks.cluster_metrics import modularity
from veilmesh.sim.tasks.clustering import ClusteringTask, louvain

TRIANGLES = ["ab", "bc", "ca", "de", "ef", "fd", "cd"]


def task_of(rows, *, labels=None, undirected=False):
    table = table_of(source=[row[0] for row in rows], target=[row[1] for row in rows])
    settings = ClusteringSettings(undirected=undirected)
    return ClusteringTask(table, SideInputs(labels=labels), settings, seed=1)


def score(task, users, clusters):
    return task.score(users, Clustering(clusters=clusters, confidence=[1.0] * len(users)), {})


@pytest.fixture
def labels(tmp_path):
    def write(*rows):
        path = tmp_path / "labels.csv"
        path.write_text("\n".join(["node,label", *map(",".join, rows), ""]))
        return path

    return write


@pytest.mark.parametrize(
    ("undirected", "lines", "repeats"),
    [(False, [2, 3, 6], {"repeated arc": 1}), (True, [2, 6], {"repeated friendship": 2})],
)
def test_loops_and_repeats_are_counted_and_dropped(undirected, lines, repeats):
    task = task_of(["ab", "ba", "ab", "zz", "cd"], undirected=undirected)
    assert list(task.table.lines) == lines
    assert task.table.dropped == {"self-loop": 1, **repeats}
    assert sorted(task.users) == list("abcdz")


def test_scores_follow_the_roster_and_put_ami_first(labels):
    task = task_of(TRIANGLES, labels=labels("ax", "bx", "cx", "dy", "ey", "fy"))
    scores = score(task, list("adbecf"), [0, 1, 0, 1, 0, 1])
    assert list(scores.quality) == ["ami", "ari", "modularity"]
    assert scores.quality == pytest.approx({"ami": 1, "ari": 1, "modularity": 18 / 49})
    assert scores.baselines["louvain"] == pytest.approx(scores.quality)
    assert scores.baselines["one-cluster"] == pytest.approx(dict.fromkeys(scores.quality, 0))
    assert not scores.notes


def test_without_labels_it_scores_agreement_with_louvain():
    task = task_of(TRIANGLES)
    same = score(task, list("abcdef"), [1, 1, 1, 0, 0, 0]).quality
    assert same == pytest.approx({"modularity": 18 / 49, "louvain_ami": 1, "louvain_ari": 1})
    assert score(task, list("abcdef"), [0, 1, 0, 1, 0, 1]).quality["louvain_ami"] < 0.1


def test_nodes_left_out_of_the_run_are_left_out_of_the_scores(labels):
    task = task_of(TRIANGLES, labels=labels("ax", "bx", "cx", "dy", "ey", "fy"))
    scores = score(task, list("dbae"), [1, 0, 0, 1])
    assert scores.quality == pytest.approx({"ami": 1, "ari": 1, "modularity": 0.5})
    assert scores.baselines["louvain"] == pytest.approx(scores.quality)
    assert scores.notes == ["Nodes left out of every score for not being in the run: 2."]


def test_partial_labels_are_scored_and_noted(labels):
    task = task_of(TRIANGLES, labels=labels("ax", "bx", "dy", "ey", "qy"))
    scores = score(task, list("abcdef"), [0, 0, 1, 1, 1, 0])
    assert scores.quality["ami"] == pytest.approx(1)
    assert [note.split(": ")[-1] for note in scores.notes] == ["1.", "2."]


@pytest.mark.parametrize(
    ("rows", "cause"), [(("qx", "rx"), "line 2: 'q' is not a node"), (("ax", "ay"), "line 3")]
)
def test_labels_for_another_graph_or_in_conflict_are_bad_input(labels, rows, cause):
    with pytest.raises(InputError, match=cause):
        task_of(TRIANGLES, labels=labels(*rows))


def test_a_graph_of_loops_alone_can_be_scored():
    assert score(task_of(["aa", "bb"]), ["a", "b"], [0, 1]).quality["modularity"] == 0


def test_modularity_and_louvain_agree_with_networkx():
    graph = nx.planted_partition_graph(8, 30, 0.2, 0.02, seed=1, directed=True)
    arcs = nx.to_scipy_sparse_array(graph, nodelist=range(240))
    found = louvain(arcs, Random.from_seed(1))
    communities = [np.flatnonzero(found == each).tolist() for each in set(found)]
    assert modularity(arcs, found) == pytest.approx(nx.community.modularity(graph, communities))
    theirs = nx.community.modularity(graph, nx.community.louvain_communities(graph, seed=1))
    assert modularity(arcs, found) > theirs - 0.01


def test_the_order_of_rows_changes_no_score():
    rows = [(f"n{a}", f"n{b}") for a, b in nx.gnm_random_graph(200, 600, 1, directed=True).edges]
    forwards, backwards = task_of(rows), task_of(rows[::-1])
    clusters = [at % 3 for at in range(len(forwards.users))]
    assert score(forwards, forwards.users, clusters) == score(backwards, forwards.users, clusters)


@pytest.mark.parametrize("undirected", [False, True])
def test_a_run_over_real_processes_writes_every_node(tmp_path, undirected):
    graph = generate.graph(tmp_path / "data", nodes=200, communities=4)
    out = tmp_path / "run"
    result = run(
        "dgc-ldp", graph.edges, labels=graph.labels, seed=1, out=out, undirected=undirected
    )
    assert result.quality["ami"] > 0.8
    assert result.summary.privacy.epsilon == pytest.approx(4)
    lines = (out / "clusters.csv").read_text().splitlines()
    assert lines[0] == "node,cluster,confidence"
    assert len(lines) == 201
