"""Activity logs, negatives, the solvers and the settings, each on its own."""

import math

import numpy as np
import pytest

from veilmesh.protocols.builtin.dpmf import DpmfSettings
from veilmesh.protocols.builtin.dpmf.collector import draw_negatives
from veilmesh.protocols.core import activity
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.learning.mf import Model, Pairs
from veilmesh.protocols.primitives.learning.ridge import Ridge


def rated(item, scale=(0, 1), **columns):
    rows = {"user": ["ann"] * len(item), "item": item, **columns}
    return activity.rated(rows, DpmfSettings(), *scale)


def test_measures_are_capped_and_weighted_over_those_present():
    found = rated(
        "abcd",
        views=[1, 50, 2, None],
        watched=[0.5, 3, None, None],
        pauses=[2, 99, None, None],
        seeks=[1, None, None, None],
    )
    assert found == pytest.approx({0: (0.2 + 5 * 0.5 + 4 * 0.3) / 10, 1: 1, 2: 0.4})


def test_an_items_rows_are_combined_and_touch_no_other_rating():
    found = rated("aba", (1, 5), views=[1, 1, 2], watched=[0.9, 0.2, 0.3])
    assert found == pytest.approx({1: 1 + 4 * 0.2, 2: 1 + 4 * (0.6 + 5 * 0.9) / 6})
    assert rated("aba", (1, 5), views=[1, 1, 1000], watched=[0.9, 0.2, 1])[1] == found[1]


@pytest.mark.parametrize("thompson", [True, False])
def test_negatives_match_a_users_items_course_by_course(thompson):
    courses = list("aaaaaabbbc")
    owned = {0: np.array([0, 1, 6, 7, 9]), 3: np.array([2]), 4: np.array([], np.intp)}
    drawn = draw_negatives(owned, courses, thompson, Random.from_seed(0))
    in_courses = {user: "".join(courses[at] for at in own) for user, own in drawn.items()}
    assert in_courses == {0: "aab", 3: "a", 4: ""}  # b has one item left, and c none
    assert all(len({*drawn[u], *owned[u]}) == len(drawn[u]) + len(owned[u]) for u in owned)


def test_thompson_prefers_popular_items_and_still_explores():
    """Items 0 to 2 are held by 100, 95 and 5 of 300 users; 3 by the 100 who are watched."""
    holdings = [0] * 100 + [1] * 95 + [2] * 5 + [3] * 100
    owned = {user: np.array([item]) for user, item in enumerate(holdings)}

    def picks(thompson):
        drawn = draw_negatives(owned, [""] * 4, thompson, Random.from_seed(0))
        return np.bincount([drawn[user][0] for user in range(200, 300)], minlength=3)

    assert picks(True)[2] == 0 < 20 < picks(True)[1]
    assert picks(False).min() > 20


@pytest.mark.parametrize("biased", [True, False])
@pytest.mark.parametrize(("low", "high"), [(1, 5), (-300, 100)])
def test_ridge_finds_a_product_of_factors_on_any_scale(biased, low, high):
    random = np.random.default_rng(0)
    shares = 0.5 + 0.45 * np.outer(*random.choice([-1, 1], (2, 80))).ravel()
    pairs, exact = Pairs(*np.divmod(np.arange(80 * 80), 80)), low + shares * (high - low)
    model = Model.start(80, 80, 3, 0, biased, Random.from_seed(0))
    for _ in range(10):
        Ridge(Items(items=["a"], courses=[""], low=low, high=high)).sweep(model, pairs, exact)
    assert np.abs(model.predict(pairs) - exact).mean() < 0.07 * (high - low)
    assert biased or not (model.users.biases.any() or model.items.biases.any())


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"epsilon": 0}, "--epsilon"),
        ({"epsilon": math.nan}, "--epsilon"),
        ({"epochs": 0}, "--epochs"),
        ({"views_cap": 0}, "--views-cap"),
        ({"rate": 0.1}, "--solver sgd"),
    ],
)
def test_bad_settings_name_their_flag(settings, cause):
    with pytest.raises(InputError, match=cause):
        DpmfSettings(**settings)
