"""Verdicts' intervals, against slower ways to the same figures."""

import networkx as nx
import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import adjusted_mutual_info_score

from veilmesh.sim.tasks.cluster_metrics import agreement, modularity, modularity_score
from veilmesh.sim.tasks.uncertainty import Score, verdict


def test_for_a_mean_it_is_students_paired_interval():
    rng = np.random.default_rng(0)
    skill = rng.normal(0, 10, 40)  # which pairing cancels
    own, rival = skill + rng.normal(1, 1, 40), skill
    found = verdict("recall@10", Score.mean(own), Score.mean(rival))
    expected = stats.ttest_rel(own, rival).confidence_interval()
    assert (found.ci_low, found.ci_high) == pytest.approx(expected)
    assert found.verdict == "better"
    assert verdict("rmse", Score.mean(own), Score.mean(rival)).verdict == "worse"


@pytest.mark.parametrize(
    ("ahead", "tied", "expected"),
    [(0, 9, "level"), (1, 0, "level"), (5, 0, "level"), (5, 45, "level"), (6, 0, "better")],
)
def test_a_handful_of_users_decides_nothing(ahead, tied, expected):
    found = verdict("hr@5", Score.mean([1] * ahead + [0] * tied), Score.mean([0] * (ahead + tied)))
    assert found.verdict == expected
    assert (found.ci_low <= 0 <= found.ci_high) == (expected == "level")


def garbled(truth, share, rng):
    return np.where(rng.random(len(truth)) < share, rng.integers(0, 5, len(truth)), truth)


def test_modularity_without_each_node_is_exact():
    graph = nx.planted_partition_graph(3, 10, 0.4, 0.1, seed=1, directed=True)
    graph.add_node(30)
    arcs = nx.to_scipy_sparse_array(graph, nodelist=range(31), dtype=float)
    clusters = garbled(np.arange(31) // 10, 0.3, np.random.default_rng(0))
    others = [np.delete(np.arange(31), node) for node in range(31)]
    slow = np.array([modularity(arcs[kept][:, kept], clusters[kept]) for kept in others])
    expected = Score.jackknife(modularity(arcs, clusters), slow)
    assert modularity_score(arcs, clusters).per_user == pytest.approx(expected.per_user)


def test_ami_without_each_node_is_close():
    truth = np.arange(100) % 4
    clusters = garbled(truth, 0.4, np.random.default_rng(0))
    slow = [adjusted_mutual_info_score(*np.delete([truth, clusters], n, 1)) for n in range(100)]
    found = agreement(truth, clusters)["ami"]
    expected = Score.jackknife(found.value, np.array(slow))
    assert np.std(np.subtract(found.per_user, expected.per_user)) < 0.05 * np.std(found.per_user)


def test_two_equally_good_clusterings_are_level_about_19_times_in_20():
    rng, level = np.random.default_rng(0), 0
    for _ in range(200):
        truth = rng.integers(0, 4, 300)
        one, other = (agreement(truth, garbled(truth, 0.4, rng))["ami"] for _ in range(2))
        level += verdict("ami", one, other).verdict == "level"
    assert 182 <= level <= 198
