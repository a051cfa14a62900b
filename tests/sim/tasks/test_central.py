from functools import partial

import numpy as np
import pytest
from scipy import sparse

from docs.results import central_tuning
from veilmesh.protocols.core.randomness import Random
from veilmesh.sim import generate
from veilmesh.sim.tasks import central

MODELS = {
    "mf": lambda factors=4, seed=0: partial(
        central.mf, factors=factors, random=Random.from_seed(seed)
    ),
    "bpr": lambda factors=4, seed=0: partial(
        central.bpr, factors=factors, random=Random.from_seed(seed)
    ),
    "ease": lambda: central.ease,
}


def random_matrix(users, items):
    return (np.random.default_rng(0).random((users, items)) < 0.3).astype(float)


@pytest.mark.parametrize("shape", [(9, 30), (30, 9)])
def test_ease_is_a_ridge_regression_of_each_item_on_the_others(shape, monkeypatch):
    monkeypatch.setattr(central, "_BLOCK_CELLS", 100)
    seen = random_matrix(*shape)
    expected = np.empty(shape)
    for item in range(shape[1]):
        others = np.delete(seen, item, axis=1)
        gram = others.T @ others + 3 * np.eye(shape[1] - 1)
        expected[:, item] = others @ np.linalg.solve(gram, others.T @ seen[:, item])
    scores = central.ease(sparse.csr_array(seen), penalty=3)(np.arange(shape[0]))
    assert scores[seen == 0] == pytest.approx(expected[seen == 0])


def test_mf_reaches_the_known_optimum_when_all_cells_weigh_alike():
    seen = random_matrix(20, 15)
    left, values, right = np.linalg.svd(seen)
    expected = left[:, :2] * (values[:2] - 0.5) @ right[:2]
    fit = central.mf(
        sparse.csr_array(seen), 2, Random.from_seed(0), boost=0, penalty=0.5, sweeps=400
    )
    assert fit(np.arange(20)) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_models_learn_tastes_that_popularity_cannot_see(name, monkeypatch):
    monkeypatch.setattr(central, "_BLOCK_CELLS", 500)
    owned = {
        f"{taste}-{user}": {f"{taste}{item}" for item in range(12) if item != user % 12}
        for taste in "abc"
        for user in range(24)
    }
    seen = central.Interactions.of(owned, sorted(set().union(*owned.values())))
    lacking = {user: [f"{user[0]}{int(user[2:]) % 12}"] for user in owned}
    assert seen.recommend(MODELS[name](), 1) == lacking


@pytest.mark.parametrize("name", MODELS)
def test_short_lists_hold_every_unseen_item_and_no_other(name):
    owned = {"all": set("abc"), "one": {"a", "elsewhere"}}
    lists = central.Interactions.of(owned, "abc").recommend(MODELS[name](), 10)
    assert {user: sorted(items) for user, items in lists.items()} == {"all": [], "one": ["b", "c"]}
    alone = central.Interactions.of({"one": {"a"}}, "a")
    assert alone.recommend(MODELS[name](), 10) == {"one": []}


def test_a_seed_decides_bpr():
    seen, rows = sparse.csr_array(random_matrix(20, 15)), np.arange(20)
    first, again, other = (MODELS["bpr"](seed=seed)(seen)(rows) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_tuning_scores_rows_that_the_model_did_not_see(tmp_path):
    splits = list(central_tuning.validation_splits(generate.checkins(tmp_path, users=30).train))
    for seen, held in splits:
        for user, row in zip(seen.users, seen.matrix.toarray(), strict=True):
            assert held[user]
            assert not held[user] & {seen.items[at] for at in row.nonzero()[0]}
    assert 0.4 < central_tuning.mean_recall(central.ease, {"penalty": 10}, splits) < 1
