import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from tests.protocols.builtin.mpa_frf.tastes.garage import grouped, planted, taste_of
from veilmesh.protocols.builtin.mpa_frf.tastes import UNPLACED, cluster_active, placing_features
from veilmesh.protocols.builtin.mpa_frf.tastes.history import lowest_like
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.randomness import Random


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    return planted(tmp_path_factory.mktemp("cars"))


@pytest.mark.parametrize(
    ("ratings", "lowest"),
    [
        ([1, 2, 3, 4, 5], 4),
        ([0.5, 3.5, 4, 4, 5], 4),
        (range(1, 11), 8),
        ([0, 0, 0, 0, 1], 1),
        ([-1, 1], 1),
        ([1, 1, 1], 1),
        ([1, 1, 1, 1, 2, 3, 7, 900], 7),
    ],
)
def test_a_like_on_any_scale(ratings, lowest):
    assert lowest_like(list(ratings), None) == lowest


def test_a_given_like_stands_unless_it_leaves_none():
    assert lowest_like([1, 5], 2.5) == 2.5
    with pytest.raises(InputError, match="highest rating is 5"):
        lowest_like([1, 5], 6)


def test_active_users_are_clustered_by_taste_and_the_rest_placed(history):
    labels, groups = cluster_active(history, 4, Random.from_seed(0)), grouped(history)
    active, truth = history.active, np.array([taste_of(user) for user in history.users])
    assert list(labels != UNPLACED) == [len(history.seen(u)) > 6 for u in range(len(labels))]
    assert list(groups[active]) == list(labels[active])
    assert adjusted_rand_score(truth[active], groups[active]) > 0.6
    assert adjusted_rand_score(truth[~active], groups[~active]) > 0.25


def test_placing_features_show_no_more_of_an_active_user_than_of_a_sparse_one(history):
    electric = placing_features(history, Random.from_seed(0))[history.active, 1]
    assert set(np.round(6 * electric, 9)) <= {0, 2, 3, 4, 6}  # shares of three likes at most


def test_too_few_active_users_are_refused(tmp_path):
    with pytest.raises(InputError, match="16 groups need as many active users"):
        cluster_active(planted(tmp_path, users=20, rows=80), 16, Random.from_seed(0))
