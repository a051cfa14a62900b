"""The vector's sensitivity, and how often the intervals hold the truth."""

import itertools

import numpy as np
import pytest

from veilmesh.protocols.primitives.holdout import tally

TRIALS = 400
SIGMA = 4.05  # at the default epsilon


@pytest.mark.parametrize("reaches", [[1.0], [1.0, 1.0], [0.25, 0.25, 0.5]])
def test_no_two_vectors_are_over_one_apart(reaches):
    levels = np.linspace(0, 1, {1: 41, 2: 11, 3: 6}[len(reaches)])
    wild = [[-5.0, *[9.0] * len(reaches)], [np.nan] * (1 + len(reaches)), None]
    scores = [*itertools.product(levels, repeat=1 + len(reaches)), *wild]
    vectors = np.array([tally.vector_of(each, reaches) for each in scores])
    lengths = (vectors**2).sum(axis=1)
    furthest = (lengths[:, None] + lengths - 2 * vectors @ vectors.T).max() ** 0.5
    assert 0.85 < furthest <= 1 + 1e-12


def _population(kind, rng, size=4000):
    """Each user's score and one baseline's."""
    if kind == "coins":
        return rng.random((size, 2)) < 0.5
    if kind == "rare hits":
        return rng.random((size, 2)) < [0.02, 0.004]
    if kind == "always":
        return rng.random((size, 2)) < [0.98, 0.05]
    shared = rng.exponential(0.12, (size, 1))  # errors, which two methods mostly share
    return (shared * rng.lognormal([0, 0.1], 0.4, (size, 2))).clip(0, 1)


def _trials(kind, users, sigma, reach=1.0):
    rng = np.random.default_rng(7)
    scores = _population(kind, rng).astype(float)
    vectors = np.array([tally.vector_of(each, [reach]) for each in scores])
    gap = (scores[:, 0] - scores[:, 1]).clip(-reach, reach).mean()
    found = []
    for _ in range(TRIALS):
        scored = rng.binomial(users, 0.8)
        total = vectors[rng.integers(len(vectors), size=scored)].sum(axis=0)
        means = tally.means_of(total + rng.normal(0, sigma, 4), sigma, users, [reach])
        if means.conclusive:
            found.append((means.own, *means.baselines, *means.gaps))
    return np.array(found), np.array([scores[:, 0].mean(), scores[:, 0].mean() - gap, gap])


@pytest.mark.parametrize("kind", ["coins", "rare hits", "always", "errors"])
@pytest.mark.parametrize(
    ("users", "sigma"), [(25, 1e-3), (170, SIGMA), (500, SIGMA), (5000, SIGMA)]
)
def test_intervals_cover_sampling_and_noise(kind, users, sigma):
    found, truth = _trials(kind, users, sigma, reach=0.25 if kind == "errors" else 1.0)
    assert len(found) > 0.8 * TRIALS
    value, low, high = found.transpose(2, 0, 1)
    assert ((low <= value) & (value <= high)).all()
    covered = ((low <= truth) & (truth <= high)).mean(axis=0)
    assert covered.min() >= 0.95 - 2.5 * (0.95 * 0.05 / len(found)) ** 0.5


@pytest.mark.parametrize(("users", "sigma"), [(500, SIGMA), (5000, SIGMA), (500, 1e-3)])
def test_intervals_are_not_much_wider_than_the_estimates_vary(users, sigma):
    value, low, high = _trials("coins", users, sigma)[0].transpose(2, 0, 1)
    assert ((high - low).mean(axis=0) < 1.25 * 2 * 1.96 * value.std(axis=0)).all()


@pytest.mark.parametrize("count", [-40.0, 0.0, 3.0, 100.0])
def test_too_few_users_leave_every_mean_open(count):
    total = count * tally.vector_of([0.9, 0.1], [1.0])
    means = tally.means_of(total, SIGMA, 1000, [1.0])
    assert not means.conclusive
    assert (means.own[1:], means.baselines[0][1:], means.gaps[0][1:]) == ((0, 1), (0, 1), (-1, 1))
    assert 0 <= means.users.low <= means.users.value <= means.users.high
