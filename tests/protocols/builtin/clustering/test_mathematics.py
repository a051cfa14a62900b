import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score, silhouette_samples

from veilmesh.protocols.builtin.clustering import degrees, plan
from veilmesh.protocols.builtin.clustering.noise import flip_chance
from veilmesh.protocols.builtin.clustering.silhouette import best_split, silhouette
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.learning.louvain import ModularityMatrix, at_most, communities


def test_the_silhouette_agrees_with_scikit_learn():
    random = np.random.default_rng(0)
    points, weights = random.normal(size=(60, 3)), random.random(60)
    labels = np.r_[random.integers(4, size=59), 9]  # the last cluster has one member
    expected = np.average(silhouette_samples(points, labels), weights=weights)
    assert silhouette(cdist(points, points), labels, weights) == pytest.approx(expected)


def test_the_silhouette_picks_the_number_of_blobs():
    labels = np.arange(200) % 5
    points = np.eye(5)[labels] + np.random.default_rng(0).normal(0, 0.05, (200, 5))
    found = best_split(points, np.ones(200), range(2, 10), Random.from_seed(0))
    assert adjusted_rand_score(labels, found) == 1


def test_louvain_keeps_to_a_bound_by_joining_the_closest_clusters():
    arcs = np.kron(np.eye(4) + 0.1 * np.eye(4)[[2, 3, 0, 1]], np.ones((5, 5))) - np.eye(20)
    degree = arcs.sum(axis=1, keepdims=True)
    surplus = ModularityMatrix.of(sparse.csr_array(arcs), degree / degree.sum(), degree)
    found, clique = communities(surplus, Random.from_seed(0)), np.arange(20) // 5
    assert adjusted_rand_score(clique, found) == 1
    assert adjusted_rand_score(clique, at_most(9, surplus, found)) == 1
    assert adjusted_rand_score(clique % 2, at_most(2, surplus, found)) == 1


def test_denoised_degrees_are_closer_than_noisy_ones():
    random = np.random.default_rng(0)
    true = np.minimum(np.rint(3 * (1 + random.pareto(1.5, 5000))), 300)
    counted = true + np.subtract(*random.geometric(-np.expm1(-0.2), (2, 5000)))
    summed = true + random.normal(0, 7, 5000)
    for noisy, estimate in (
        (counted, degrees.from_counts(counted, 0.2, 5000)),
        (summed, degrees.from_totals(summed, 49.0, np.ones(5000))),
    ):
        assert np.mean((estimate - true) ** 2) < 0.5 * np.mean((noisy - true) ** 2)


def test_waves_take_everyone_outside_the_core_once():
    ranked = np.random.default_rng(0).permutation(82_168)
    waves = plan.waves(ranked, plan.MIN_CORE)
    assert np.concatenate(waves).tolist() == ranked[plan.MIN_CORE :].tolist()
    assert len(waves) < 30


@pytest.mark.parametrize("epsilon", [1e-7, 1.0, 4.0, 1000.0])
def test_the_core_is_bounded_however_large_the_graph(epsilon):
    size = plan.core_size(np.full(10**6, 1e12), epsilon, undirected=False)
    assert plan.MIN_CORE <= size <= plan.MAX_CORE
    assert size**2 * flip_chance(epsilon) <= plan.MAX_FALSE_ARCS
