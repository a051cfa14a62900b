"""The estimators, on mechanisms whose epsilon is known exactly."""

import math

import numpy as np
import pytest
from scipy import stats

from veilmesh.sim.audit.bounds import (
    clopper_pearson,
    event_bound,
    gaussian_bound,
    gaussian_epsilon,
)


def test_the_rates_are_the_ends_of_scipys_exact_intervals():
    low = stats.binomtest(700, 1000).proportion_ci(0.99).low
    high = stats.binomtest(250, 1000).proportion_ci(0.99).high
    assert clopper_pearson(700, 250, 1000, 0.05, 0.01) == pytest.approx(
        math.log((low - 0.05) / high)
    )
    assert clopper_pearson(0, 0, 1000, 0, 0.01) == clopper_pearson(1000, 1000, 1000, 0, 0.01) == 0


@pytest.mark.parametrize("epsilon", [1, 2])
def test_the_event_finds_the_one_column_that_moves(epsilon):
    decays = np.random.default_rng(1).geometric(-math.expm1(-epsilon), (2, 40_000, 6))
    absent = (decays[0] - decays[1]).astype(float)
    assert 0.9 * epsilon < event_bound(absent + np.eye(6)[4], absent, 0) < epsilon


def test_an_event_chosen_for_its_luck_does_not_count():
    random = np.random.default_rng(2)
    absent = random.normal(size=(4000, 3))
    present = absent + 5 * (np.arange(4000) < 2000)[:, None]  # apart on the first half only
    assert event_bound(present, absent, 0) == 0


def test_the_gaussian_epsilon_is_dp_accountings():
    dp_accounting = pytest.importorskip("dp_accounting")
    assert gaussian_epsilon(1 / dp_accounting.get_sigma_gaussian(1.5, 1e-5), 1e-5) == pytest.approx(
        1.5
    )


def test_the_gaussian_bound_composes_rounds_with_different_noise():
    absent = np.random.default_rng(3).normal(size=(20_000, 5)) * [2, 2, 10, 10, 10]
    shift = np.array([0.6, 0, 0, 4, 0])  # 0.3 and 0.4 deviations, which make 0.5
    exact = gaussian_epsilon(0.5, 1e-5)
    assert 0.97 * exact < gaussian_bound(absent + shift, absent, [2, 3], 1e-5) < exact


def test_a_sum_with_no_noise_is_caught_by_the_event():
    absent = np.zeros((100, 4))
    assert event_bound(absent + 1, absent, 1e-5) > 1.5
