"""Verdicts' intervals, against slower ways to the same figures."""

import networkx as nx
import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

from veilmesh.sim.tasks.cluster_metrics import agreement, modularity, modularity_score
from veilmesh.sim.tasks.uncertainty import CONFIDENCE, Score, student_reach, verdict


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


@pytest.mark.parametrize(
    ("nodes", "labels", "clusters"),
    [
        (1, 1, 1),
        (2, 2, 2),
        (3, 2, 3),
        (12, 1, 4),
        (12, 3, 1),
        (40, 3, 5),
        (60, 50, 40),
        (5000, 2, 7),
    ],
)
def test_ami_and_ari_are_scikit_learns(nodes, labels, clusters):
    rng = np.random.default_rng(nodes)
    for kept in (0, 0.5, 0.9, 1):
        truth = rng.integers(labels, size=nodes)
        found = np.where(rng.random(nodes) < kept, truth, rng.integers(clusters, size=nodes))
        found %= clusters
        scores = agreement(truth, found)
        assert scores["ari"].value == pytest.approx(adjusted_rand_score(truth, found), abs=1e-12)
        if len(set(truth)) < nodes:  # otherwise it divides one rounding error by another
            expected = adjusted_mutual_info_score(truth, found)
            assert scores["ami"].value == pytest.approx(expected, abs=1e-9)


def test_students_quantile_is_scipys():
    for freedom in (*range(1, 40), 1000, 82_167):
        expected = stats.t.ppf((1 + CONFIDENCE) / 2, freedom)
        assert student_reach(freedom) == pytest.approx(expected, rel=1e-9)
