from collections import defaultdict

import numpy as np
import pandas
import pytest

from tests.support import PUBLIC_DATA, needs_public_data
from veilmesh.protocols.builtin.dpbias import sums
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.outputs import Items
from veilmesh.sim import InputError, generate, run

CATALOGUE = Items(items=[f"i{n:02}" for n in range(50)], courses=[""] * 50, low=1, high=5)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return generate.ratings(tmp_path_factory.mktemp("ratings"), users=80, items=20, each=8)


def simulate(made, **options):
    return run("dp-bias", made.train, test=made.test, **{"seed": 1, "engine": "virtual"} | options)


def test_no_contribution_is_longer_than_the_bound():
    random = np.random.default_rng(0)
    for count in range(51):
        ratings = random.choice([1.0, 5.0], count)
        vector = sums.contribution(random.permutation(50)[:count], ratings, CATALOGUE)
        assert np.linalg.norm(vector) <= sums.BOUND * (count > 0)


def test_noise_alone_leaves_biases_small_and_the_mean_on_the_scale():
    noise = np.random.default_rng(0).normal(0, 100, sums.length(CATALOGUE))
    model = sums.estimate(noise, 100, CATALOGUE)
    assert np.abs(np.frombuffer(model.biases, "<f4")).max() < 1
    assert 1 <= model.usual <= 5


def plaintext_twin(train, test):
    sums, weights = defaultdict(float), defaultdict(float)
    for _, own in train.groupby("user"):
        deviations = (own.rating - own.rating.mean()) / len(own) ** 0.5
        deviations *= 0.8 / max(0.8, np.linalg.norm(deviations))
        for item, deviation in zip(own.item, deviations, strict=True):
            sums[item] += deviation
            weights[item] += len(own) ** -0.5
    biases = {item: sums[item] / (weights[item] + 0.3) for item in sums}
    usual = train.groupby("user").rating.mean().mean()
    left = (train.rating - train.item.map(biases)).groupby(train.user)
    own_bias = (left.sum() + 3 * usual) / (left.count() + 3)
    return (test.user.map(own_bias) + test.item.map(biases)).clip(1, 5)


def test_with_almost_no_noise_it_equals_its_plaintext_twin(made):
    twin = plaintext_twin(pandas.read_csv(made.train), pandas.read_csv(made.test))
    private = simulate(made, epsilon=1e6, scale="1:5").output.prediction
    assert private.tolist() == pytest.approx(twin.tolist(), abs=0.005)


def test_lists_follow_the_noised_weights_and_so_match_popularity(made):
    train = pandas.read_csv(made.train)
    weights = (train.groupby("user").item.transform("size") ** -0.5).groupby(train.item).sum()
    lists = simulate(made, epsilon=1e6).outputs["recommendations.csv"]
    for user, listed in lists.groupby("user").item:
        unseen = weights.drop(train.item[train.user == user])
        assert weights[listed].tolist() == pytest.approx(unseen.nlargest(10).tolist(), abs=0.05)


@pytest.mark.parametrize("packed", [b"", np.full(50, np.nan, "<f2").tobytes()])
def test_popularity_that_cannot_be_ranked_is_invalid(packed):
    with pytest.raises(Invalid):
        sums.unpack_popularity(packed, CATALOGUE)


def test_real_processes_give_the_virtual_output_and_charge_the_user(made):
    real = simulate(made, engine="processes", epsilon=2)
    assert real.output.equals(simulate(made, epsilon=2, hosts=3).output)
    privacy = real.summary.privacy
    assert (privacy.epsilon, privacy.delta, privacy.unit) == (2, 1e-5, "one user's whole data")
    assert "own-mean" in real.summary.baselines


def test_a_rating_outside_the_given_scale_names_its_line(made):
    with pytest.raises(InputError, match=r"train\.csv, line \d+.*scale"):
        simulate(made, scale="2:4")


@pytest.mark.wide
@needs_public_data
def test_filmtrust_reaches_its_target():
    folder = PUBLIC_DATA / "ratings/filmtrust"
    result = run(
        "dp-bias", folder / "train.csv", test=folder / "test.csv", seed=1, engine="virtual"
    )
    assert result.quality["rmse"] <= 0.835
    assert result.quality["ndcg@10"] > 0.35
