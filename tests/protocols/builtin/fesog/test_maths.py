"""The census, the paper's disguises, the settings and what is declared."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from veilmesh.protocols.builtin.fesog import FESOG
from veilmesh.protocols.builtin.fesog.maths.model import census_bound, census_reply, read_census
from veilmesh.protocols.builtin.fesog.paper.terminal import perturbed, pseudo_items
from veilmesh.protocols.builtin.fesog.settings import FesogSettings
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.randomness import Random


@pytest.mark.parametrize("noised", [False, True])
@pytest.mark.parametrize("rated", [1, 7, 50])
def test_a_census_reply_is_never_clipped(noised, rated):
    reply = census_reply(50, np.arange(rated), np.full(rated, -2.0), noised=noised)
    assert np.linalg.norm(reply) <= census_bound(50, noised=noised)
    assert read_census(reply, 0.0, 1)[1] == pytest.approx(-2)


@pytest.mark.parametrize("noised", [False, True])
@pytest.mark.parametrize("catalogue", [50, 100_000])
def test_a_liar_within_the_census_bound_barely_moves_the_mean(noised, catalogue):
    total = 1000 * census_reply(catalogue, np.arange(5), np.zeros(5), noised=noised)
    total[-2] += census_bound(catalogue, noised=noised)
    assert 0 < read_census(total, 0.0, 5)[1] < 0.011


def test_the_census_ranks_by_raters_and_leaves_out_items_with_few():
    items, mean = read_census(np.array([4, 9, 5, 0, 9, 1.0, 4.0]), 0.0, 5)
    assert (items.tolist(), mean) == ([1, 4, 2], 0.5)


def test_noise_alone_makes_no_item_popular():
    total = np.random.default_rng(0).normal(0, 8, 5002)
    total[17] += 80
    items, mean = read_census(total, 8.0, 5)
    assert items.tolist() == [17]
    assert abs(mean) <= 2


def test_pseudo_items_are_distinct_unrated_and_uniform():
    random, rated = Random.from_seed(0), np.array([0, 3, 4, 9])
    draws = [pseudo_items(random, rated, 10, 2).tolist() for _ in range(1500)]
    counts = Counter(map(tuple, draws))
    assert {item for pair in counts for item in pair} == {1, 2, 5, 6, 7, 8}
    assert len(counts) == 15
    assert stats.chisquare(list(counts.values())).pvalue > 0.001
    assert pseudo_items(random, rated, 10, 99).tolist() == [1, 2, 5, 6, 7, 8]


def test_the_papers_noise_is_laplace_at_a_share_of_the_clipped_size():
    noised = perturbed(Random.from_seed(0), np.tile([5.0, -0.1], 5000), 0.3, 0.1)
    noise = noised - np.tile([0.3, -0.1], 5000)
    assert stats.kstest(noise, stats.laplace(scale=0.1 * 0.2).cdf).pvalue > 0.001


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"method": "paper", "epsilon": 1.0}, "takes no epsilon"),
        ({"method": "paper", "keyservers": 2}, "takes no --keyservers"),
        ({"cohort": 4}, "at least min-cohort"),
        ({"rate": float("nan")}, "rate must be from"),
        ({"max_friends": -1}, "max-friends must be from"),
        ({"epsilon": 0.0}, "epsilon must be"),
    ],
)
def test_bad_settings_name_their_cause(settings, cause):
    with pytest.raises(InputError, match=cause):
        FesogSettings(**settings)


@pytest.mark.parametrize(
    ("settings", "users", "rounds"),
    [({}, 1508, 6), ({}, 7, 1), ({"epsilon": 1.0}, 1508, 1), ({"cohort": 5}, 14, 2)],
)
def test_no_cohort_is_dealt_too_small_to_open(settings, users, rounds):
    assert FesogSettings(**settings).rounds_an_epoch(users) == rounds


@pytest.mark.parametrize(
    ("settings", "guarantee", "weaknesses", "tells_friends"),
    [
        ({}, "secure-sum", (), True),
        ({"max_friends": 0, "min_cohort": 2}, "secure-sum", ("small-cohort",), False),
        ({"epsilon": 1.0}, "central-dp", (), False),
        (FESOG.presets["paper"], "none", ("plaintext",), False),
    ],
)
def test_what_each_mode_declares(settings, guarantee, weaknesses, tells_friends):
    privacy = FESOG.privacy(FesogSettings(**settings))
    assert (privacy.guarantee, privacy.weaknesses) == (guarantee, weaknesses)
    assert (privacy.budget is not None) == (guarantee == "central-dp")
    assert any(leak.startswith("Friends get") for leak in privacy.leaks) == tells_friends
    assert any("friends with whom" in leak for leak in privacy.leaks)
