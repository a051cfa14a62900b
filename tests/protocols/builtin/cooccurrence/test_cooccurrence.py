import numpy as np
import pandas
import pytest
from msgspec.structs import replace

from tests.support import PUBLIC_DATA, needs_public_data
from veilmesh.protocols.builtin.cooccurrence import sums
from veilmesh.protocols.core.errors import Invalid
from veilmesh.sim import InputError, generate, run

MODEL = sums.significant(np.array([9.0, 4, 1, 0]), [0, 1, 2], np.array([3, 2.4, 0]), 1.0)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return generate.choices(tmp_path_factory.mktemp("choices"), users=80, items=30, each=6)


def simulate(made, **options):
    options = {"seed": 1, "engine": "virtual"} | options
    return run("dp-cooccurrence", made.train, test=made.test, **options)


def test_pairs_are_the_lower_triangle_among_chosen_items_at_length_one():
    random = np.random.default_rng(0)
    for count in range(20):
        owned, chosen = (np.sort(random.permutation(20)[:n]) for n in (count, 9))
        has = np.isin(chosen, owned)
        pairs = np.outer(has, has)[np.tril_indices(9, -1)]
        assert sums.pairs_of(owned, chosen) == pytest.approx(pairs / max(pairs.sum(), 1) ** 0.5)


def test_pairs_within_the_noise_are_dropped_and_a_newcomer_gets_popularity():
    scorer = sums.Scorer(MODEL, 4)
    prior = scorer.scores(np.array([], np.intp))
    assert prior == pytest.approx([0.1, 0.4 / 9, 0.1 / 9, 0])
    assert scorer.scores(np.array([0])) - prior == pytest.approx([0, 1, 0, 0])


@pytest.mark.parametrize(
    "change",
    [
        {"chosen": [1, 0, 2]},
        {"chosen": [0, 1, 4]},
        {"popularity": b""},
        {"pairs": np.array([3], "<u4").tobytes()},
        {"counts": np.array([np.nan], "<f4").tobytes()},
    ],
)
def test_a_malformed_model_is_refused(change):
    with pytest.raises(Invalid):
        sums.Scorer(replace(MODEL, **change), 4)


def plaintext_twin(train):
    has = pandas.crosstab(train.user, train.item).clip(upper=1)
    counts = has.sum(axis=1)
    popularity = has.div(counts**0.5, axis=0).sum()
    together = has.T @ has.div((counts * (counts - 1) / 2).clip(lower=1) ** 0.5, axis=0)
    together *= 1 - np.eye(len(together))
    scores = has @ together.div(popularity.clip(lower=1) ** 0.5, axis=0)
    return (scores + 0.1 * popularity / popularity.max()).mask(has > 0)


def test_with_almost_no_noise_it_ranks_as_its_plaintext_twin(made):
    scores = plaintext_twin(pandas.read_csv(made.train))
    for user, own in simulate(made, epsilon=1e6).output.groupby("user"):
        best = scores.loc[user].nlargest(10).tolist()
        assert scores.loc[user, own.item].tolist() == pytest.approx(best, abs=0.02)


def test_real_processes_give_the_virtual_output_and_charge_both_rounds(made):
    real = simulate(made, engine="processes", epsilon=3, popular=12)
    assert real.output.equals(simulate(made, epsilon=3, popular=12, hosts=3).output)
    privacy = real.summary.privacy
    assert (privacy.epsilon, privacy.delta, privacy.unit) == (3, 1e-5, "one user's whole data")
    assert "random" in real.summary.baselines


def test_one_item_has_no_pairs(tmp_path):
    data = tmp_path / "one.csv"
    data.write_text("user,item\n" + "".join(f"u{n},only\n" for n in range(6)))
    with pytest.raises(InputError, match="one item"):
        run("dp-cooccurrence", data, engine="virtual")


@pytest.mark.wide
@needs_public_data
def test_mars_reaches_its_target():
    folder = PUBLIC_DATA / "learning/mars-fr"
    options = {"test": folder / "test.csv", "seed": 1, "engine": "virtual", "epsilon": 3}
    assert run("dp-cooccurrence", folder / "train.csv", **options).quality["ndcg@10"] >= 0.31
