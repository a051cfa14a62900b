import math
from fractions import Fraction

import numpy as np
import opendp.prelude as dp
import pytest
from scipy import stats

from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.privacy.samplers import (
    CERTAIN,
    Geometric,
    coins,
    decay,
    sparse_coins,
    two_sided_geometric,
)

UNLIKELY = 1e-4
HIGHEST_WORD = CERTAIN - 1


class Scripted(Random):
    """Gives some chosen words, and then the highest word for ever."""

    def __init__(self, *words):
        self.script = b"".join(word.to_bytes(8, "little") for word in words)

    def token(self, length):
        token, self.script = self.script[:length], self.script[length:]
        return token.ljust(length, b"\xff")


class Metered(Random):
    drawn = 0

    def token(self, length):
        self.drawn += length
        return super().token(length)


def fit(draws, law):
    """The p-value of the draws under a discrete law, over bins of roughly equal mass."""
    edges = np.unique(law.ppf(np.r_[0.001, np.linspace(0.02, 0.98, 30), 0.999]))
    mass = np.diff(np.r_[0, law.cdf(edges), 1])
    seen = np.bincount(np.searchsorted(edges, draws), minlength=len(mass))
    return stats.chisquare(seen, mass * len(draws)).pvalue


@pytest.mark.parametrize("epsilon", [1e-12, 1e-3, 0.5, 1.0, 4.0, 30.0])
def test_decay_is_the_next_chance_above_the_true_one(epsilon):
    exact = 1 / sum(Fraction(epsilon) ** n / math.factorial(n) for n in range(200))
    assert decay(epsilon) == math.ceil(exact * CERTAIN)


@pytest.mark.parametrize("epsilon", [45.0, 1000.0, 1e308])
def test_decay_never_underflows(epsilon):
    assert decay(epsilon) == 1


def test_a_coin_comes_up_for_exactly_its_share_of_words():
    assert coins(Scripted(0, 4, 5, 6), 5, 4).tolist() == [True, True, False, False]


@pytest.mark.parametrize("epsilon", [1e-9, 0.01, 0.4, 2.0, 5.0])
def test_geometric_draws_follow_the_exact_law(epsilon):
    draws = Geometric(decay(epsilon)).draw(Random.from_seed(1), 100_000)
    assert fit(draws, stats.geom(-math.expm1(-epsilon), loc=-1)) > UNLIKELY


@pytest.mark.parametrize("epsilon", [0.05, 1.0, 3.0])
def test_two_sided_noise_follows_the_exact_law_and_no_nearby_one(epsilon):
    draws = two_sided_geometric(Random.from_seed(2), decay(epsilon), 200_000)
    assert fit(draws, stats.dlaplace(epsilon)) > UNLIKELY
    assert fit(draws, stats.dlaplace(epsilon * 1.05)) < UNLIKELY


@pytest.mark.parametrize("epsilon", [0.5, 2.0])
def test_two_sided_noise_agrees_with_opendp(epsilon):
    dp.enable_features("contrib")
    space = dp.vector_domain(dp.atom_domain(T=int)), dp.l1_distance(T=int)
    theirs = dp.m.make_laplace(*space, scale=1 / epsilon)([0] * 20_000)
    ours = two_sided_geometric(Random.from_seed(3), decay(epsilon), 100_000)
    table = [np.bincount(np.clip(draws, -3, 3) + 3) for draws in (ours, theirs)]
    assert stats.chi2_contingency(table).pvalue > 1e-9  # OpenDP cannot be seeded


def test_the_tail_has_no_end():
    """At a ratio of 1/2 there are five digit coins. Zeros keep the carry coming up."""
    words = [HIGHEST_WORD] * 5 + [0] * 300
    assert Geometric(CERTAIN // 2).draw(Scripted(*words), 1).tolist() == [300 * 32]


def test_noise_is_possible_at_epsilon_1000():
    """The second digit's chance is about 2⁻¹²⁸, which one word cannot settle."""
    sampler = Geometric(decay(1000.0))
    first = [HIGHEST_WORD, 0, HIGHEST_WORD, HIGHEST_WORD, HIGHEST_WORD]
    assert sampler.draw(Scripted(*first, 0, 0), 1).tolist() == [2]
    assert sampler.draw(Scripted(*first, 1, 0), 1).tolist() == [0]


@pytest.mark.parametrize(("nudge", "expected"), [(-1, 1), (1, 0)])
def test_a_word_on_the_boundary_is_settled_by_the_next(nudge, expected):
    third = CERTAIN // 3  # at a ratio of 1/2, the lowest digit is set with chance 1/3
    words = [third] + [HIGHEST_WORD] * 5 + [third + nudge]
    assert Geometric(CERTAIN // 2).draw(Scripted(*words), 1).tolist() == [expected]


@pytest.mark.parametrize("limit", [1, 4, 7, 100])
def test_a_limit_gathers_the_tail_and_changes_nothing_else(limit):
    draws = Geometric(CERTAIN * 97 // 100, limit).draw(Random.from_seed(4), 50_000)
    mass = np.r_[0.03 * 0.97 ** np.arange(limit), 0.97**limit]
    assert stats.chisquare(np.bincount(draws), mass * len(draws)).pvalue > UNLIKELY


@pytest.mark.parametrize("chance", [0.1, 0.45])
def test_sparse_coins_are_independent_coins(chance):
    random, count, trials = Random.from_seed(5), 4, 12_000
    patterns = [
        (1 << sparse_coins(random, int(chance * CERTAIN), count)).sum() for _ in range(trials)
    ]
    heads = np.array([pattern.bit_count() for pattern in range(1 << count)])
    mass = chance**heads * (1 - chance) ** (count - heads)
    seen = np.bincount(patterns, minlength=len(mass))
    assert stats.chisquare(seen, mass * trials).pvalue > UNLIKELY


def test_sparse_coins_cost_what_they_report():
    random = Metered(bytes(32))
    heads = sparse_coins(random, CERTAIN // 10**7, 10**10)
    assert 850 < len(heads) < 1150
    assert stats.kstest(heads / 10**10, "uniform").pvalue > UNLIKELY
    assert random.drawn < 400 * len(heads)


def test_sparse_coins_of_nothing():
    assert len(sparse_coins(Random.from_seed(6), CERTAIN // 2, 0)) == 0
