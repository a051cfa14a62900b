import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.stats import nbinom
from sklearn.metrics import adjusted_rand_score, silhouette_samples

from veilmesh.protocols.builtin.clustering import consensus, core, degrees, evidence, plan
from veilmesh.protocols.builtin.clustering.core import Core
from veilmesh.protocols.builtin.clustering.noise import flip_chance
from veilmesh.protocols.builtin.clustering.pairs import Pairs
from veilmesh.protocols.builtin.clustering.queries import Arcs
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
        (counted, degrees.from_counts(counted, 0.2, 5000).mean),
        (summed, degrees.from_totals(summed, 49.0, np.ones(5000))),
    ):
        assert np.mean((estimate - true) ** 2) < 0.5 * np.mean((noisy - true) ** 2)


def improved(inside, between, reporters):
    """A split that knows nothing, and what the chains make of it, on six planted communities."""
    random, users = np.random.default_rng(0), np.arange(180)
    true = np.triu(
        random.random((180, 180)) < np.where(users[:, None] % 6 == users % 6, inside, between)
    )
    noisy = (true | true.T) ^ (random.random(true.shape) < flip_chance(2.0))
    arcs = Arcs(users, users, *noisy.nonzero(), 2.0)
    pairs = Pairs(arcs.from_one_end() if reporters == "one end" else arcs, np.ones(180), reporters)
    split = Core(users, np.full((180, 4), 0.25), 0.0, has_signal=False)
    return split, consensus.improve(split, pairs, 0, 1.5, Random.from_seed(0))


@pytest.mark.parametrize("reporters", ["owner", "both ends", "one end"])
def test_the_chains_find_communities_that_the_split_missed(reporters):
    _, found = improved(0.55, 0.04, reporters)
    assert found.has_signal
    assert adjusted_rand_score(np.arange(180) % 6, found.beliefs.argmax(axis=1)) > 0.8


@pytest.mark.parametrize("reporters", ["owner", "one end"])
def test_the_chains_are_not_believed_on_noise(reporters):
    split, found = improved(0.12, 0.12, reporters)
    assert not found.has_signal
    assert found.beliefs.shape[1] <= split.beliefs.shape[1]


def test_a_split_is_carried_over_to_members_who_join_or_leave():
    random, everyone = np.random.default_rng(0), np.arange(180)
    members, earlier = everyone[10:], everyone[:150]
    true = random.random((170, 170)) < np.where(members[:, None] % 3 == members % 3, 0.3, 0.02)
    links = core.link(Arcs(members, members, *true.nonzero(), 8.0), np.ones(180), "owner")
    start = Core(earlier, np.eye(3)[earlier % 3], 0.8, has_signal=True)
    found = core.resume(start, members, links, Random.from_seed(0))
    assert found.has_signal
    assert adjusted_rand_score(members % 3, found.beliefs.argmax(axis=1)) == 1


def test_shared_tables_give_the_likelihood_of_each_count():
    random = np.random.default_rng(0)
    counts, degree = random.integers(-2, 6, (30, 3)).astype(float), random.uniform(2, 20, 30)
    rate, true = random.dirichlet(np.ones(3), 3), np.arange(400)
    found = evidence.CountReading(evidence.NoisyRows.of(counts, 1.0), degree, rate).evidence
    mean = (degree[:, None, None] * rate)[..., None]  # by user, cluster and group
    noise = np.exp(-np.abs(counts[:, None, :, None] - true))
    exact = np.log((nbinom.pmf(true, 2, 2 / (2 + mean)) * noise).sum(axis=3)).sum(axis=2)
    assert found - found[:, :1] == pytest.approx(exact - exact[:, :1], abs=0.25)


def test_waves_take_everyone_outside_the_core_once():
    ranked = np.random.default_rng(0).permutation(82_168)
    waves = plan.waves(ranked, plan.MIN_CORE)
    assert np.concatenate(waves).tolist() == ranked[plan.MIN_CORE :].tolist()
    assert len(waves) < 30


@pytest.mark.parametrize("epsilon", [1e-7, 1.0, 4.0, 1000.0])
def test_the_core_is_bounded_however_large_the_graph(epsilon):
    size = plan.core_size(np.full(10**6, 1e12), epsilon, "owner")
    assert plan.MIN_CORE <= size <= plan.MAX_CORE
    assert size**2 * flip_chance(epsilon) <= plan.MAX_FALSE_ARCS
