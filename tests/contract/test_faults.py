"""Loss, silence and restarts, on every engine."""

import asyncio

import pytest

from tests.contract.toys import scene
from tests.harness import crash_at_commit
from veilmesh.protocols.core.errors import RunFailed

SHORT = {"patience": 3}


class Cue:
    """Lets a fault wait for the collector's progress, rather than for the clock."""

    def __init__(self, text):
        self._text = text
        self.reached = asyncio.Event()

    def __call__(self, text):
        if text == self._text:
            self.reached.set()


def at(text, *faults):
    cue = Cue(text)

    async def inject_faults(engine):
        await cue.reached.wait()
        for verb, name in faults:
            await getattr(engine, verb)(name)

    return {"progress": cue, "inject_faults": inject_faults}


@pytest.mark.wide
def test_a_killed_and_a_frozen_peer_are_both_named(engine):
    faults = at("round 2", ("kill", "host-2"), ("freeze", "host-4"))
    played = scene("draw", engine, hosts=5, rounds=3, pause=0.5, limits=SHORT, **faults)
    assert played.missing == {"u1": "host-2 was silent for 3 s", "u3": "host-4 was silent for 3 s"}
    draws, _ = played.published()
    assert [len(round) for round in draws] == [5, 3, 3]
    assert sorted(played.delivered) == ["u0", "u2", "u4"]


@pytest.mark.wide
def test_below_the_quorum_the_run_fails_and_says_who_waited_for_whom(engine):
    faults = at("round 2", ("kill", "host-1"))
    with pytest.raises(RunFailed) as failure:
        scene("draw", engine, hosts=2, rounds=3, pause=0.5, limits=SHORT, **faults)
    assert str(failure.value) == (
        "the collector waited for Echo (draw, round 2): 2 of 5 terminals answered, and the "
        "quorum is 3; lost: u0, u2, u4 (host-1 was silent for 3 s)"
    )


@pytest.mark.wide
def test_a_lost_collector_fails_the_run(engine):
    faults = at("round 2", ("freeze", "collector"))
    with pytest.raises(RunFailed, match="operator waited 3 s for Finished from the collector"):
        scene("draw", engine, rounds=3, pause=0.5, limits=SHORT, **faults)


def test_a_key_server_that_cannot_be_reached_is_named_at_the_start(engine):
    async def inject_faults(engine):
        await engine.kill("keyserver")

    with pytest.raises(RunFailed, match="keyserver was silent for 3 s"):
        scene("relay", engine, pause=0.5, limits=SHORT, inject_faults=inject_faults)


@pytest.mark.parametrize("victim", ["collector", "host-1", "keyserver"])
def test_a_restart_in_round_3_of_5_changes_nothing(engine, victim):
    unbroken = scene("draw", "virtual", rounds=5)
    faults = at("round 3", ("kill", victim), ("start", victim))
    played = scene("draw", engine, rounds=5, pause=0.3, **faults)
    assert played.reports.stats[victim].meter.restarts == 1
    assert played.published() == unbroken.published()
    assert played.delivered == unbroken.delivered
    assert played.missing == {}
    assert played.reports.stats["host-1"].most_spent == pytest.approx(1)


@pytest.mark.wide
@pytest.mark.parametrize(("victim", "commits"), [("collector", 5), ("host-1", 5), ("keyserver", 2)])
def test_a_crash_between_storing_and_sending_changes_nothing(victim, commits):
    unbroken = scene("draw", "virtual", rounds=3)
    for commit in range(1, commits + 1):
        crash = crash_at_commit(victim, commit, down=1.5)
        played = scene("draw", "virtual", rounds=3, inject_faults=crash)
        assert crash.happened
        assert played.published() == unbroken.published()
        assert played.delivered == unbroken.delivered


def test_without_a_seed_a_restarted_peer_repeats_its_answer_and_spends_no_more(engine):
    faults = at("asked once", ("kill", "host-1"), ("start", "host-1"))
    played = scene("reask", engine, seed=None, pause=0.5, **faults)
    stats = played.reports.stats["host-1"]
    assert played.published()[0] is True
    assert (stats.meter.restarts, stats.most_spent) == (1, 0.5)


def test_a_lost_answer_is_asked_for_again():
    async def inject_faults(engine):
        collector = engine.nodes["collector"]
        deliver = collector.on_frame

        def lose_one_answer(link, frame):
            if type(frame).__name__ == "Answer":
                collector.on_frame = deliver
            else:
                deliver(link, frame)

        collector.on_frame = lose_one_answer

    played = scene("draw", "virtual", inject_faults=inject_faults, limits={"deadline": 10})
    assert played.published() == scene("draw", "virtual").published()
    assert played.reports.outcome.network_s == pytest.approx(5, abs=0.1)
    assert played.meter.work == {"draws": 5}


@pytest.mark.wide
def test_a_run_that_passes_its_timeout_fails(engine):
    with pytest.raises(RunFailed, match=r"passed its timeout of 4 s"):
        scene("idle", engine, pause=1000, limits={"timeout": 4})


def test_the_operator_does_not_wait_for_ever_on_a_collector_that_only_beats():
    async def inject_faults(engine):
        await asyncio.sleep(0.5)
        engine.nodes["collector"].session.close()

    with pytest.raises(RunFailed, match="operator waited 50 s for Finished"):
        scene("idle", "virtual", pause=1000, limits={"timeout": 50}, inject_faults=inject_faults)
