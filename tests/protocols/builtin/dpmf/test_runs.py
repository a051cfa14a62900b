"""Whole runs: against a plaintext twin, through faults, and from files to files."""

import json

import numpy as np
import pytest

from tests.harness import crash_at_commit, play, table_of, variant
from tests.protocols.builtin.dpmf import plaintext
from tests.support import PUBLIC_DATA, needs_public_data
from veilmesh.protocols.builtin.dpmf import DP_MF, PAPER, DpmfSettings, collector, terminal
from veilmesh.protocols.builtin.dpmf.messages import RatingsQuery, RatingsReport
from veilmesh.protocols.builtin.dpmf.training import Training
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.outputs import ItemModel, Items, Profile
from veilmesh.protocols.core.party import on
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Predictor
from veilmesh.protocols.primitives.learning.mf import Model, Pairs
from veilmesh.sim import generate, run

USERS = [f"u{user}" for user in range(9)]  # the last has no ratings
CATALOGUE = Items(items=list("abcdefgh"), courses=list("xxxxyyyy"), low=1, high=5)
RATINGS = [
    (user, item, float(1 + (user * item + item // 3) % 5))
    for user in range(8)
    for item in range(7)
    if (user + item) % 3
]
LYING = variant(DP_MF, "lying-mf", f"{__name__}:LYING", terminal=f"{__name__}:lying")
LIES = {0: ([8], [0]), 1: ([2, 2], [0, 0]), 2: ([1], []), 3: ([1], [5000])}


async def lying(party, settings, catalogue, rows):
    if party.me not in LIES:
        return await terminal.terminal(party, settings, catalogue, rows)
    return await party.serve(
        on(RatingsQuery, "collector", lambda _: RatingsReport(*LIES[party.me]))
    )


def played(settings, protocol=DP_MF, catalogue=CATALOGUE, **job):
    users, items, ratings = zip(*RATINGS, strict=True)
    table = table_of(
        user=[USERS[user] for user in users], item=["abcdefgh"[i] for i in items], rating=ratings
    )
    return play(protocol, settings, table, USERS, catalogue=catalogue, delivered=Profile, **job)


def outputs(done):
    return done.published(ItemModel), done.delivered


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return generate.ratings(tmp_path_factory.mktemp("ratings"), users=120, items=40)


@pytest.mark.parametrize("given", [{}, PAPER, PAPER | {"perturb": "gradient", "epochs": 8}])
def test_without_noise_it_equals_its_plaintext_twin(given, monkeypatch):
    streams = []

    def watched(*arguments):
        streams.append(arguments[-1])
        return Training(*arguments)

    monkeypatch.setattr(collector, "Training", watched)
    settings = DpmfSettings(epsilon=1e6, **given)
    model, profiles = outputs(played(settings))
    random: Random = streams[0]
    twin = Model.start(len(USERS), 8, 3, 3.0, True, random.child("start"))
    if settings.solver == "sgd":
        plaintext.descend(twin, RATINGS, random.child("order").permutation(len(RATINGS)), settings)
    else:
        plaintext.alternate(twin, RATINGS, settings)
    expected = twin.predict(Pairs(*np.divmod(np.arange(9 * 8), 8))).clip(1, 5)
    found = [Predictor(model, CATALOGUE).predict(profiles[user], np.arange(8)) for user in USERS]
    assert np.concatenate(found) == pytest.approx(expected, abs=1e-3)
    assert expected.std() > 0.05


@pytest.mark.wide
@pytest.mark.parametrize("name", ["collector", "host-1"])
def test_a_restart_at_any_commit_changes_neither_output_nor_ledger(name):
    settings = DpmfSettings(perturb="gradient", epochs=2, negatives="thompson", epsilon=50)
    expected, restarts = outputs(played(settings)), 0
    while True:
        inject_faults = crash_at_commit(name, restarts + 1)
        done = played(settings, inject_faults=inject_faults)
        if not inject_faults.happened:
            break
        restarts += 1
        assert outputs(done) == expected
        assert done.reports.stats["host-1"].most_spent == 50
    assert restarts >= 5


@pytest.mark.parametrize("given", [{}, PAPER, {"perturb": "gradient", "negatives": "uniform"}])
def test_it_asks_as_many_questions_as_it_declares_and_serves_a_user_with_no_ratings(given):
    settings = DpmfSettings(**given)
    done = played(settings)
    assert len(done.reports.outcome.rounds) == DP_MF.questions(settings)
    assert sorted(done.delivered["u8"].items) == CATALOGUE.items


def test_malformed_reports_are_left_out():
    done = played(DpmfSettings(), LYING)
    assert sorted(done.missing) == USERS[:4]
    assert all("invalid" in reason for reason in done.missing.values()), done.missing
    assert sorted(done.delivered) == USERS[4:]


def test_gradients_that_overflow_end_the_run_and_publish_nothing():
    wide = Items(items=CATALOGUE.items, courses=CATALOGUE.courses, low=0, high=1000)
    with pytest.raises(RunFailed, match="diverged; try a lower --rate"):
        played(DpmfSettings(**PAPER), catalogue=wide)


def test_a_catalogue_that_no_one_has_rated_ends_the_run():
    with pytest.raises(RunFailed, match="no terminal has a rating"):
        played(DpmfSettings(), catalogue=Items(items=["z"], courses=[""]))


@pytest.mark.parametrize("given", [{}, {"perturb": "gradient"}, {"bias": False}])
def test_it_beats_uploading_nothing_and_pays_for_privacy(made, given):
    loose, tight = (
        run("dp-mf", made.train, test=made.test, epsilon=epsilon, seed=1, engine="virtual", **given)
        for epsilon in (8, 0.1)
    )
    baselines = {name: scores["rmse"] for name, scores in loose.summary.baselines.items()}
    assert baselines["central-mf"] < loose.quality["rmse"] < baselines["own-mean"] - 0.1
    assert tight.quality["rmse"] > loose.quality["rmse"] + 0.1
    assert (loose.summary.privacy.epsilon, tight.summary.privacy.epsilon) == (8, 0.1)


@pytest.mark.parametrize("solver", ["ridge", "sgd"])
def test_dropouts_leave_the_others_their_recommendations(made, solver):
    options = {"perturb": "gradient", "solver": solver, "dropout": 0.3, "epsilon": 20, "seed": 1}
    result = run("dp-mf", made.train, test=made.test, engine="virtual", **options)
    served = result.outputs["recommendations.csv"].user.nunique()
    assert 70 < served == result.summary.terminals.finished < 100
    assert result.quality["rmse"] < result.summary.baselines["global-mean"]["rmse"]


def test_real_processes_write_what_the_virtual_engine_does(made, tmp_path):
    for engine in ("processes", "virtual"):
        run("dp-mf", made.train, test=made.test, seed=1, engine=engine, out=tmp_path / engine)
    for name in ("predictions.csv", "recommendations.csv"):
        real, virtual = (tmp_path / engine / name for engine in ("processes", "virtual"))
        assert real.read_bytes() == virtual.read_bytes()
    result = json.loads((tmp_path / "processes" / "result.json").read_text())
    assert result["privacy"]["unit"] == "one rating's value"
    assert result["work"]["examples"] == 120 * 16 * 5
    assert "Lower is better" in (tmp_path / "processes" / "report.html").read_text()


@pytest.mark.wide
@needs_public_data
def test_filmtrust_reaches_its_target():
    folder = PUBLIC_DATA / "ratings" / "filmtrust"
    result = run("dp-mf", folder / "train.csv", test=folder / "test.csv", seed=1, engine="virtual")
    assert result.quality["rmse"] <= 0.845
    assert len(result.output) == 7_099


@pytest.mark.wide
@needs_public_data
def test_a_raw_activity_log_runs():
    folder = PUBLIC_DATA / "learning" / "mars-en"
    options = {"items": folder / "items.csv", "holdout": 0.2, "seed": 1, "engine": "virtual"}
    result = run("dp-mf", folder / "activity.csv", **options)
    assert result.quality["rmse"] < result.summary.baselines["global-mean"]["rmse"]
