"""Scoring as the last round of a run: against its twin, under faults, and on the ledger."""

import asyncio
import sqlite3

import numpy as np
import pytest
from msgspec.structs import replace

from tests.harness import crash_at_commit
from tests.protocols.primitives.holdout.scored import NEARLY_EXACT, Town, squared_errors
from veilmesh.protocols.builtin.dpbias import DP_BIAS
from veilmesh.protocols.builtin.dpmf import DP_MF
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import NotBegun
from veilmesh.protocols.primitives.holdout.settings import STEP_NAME, Holdout
from veilmesh.protocols.primitives.learning import alone
from veilmesh.protocols.primitives.learning.geography import Cities
from veilmesh.sim.tasks.ranking import ranking_metrics

HOSTS = ("host-1", "host-2")
USUAL = Holdout(share=0.25)


@pytest.fixture(scope="module")
def biases(tmp_path_factory):
    return Town.of(DP_BIAS, tmp_path_factory.mktemp("biases"), users=12, epsilon=2.0)


@pytest.fixture(scope="module")
def factors(tmp_path_factory):
    return Town.of(DP_MF, tmp_path_factory.mktemp("factors"), users=12, epsilon=2.0)


def everywhere(**policy):
    return dict.fromkeys(HOSTS, {"protocols": ["dp-mf", "dp-bias"]} | policy)


@pytest.mark.parametrize("name", ["biases", "factors"])
def test_ratings_match_the_twin_and_training_never_meets_a_held_out_row(request, name):
    town = request.getfixturevalue(name)
    played = town.play(policies=everywhere())
    means, exact = town.means(played), squared_errors(town, played)
    assert means.users.value == pytest.approx(len(exact["own"]), abs=0.02)
    assert means.own.value == pytest.approx(exact["own"].mean(), abs=6e-4)
    for (baseline, reach), gap in zip(town.scorer.baselines.items(), means.gaps, strict=True):
        clipped = (exact["own"] - exact[baseline]).clip(-reach, reach)
        assert gap.value == pytest.approx(clipped.mean(), abs=6e-4)

    kept = town.kept_table()
    assert 0.6 < len(kept) / len(town.task.table) < 0.9
    plain = town.play(None, kept)
    assert town.unowned(plain.delivered) == played.delivered
    assert plain.reports.outcome.output == played.reports.outcome.output
    assert plain.meter.work == played.meter.work


@pytest.mark.parametrize(
    ("name", "settings", "metric", "method"),
    [
        ("dp-cooccurrence", {}, "ndcg@10", "lot"),
        ("dp-places", {}, "recall@10", "lot"),
        ("dp-places", {"unit": "place"}, "recall@10", "coin"),
        ("dp-transitions", {}, "hr@5", "time"),
    ],
)
def test_lists_match_the_twin(tmp_path, name, settings, metric, method):
    town = Town.of(registry.find(name), tmp_path, epsilon=500.0, **settings)
    assert (town.scorer.metric, town.scorer.method) == (metric, method)
    played = town.play()
    means, splits = town.means(played), town.splits()
    truth = {user: set(held["item"]) for user, (_, held) in splits.items() if held["item"]}

    def exact(lists):
        if metric == "hr@5":
            return np.mean([bool(truth[user] & set(lists[user][:5])) for user in truth])
        return ranking_metrics(lists, truth, 10)[metric]

    plain = town.play(None, town.kept_table()).delivered
    own = exact({user: output.items for user, output in plain.items()})
    assert own > 0.05
    assert means.own.value == pytest.approx(own, abs=5e-4)
    if name == "dp-places":
        cities = Cities(town.task.catalogue)
        near = {user: alone.by_geography(cities, splits[user].kept["item"], 10) for user in truth}
        for baseline, mean in zip(town.scorer.baselines, means.baselines, strict=True):
            lists = {user: near[user][baseline] for user in truth}
            assert mean.value == pytest.approx(exact(lists), abs=5e-4)
    assert plain != town.unowned(plain) == played.delivered


@pytest.mark.wide
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("cdmf", {"epochs": 1, "candidates": 20}),
        ("fesog", {"epochs": 1}),
        ("mirec", {"epochs": 1}),
    ],
)
def test_a_protocol_with_no_epsilon_pays_for_its_scoring_alone(tmp_path, name, settings):
    protocol = registry.find(name)
    if missing := protocol.missing_extra():
        pytest.skip(missing)
    town = Town.of(protocol, tmp_path, users=10, **settings)
    holdout = replace(NEARLY_EXACT, keyservers=2 if name == "cdmf" else 1)
    played = town.play(holdout)
    scorable = sum(bool(held["item"]) for _, held in town.splits().values())
    assert town.means(played, holdout).users.value == pytest.approx(scorable, abs=0.03)
    account = played.reports.stats["host-1"]
    assert (account.most_spent, account.scoring_spent) == (0, pytest.approx(1e6))
    assert len(played.delivered) == 10


def test_a_user_with_nothing_held_out_uploads_and_pays_like_the_rest(biases):
    table, users = biases.task.table, biases.task.users
    firsts = {user: table.columns["user"].index(user) for user in users[:5]}
    owners = enumerate(table.columns["user"])
    thin = table.take([row for row, user in owners if firsts.get(user, row) == row])
    played = biases.play(table=thin, hosts=len(users))
    assert played.reports.outcome.tally.uploads == 12
    assert biases.means(played).users.value == pytest.approx(7, abs=0.02)
    hosts = [account for name, account in played.reports.stats.items() if "host" in name]
    seen = {(a.scoring_spent, a.meter.by_type["Upload"], str(a.meter.work)) for a in hosts}
    assert len(seen) == 1


def entries(folder):
    with sqlite3.connect(folder / "host-1" / "state.db") as store:
        query = "SELECT scope, key FROM records WHERE scope LIKE 'ledger/%' GROUP BY 1, 2"
        found = store.execute(query).fetchall()
    store.close()
    return sorted((scope.rpartition("/")[2], key.endswith("holdout")) for scope, key in found)


def test_the_run_and_its_scoring_must_fit_together_before_either_is_charged(biases, tmp_path):
    job = {"policies": everywhere(budget=5.5), "stores": tmp_path}
    account = biases.play(USUAL, **job).reports.stats["host-1"]
    assert (account.most_spent, account.scoring_spent) == pytest.approx((2, 1), abs=1e-5)
    assert entries(tmp_path) == [("user", False), ("user", True)]
    with pytest.raises(NotBegun, match=r"needs epsilon 3 for each user, and 2\.5 of"):
        biases.play(USUAL, **job)
    assert len(entries(tmp_path)) == 2
    assert biases.play(None, **job).reports.outcome.tally is None


def test_under_a_smaller_unit_the_scoring_is_still_charged_to_the_user(factors, tmp_path):
    job = {"policies": everywhere(budget=1.5, budgets={"data/rating": 9}), "stores": tmp_path}
    factors.play(USUAL, **job)
    assert entries(tmp_path) == [("rating", False), ("user", True)]
    with pytest.raises(NotBegun, match=r"needs epsilon 1 for each user, and 0\.5 of"):
        factors.play(USUAL, **job)


@pytest.mark.parametrize(
    ("holdout", "policy", "reason"),
    [
        ({}, {"protocols": ["dp-mf"]}, "must also accept a protocol that makes secure sums"),
        ({}, {"noise": "every-server"}, "asks for an epsilon with --noise every-server"),
        ({}, {"min_keyservers": 2}, "asks for at least 2 --keyservers"),
        ({}, {"min_cohort": 6}, "--min-cohort of at least 6"),
        ({"min_cohort": 2}, {}, "does not allow a small-cohort run"),
        ({}, {"require_epsilon": True}, "does not allow a partial-epsilon run"),
        ({}, {"budget": 9, "delta": 1e-6}, "needs delta 1e-05 for each user"),
        ({"min_cohort": 13}, {}, "12 of 12 terminals can take part, and a sum needs 13"),
    ],
)
def test_the_policy_applies_to_the_scoring(factors, holdout, policy, reason):
    with pytest.raises(NotBegun, match=reason):
        factors.play(replace(USUAL, **holdout), policies=everywhere(**policy))


def test_the_scoring_brings_key_servers_that_the_protocol_lacks(factors):
    strict = everywhere(noise="every-server", min_keyservers=3)
    holdout = replace(NEARLY_EXACT, keyservers=3, noise="every-server")
    played = factors.play(holdout, policies=strict)
    own = factors.means(played, holdout).own.value
    assert own == pytest.approx(squared_errors(factors, played)["own"].mean(), abs=1e-3)


@pytest.mark.wide
@pytest.mark.parametrize("name", ["host-1", "collector", "keyserver"])
def test_a_crash_at_any_commit_changes_neither_the_noise_nor_the_charge(biases, name):
    job = {"policies": everywhere(budget=3)}
    calm = biases.play(USUAL, **job)
    for commit in range(1, 40):
        crash = crash_at_commit(name, commit)
        played = biases.play(USUAL, inject_faults=crash, **job)
        if not crash.happened:
            break
        assert played.reports.outcome.tally == calm.reports.outcome.tally, commit
        assert played.delivered == calm.delivered
        assert played.reports.stats["host-1"].scoring_spent == pytest.approx(1, abs=1e-5)
    assert 4 < commit < 39


def test_a_failed_scoring_leaves_the_run_and_its_outputs(biases):
    async def kill_once_scoring(engine):
        await scoring.wait()
        await engine.kill("keyserver")

    scoring = asyncio.Event()
    played = biases.play(
        USUAL,
        inject_faults=kill_once_scoring,
        progress=lambda text: "held-out" in text and scoring.set(),
    )
    outcome = played.reports.outcome
    assert STEP_NAME in outcome.tally.failure
    assert (len(played.delivered), outcome.absences) == (12, {})
