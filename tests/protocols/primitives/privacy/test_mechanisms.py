import math
from decimal import Context, Decimal
from fractions import Fraction

import numpy as np
import opendp.prelude as dp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.privacy.mechanisms import (
    NoisyCounts,
    RandomisedChoice,
    RandomisedEdges,
    largest_keep,
)
from veilmesh.protocols.primitives.privacy.samplers import CERTAIN


@settings(derandomize=True, database=None, deadline=None)
@given(st.floats(1e-12, 2000), st.sampled_from([1.0, 0.999, 0.5, 1e-9, 1e-300]))
def test_no_bit_tells_more_than_epsilon(epsilon, share):
    mechanism = RandomisedEdges(epsilon, share * largest_keep(epsilon))
    true, false = mechanism.true_chance, mechanism.false_chance
    assert 0 < false <= true < CERTAIN
    worst = max(Fraction(true, false), Fraction(CERTAIN - false, CERTAIN - true))
    assert worst <= Fraction(Context(prec=80).exp(Decimal(epsilon)))


@pytest.mark.parametrize(("epsilon", "keep"), [(1.0, largest_keep(1.0)), (2.0, 0.3)])
def test_every_pattern_of_arcs_is_reported_at_the_stated_rate(epsilon, keep):
    mechanism, random, trials = RandomisedEdges(epsilon, keep), Random.from_seed(1), 8000
    patterns = [(1 << mechanism.release(random, np.array([1]), 3)).sum() for _ in range(trials)]
    chance = np.array([keep * math.exp(-epsilon), keep, keep * math.exp(-epsilon)])
    bits = np.arange(8)[:, None] >> np.arange(3) & 1
    mass = np.where(bits, chance, 1 - chance).prod(axis=1)
    assert stats.chisquare(np.bincount(patterns, minlength=8), mass * trials).pvalue > 1e-4


def test_edges_agree_with_opendp_randomised_response():
    dp.enable_features("contrib")
    theirs = dp.m.make_randomized_response_bool(largest_keep(1.0))
    assert theirs.map(1) == pytest.approx(1.0)
    ours = RandomisedEdges(1.0, largest_keep(1.0))
    reported = ours.release(Random.from_seed(2), np.arange(50_000), 100_000)
    assert np.all(np.diff(reported) > 0)
    for truth in (True, False):
        our_ones = np.count_nonzero((reported < 50_000) == truth)
        their_ones = sum(theirs(truth) for _ in range(3000))
        table = [[our_ones, 50_000 - our_ones], [their_ones, 3000 - their_ones]]
        assert stats.chi2_contingency(table).pvalue > 1e-9  # OpenDP cannot be seeded


def test_one_more_arc_shifts_the_odds_of_a_count_by_epsilon():
    groups, mechanism = 200_000, NoisyCounts(1.0)
    without = mechanism.release(Random.from_seed(3), np.empty(0, np.int64), groups)
    with_arc = mechanism.release(Random.from_seed(4), np.arange(groups), groups)
    loss = math.log(np.mean(with_arc >= 1) / np.mean(without >= 1))
    assert loss == pytest.approx(1.0, abs=0.02)


def test_arcs_outside_a_query_cost_the_same_draws_and_are_never_reported():
    edges, after = RandomisedEdges(1000.0, largest_keep(1000.0)), set()
    for arcs, inside in (([0, 1, 1], [0]), ([1, 1, 1], [])):
        random = Random.from_seed(6)
        assert edges.release(random, np.array(arcs), 1).tolist() == inside
        assert NoisyCounts(1000.0).release(random, np.array(arcs), 1).tolist() == [len(inside)]
        after.add(random.token(8))
    assert len(after) == 1


def test_epsilon_1000_gives_the_truth():
    arcs, random = np.array([0, 7, 99_999]), Random.from_seed(5)
    edges = RandomisedEdges(1000.0, largest_keep(1000.0))
    assert edges.release(random, arcs, 100_000).tolist() == arcs.tolist()
    assert NoisyCounts(1000.0).release(random, np.array([2, 0, 2]), 4).tolist() == [1, 0, 2, 0]


@pytest.mark.parametrize("epsilon", [math.nan, math.inf, 0.0, -1.0, 1e-300])
def test_a_senseless_epsilon_is_refused(epsilon):
    with pytest.raises(Refused, match="epsilon"):
        NoisyCounts(epsilon)
    with pytest.raises(Refused, match="epsilon"):
        RandomisedEdges(epsilon, 0.5)


@pytest.mark.parametrize("keep", [math.nan, math.inf, 0.0, -0.1, 1.0, largest_keep(1.0) + 1e-9])
def test_a_keep_that_would_expose_absent_arcs_is_refused(keep):
    with pytest.raises(Refused, match="p must"):
        RandomisedEdges(1.0, keep)


@settings(derandomize=True, database=None, deadline=None)
@given(st.floats(1e-12, 2000), st.sampled_from([2, 3, 8, 64, RandomisedChoice.MOST_CHOICES]))
def test_no_choice_tells_more_than_epsilon(epsilon, choices):
    mechanism = RandomisedChoice(epsilon, choices)
    true, false = mechanism.true_chance, mechanism.false_chance
    assert true + (choices - 1) * false == CERTAIN
    worst = max(Fraction(true, false), Fraction(false, true))
    assert worst <= Fraction(Context(prec=80).exp(Decimal(epsilon)))


@pytest.mark.parametrize("truth", [0, 7])
def test_a_choice_survives_as_often_as_epsilon_allows_and_the_others_share_the_rest(truth):
    reports = RandomisedChoice(2, 8).release(Random.from_seed(truth), np.full(40_000, truth))
    weights = np.where(np.arange(8) == truth, math.exp(2), 1)
    assert stats.chisquare(np.bincount(reports), 40_000 * weights / weights.sum()).pvalue > 1e-3
