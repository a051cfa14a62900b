import itertools

import numpy as np
import pandas
import pytest
from msgspec.structs import replace

from tests.harness import table_of
from tests.protocols.builtin.outside_the_sum import outside_the_sum
from veilmesh.protocols.builtin.transitions import (
    DP_TRANSITIONS,
    TransitionsSettings,
    collector,
    sums,
)
from veilmesh.protocols.core.codec import decode
from veilmesh.protocols.core.errors import InputError, Invalid, RunFailed
from veilmesh.protocols.core.outputs import Items, Recommendations
from veilmesh.sim import generate, run
from veilmesh.sim.engines.launcher import Job, launch

CATALOGUE = Items(items=[f"i{item:03}" for item in range(400)], courses=[""] * 400)
MODEL = sums.model_of(np.array([8.0, 3, -5]), 0.0, [0, 1], np.array([0, 9, 0.5, 0]), 1.0)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return generate.sequences(tmp_path_factory.mktemp("orders"), users=60, items=24, each=6)


def simulate(made, **options):
    options = {"seed": 1, "engine": "virtual", "hosts": 1} | options
    return run("dp-transitions", made.train, test=made.test, **options)


def job_of(sequences, **settings):
    rows = [(f"u{user}", f"i{item:03}") for user, own in enumerate(sequences) for item in own]
    users, items = map(list, zip(*rows, strict=True))
    return Job(
        protocol=DP_TRANSITIONS, settings=TransitionsSettings(**settings), catalogue=CATALOGUE,
        table=table_of(user=users, item=items), users=[f"u{n}" for n in range(len(sequences))],
        delivered=Recommendations, engine="virtual", seed=1, hosts=len(sequences),
    )  # fmt: skip


def marked_pairs(own, chosen):
    table = pandas.DataFrame(0.0, chosen, chosen)
    for (first, a), (second, b) in itertools.combinations(enumerate(own), 2):
        if a in chosen and b in chosen:
            table.loc[a, b] = sums.GAP ** (second - first)
    return table / (np.linalg.norm(table) or 1)


def plaintext_twin(train, popular):
    sequences = train.sort_values("time", kind="stable").groupby("user").item.agg(list)
    weights = pandas.DataFrame(
        {user: {item: sums.RECENCY**age for age, item in enumerate(own[::-1])}
         for user, own in sequences.items()}
    ).fillna(0)  # fmt: skip
    popularity = (weights / np.linalg.norm(weights, axis=0)).sum(axis=1) + 1
    chosen = popularity.nlargest(popular).index
    following = sum(marked_pairs(own, chosen) for own in sequences).div(
        popularity[chosen] ** 0.5, axis=0
    )
    scores = (sums.WEIGHT * following.T @ weights.loc[chosen]).reindex(weights.index, fill_value=0)
    return scores.add(popularity / popularity.max(), axis=0).mask(weights > 0)


def test_with_almost_no_noise_it_ranks_as_its_plaintext_twin(made):
    scores = plaintext_twin(pandas.read_csv(made.train), 16)
    result = simulate(made, epsilon=1e6, popular=16, sampled_negatives=100)
    for user, own in result.output.groupby("user"):
        best = scores[user].nlargest(10).tolist()
        assert scores[user][own.item].tolist() == pytest.approx(best, abs=0.02)
    hits, baselines = result.quality["hr@5"], result.summary.baselines
    assert baselines["no-noise"]["hr@5"] == pytest.approx(hits, abs=0.02)
    assert hits == result.quality["hr@5 sampled"] > baselines["popularity"]["hr@5"] + 0.2
    assert not result.summary.warnings


def test_uploads_have_length_one_however_long_the_sequence():
    random = np.random.default_rng(0)
    for count in range(20):
        own, chosen = random.permutation(20)[:count], np.sort(random.permutation(20)[:9])
        expected = marked_pairs(own, chosen).to_numpy().ravel()
        assert sums.transitions(own, chosen) == pytest.approx(expected)
        assert np.linalg.norm(sums.recent_items(own, 20)) == pytest.approx(min(count, 1))
    assert sums.transitions(np.arange(5000), np.array([0, 4999])).tolist() == [0, 1, 0, 0]


def test_an_item_rated_low_is_neither_learned_from_nor_recommended():
    rows = {"item": list("abcza"), "rating": [5, 1, None, 5, 5], "time": [9, 2, 3, 4, 10]}
    liked, seen = sums.History.of(rows, {"a": 0, "b": 1, "c": 2}, 2.0)
    assert (liked.tolist(), set(seen)) == ([2, 0], {0, 1, 2})


def test_real_processes_give_the_virtual_output_and_charge_both_rounds(made):
    real = simulate(made, engine="processes", hosts=2, epsilon=12)
    assert real.output.equals(simulate(made, epsilon=12).output)
    assert "TransitionsQuery" in real.traffic.by_type
    privacy = real.summary.privacy
    assert (privacy.epsilon, privacy.delta, privacy.unit) == (12, 1e-5, "one user's whole data")


def test_when_no_item_stands_out_the_whole_budget_goes_to_popularity(made):
    result = simulate(made, epsilon=0.5)
    assert "TransitionsQuery" not in result.traffic.by_type
    assert result.summary.privacy.epsilon == 0.5
    said = " ".join(result.summary.warnings)
    assert "no transitions" in said
    assert "Too few users for epsilon 0.5" in said

    reports, _ = launch(job_of([[0]] * 5, epsilon=1))
    popularity = np.frombuffer(decode(reports.outcome.output, sums.Transitions).popularity, "<f4")
    # Half of the noise is left after the floor. One sum at epsilon 1 has a σ of 4.05.
    assert np.sqrt(2 * np.mean((popularity - 1) ** 2)) == pytest.approx(4.05, rel=0.15)


@pytest.mark.parametrize("epsilon", [1, 1e4], ids=["popularity twice", "transitions"])
def test_nothing_outside_the_sums_depends_on_anyones_data(tmp_path, epsilon):
    """Both inputs lead the noised sum to as many chosen items, which is all that it may change."""
    short = [[0, 1], [1, 0], [0], [1], [0], [1]]
    others = [[], [*range(400), 0], [0, 1] * 40, [999], [7, 1], [1, 0]]
    one, other = (
        outside_the_sum(job_of(sequences, epsilon=epsilon, popular=2), tmp_path / name)
        for name, sequences in (("one", short), ("other", others))
    )
    assert one == other
    assert bool(one["notes"]) == (epsilon == 1)
    assert not any([one["among terminals"], *one["work"].values()])


@pytest.mark.parametrize("epsilon", [1, 1e4], ids=["popularity twice", "transitions"])
def test_terminals_refuse_a_second_sum_that_the_first_left_no_budget_for(monkeypatch, epsilon):
    split = collector.split_budget

    def greedy(*given):
        first, second = split(*given)
        return first, second * 1.02

    monkeypatch.setattr(collector, "split_budget", greedy)
    with pytest.raises(RunFailed, match="would pass the run's epsilon"):
        launch(job_of([[0, 1]] * 5, epsilon=epsilon, popular=2))


def test_pairs_within_the_noise_are_dropped_and_a_newcomer_gets_popularity():
    scorer = sums.Scorer(MODEL, 3)
    prior = scorer.scores(np.array([], np.intp))
    assert prior == pytest.approx([1, 4 / 9, 1 / 9])
    assert scorer.scores(np.array([1])) == pytest.approx(prior)
    after = sums.WEIGHT * sums.RECENCY * (9 - sums.CUT) / 3
    assert scorer.scores(np.array([0, 2])) - prior == pytest.approx([0, after, 0])


@pytest.mark.parametrize(
    "change",
    [
        {"chosen": [1, 0]},
        {"chosen": [0, 3]},
        {"popularity": b""},
        {"popularity": np.zeros(3, "<f4").tobytes()},
        {"pairs": np.array([4], "<u4").tobytes()},
        {"counts": np.array([np.nan], "<f4").tobytes()},
        {"counts": b""},
    ],
)
def test_a_malformed_model_is_refused(change):
    with pytest.raises(Invalid):
        sums.Scorer(replace(MODEL, **change), 3)


@pytest.mark.parametrize("bad", [{"popular": 1}, {"popular": 10**4}, {"rating_above": np.nan}])
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad)).replace("_", "-")):
        TransitionsSettings(**bad)


def test_a_catalogue_of_one_item_runs():
    table = pandas.DataFrame({"user": list("abcdef"), "item": "only"})
    result = run("dp-transitions", table, engine="virtual", epsilon=1e4)
    assert (len(result.output), result.summary.terminals.finished) == (0, 6)
