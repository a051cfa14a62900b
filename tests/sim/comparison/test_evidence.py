import numpy as np
import pytest
from scipy import stats

from veilmesh.sim.comparison.evidence import GROUPS, Evidence, Measured, estimate, lead
from veilmesh.sim.tasks.base import Scores
from veilmesh.sim.tasks.uncertainty import Score


def kept(values, users=None):
    users = users or [f"user {at}" for at in range(len(values))]
    return Evidence.of(Scores(own={"ndcg": Score.mean(values)}, users=users)).own["ndcg"]


@pytest.mark.parametrize("users", [20, 500, 5000])
def test_a_record_is_small_and_gives_about_the_users_own_interval(users):
    values = np.random.default_rng(1).uniform(size=users)
    low, high = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    assert len(kept(values).groups) <= GROUPS
    assert 0.9 < estimate({0: kept(values)}).margin / ((high - low) / 2) < 1.3


@pytest.mark.parametrize(("gap", "least", "most"), [(0, 0, 0.07), (0.1, 0.9, 1)])
def test_chance_seldom_wins_and_a_real_gap_does(gap, least, most):
    """Users differ far more than the gap, and each method has luck of its own in each run."""
    random = np.random.default_rng(2)

    def method(users, shift):
        suits = users + shift + random.normal(0, 0.05, len(users))
        luck = random.normal(0, 0.015, 4)
        return {seed: kept(suits + own) for seed, own in enumerate(luck)}

    trials = [random.uniform(size=40) for _ in range(200)]
    leads = [lead("ndcg", method(users, gap), method(users, 0)) for users in trials]
    assert least <= np.mean(np.abs(leads)) <= most
    assert gap == 0 or -1 not in leads


def test_with_no_spread_of_any_kind_nothing_wins():
    assert lead("ari", {0: Measured(0.9)}, {0: Measured(0.1)}) == 0


def test_more_seeds_do_not_hide_the_luck_of_users_even_if_each_loses_others():
    values = np.random.default_rng(3).uniform(size=40)
    users = [f"user {at}" for at in range(40)]
    runs = {seed: kept(values[seed:], users[seed:]) for seed in range(8)}
    assert estimate(runs).margin >= 0.99 * estimate({0: runs[0]}).margin
