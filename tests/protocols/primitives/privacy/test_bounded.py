"""The bounded Laplace mechanism has the law that its epsilon claims."""

import math

import numpy as np
import pytest

from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.privacy.bounded import STEPS, BoundedLaplace

DRAWS = 60_000


def answers(mechanism, value, seed=0):
    return mechanism.release(Random.from_seed(seed), np.full(DRAWS, value))


@pytest.mark.parametrize(("epsilon", "releases"), [(1, 1), (6, 3)])
def test_the_furthest_values_differ_by_exactly_one_releases_epsilon(epsilon, releases):
    mechanism = BoundedLaplace(epsilon, releases)
    top_given = [np.mean(answers(mechanism, value, value) == STEPS) for value in (0, 1)]
    assert math.log(top_given[1] / top_given[0]) == pytest.approx(epsilon / releases, abs=0.05)


@pytest.mark.parametrize(("wild", "tame"), [(7, 1), (math.inf, 1), (-1e300, 0), (math.nan, 0)])
def test_a_value_out_of_bounds_is_released_as_one_within(wild, tame):
    mechanism = BoundedLaplace(1)
    assert (answers(mechanism, wild) == answers(mechanism, tame)).all()


@pytest.mark.parametrize("value", [0, 0.5, 0.9])
def test_estimates_are_unbiased_where_answers_are_not(value):
    mechanism = BoundedLaplace(1)
    released = answers(mechanism, value)
    estimates = mechanism.unbiased(released)
    assert estimates.mean() == pytest.approx(value, abs=0.02)
    assert estimates.var() == pytest.approx(mechanism.variance, rel=0.1)
    assert value == 0.5 or abs(released.mean() / STEPS - value) > 0.2


def test_the_extremes_of_the_settings_can_be_sampled():
    assert set(answers(BoundedLaplace(1e-6, 1000), 0.5)) == {0, STEPS}
    assert set(answers(BoundedLaplace(1e6), 0.5)) == {STEPS // 2}
