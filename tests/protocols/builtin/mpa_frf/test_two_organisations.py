"""Whole runs: the twin, the engines, crashes, and who holds what."""

import asyncio
import json
from dataclasses import replace
from statistics import fmean
from types import SimpleNamespace

import msgpack
import numpy as np
import pytest

from tests.harness import crash_at_commit
from tests.protocols.builtin.mpa_frf.firms import job_for, make_files, options_for, rows_of, spying
from tests.protocols.builtin.mpa_frf.twin import twin_of
from tests.support import PUBLIC_DATA, needs_public_data
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.protocols.runtime.answering import Answerer
from veilmesh.sim import run
from veilmesh.sim.engines.launcher import launch

pytestmark = pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return make_files(tmp_path_factory.mktemp("firms"))


@pytest.fixture(scope="module")
def advice(files):
    return launch(job_for(files))[1]["A"]


def assert_equals_twin(job):
    with spying() as seen:
        placing = launch(job)[1]["A"].placing
    twin = twin_of(job)
    assert len(np.unique(twin.votes, axis=0)) > 5
    assert np.array_equal(seen.votes, twin.votes)
    assert np.array_equal(seen.groups, twin.groups)
    truth = twin.roster.clusters[~twin.roster.labelled]
    assert placing.held_out == (truth >= 0).sum() > 0
    assert placing.right == (twin.votes.argmax(axis=1) == truth).sum()
    return placing


@pytest.mark.parametrize(
    "options",
    [
        {"insecure_key_bits": None},
        {"own_features": False},
        {"epsilon": 2},
        {"epsilon": 5, "own_features": False, "buckets": 16, "vertical_trees": 10},
        {"plaintext": True, "vertical_trees": 10, "vertical_depth": 8, "buckets": 64},
        {"key": "standard", "groups": 7, "buckets": 3, "target_domain": "travel"},
    ],
)
def test_the_forest_votes_exactly_as_its_twin(files, options):
    assert_equals_twin(job_for(files, **options))


@pytest.mark.long
@needs_public_data
def test_on_movielens_it_equals_its_twin_at_2048_bits_and_places_users():
    folder = PUBLIC_DATA / "explained" / "movielens"
    files = SimpleNamespace(**{n: folder / f"{n}.csv" for n in ("train", "items", "partner")})
    defaults = {"insecure_key_bits": None, "vertical_trees": None}
    placings = [assert_equals_twin(job_for(files, seed=seed, **defaults)) for seed in range(3)]
    print(*placings, sep="\n")
    assert fmean(placing.right / placing.held_out for placing in placings) >= 0.57


def test_real_processes_each_get_one_table_and_give_the_same_output(files, advice):
    held = {}

    async def look(engine):
        for path in engine.root.rglob("*"):
            if path.is_file():
                held[str(path.relative_to(engine.root))] = path.read_bytes()

    reports, delivered = launch(replace(job_for(files, engine="processes"), inject_faults=look))
    assert delivered == {"A": advice}
    assert len({account.pid for account in reports.stats.values()}) == 4
    assert reports.plan.users == ["A", "B"]

    def holding(text):
        return {name for name, content in held.items() if text in content}

    assert holding(msgpack.packb("u42")) == {"host-1/data/data.shard", "host-2/data/data.shard"}
    assert holding(msgpack.packb("c7")) == {"host-1/data/data.shard"}
    assert holding(b"household") == {"host-2/data/data.shard"}


@pytest.mark.parametrize("engine", ["virtual", pytest.param("processes", marks=pytest.mark.long)])
@pytest.mark.parametrize("host", ["host-1", "host-2"])
def test_a_killed_organisation_is_named(files, host, engine):
    async def kill(engine):
        while not any(text.startswith("growing") for text in progress):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        await engine.kill(host)

    progress = []
    job = job_for(files, engine=engine, patience=5, vertical_trees=200)
    with pytest.raises(RunFailed, match=f"organisations answered.*{host} was silent") as failure:
        launch(replace(job, progress=progress.append, inject_faults=kill))
    assert "refused" not in str(failure.value)


@pytest.mark.parametrize(("name", "commit"), [("host-1", 4), ("host-2", 6)])
def test_a_restarted_organisation_carries_on(files, advice, name, commit):
    crash = crash_at_commit(name, commit)
    reports, delivered = launch(replace(job_for(files), inject_faults=crash))
    assert reports.stats[name].meter.restarts == 1
    assert delivered == {"A": advice}


def test_a_lost_answer_to_the_collector_is_soon_made_good(files, monkeypatch):
    send, lost = Answerer._send, []

    def losing(answerer, link, incoming, frame):
        if frame.step == "recommend" and not lost:
            return lost.append(frame)
        return send(answerer, link, incoming, frame)

    monkeypatch.setattr(Answerer, "_send", losing)
    assert 30 <= launch(job_for(files, method="own"))[0].outcome.network_s < 60


def test_the_result_speaks_of_organisations(files, advice, tmp_path):
    options = options_for(files, test=files.test, links="wan", hosts="all", out=tmp_path)
    run("mpa-frf", files.train, **options)
    result, placing = json.loads((tmp_path / "result.json").read_text()), advice.placing
    assert result["quality"]["group_accuracy"] == placing.right / placing.held_out
    majority = {"group_accuracy": placing.majority / placing.held_out}
    assert result["baselines"]["majority-group"] == majority
    assert result["terminals"]["organisations"]
    assert (result["conditions"]["hosts"], result["conditions"]["quorum"]) == (2, 1)
    assert result["privacy"]["guarantee"] == "none"  # its key is short
    assert "organisations finished" in (tmp_path / "report.html").read_text()
    recommended = {row[0] for row in rows_of(tmp_path / "recommendations.csv")[1:]}
    assert recommended == {row[0] for row in rows_of(files.train)[1:]}


@pytest.mark.parametrize(
    "option", [{"hosts": 1}, {"hosts": 3}, {"dropout": 0.1}, {"quorum": 0.3}, {"topology": "ring"}]
)
def test_options_for_a_crowd_are_refused(files, option):
    with pytest.raises(InputError, match=r"is not an option of mpa-frf: .*two organisations"):
        job_for(files, **option)


def test_without_groups_nothing_is_exchanged_and_no_partner_is_needed(files):
    result = run("mpa-frf", files.train, **options_for(files, method="own", partner=None))
    assert "terminal>terminal" not in result.traffic.by_link
    with pytest.raises(InputError, match="--partner"):
        job_for(files, partner=None)
