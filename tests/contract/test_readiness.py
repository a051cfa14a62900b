"""Nobody pays for a run that too few can pay for."""

import asyncio
import dataclasses
from contextlib import suppress

import msgspec
import pytest

from tests.contract import toys
from tests.contract.toys import scene
from tests.harness import crash_at_commit
from veilmesh.peers.host import Host
from veilmesh.peers.ledger import Ledger
from veilmesh.protocols.core.errors import NotBegun, RunFailed
from veilmesh.protocols.runtime.wire.frames import Ready
from veilmesh.sim.cluster.operator import Operator


@pytest.fixture
def charged(monkeypatch):
    users, charge = set(), Ledger.charge

    def watched(ledger, user, total):
        charge(ledger, user, total)
        users.add(user)

    monkeypatch.setattr(Ledger, "charge", watched)
    return users


def exhausted(count, then=None):
    """The first users have half of the run's cost left."""

    async def inject_faults(engine):
        for host in (engine.nodes["host-1"], engine.nodes["host-2"]):
            with (host.folder / "policy.toml").open("w") as policy:
                policy.write('protocols = ["toy"]\nbudget = 2')
            host._policy = msgspec.structs.replace(host._policy, budget=2.0)
            for user in range(count):
                host.store.put(("ledger/data/draw", f"u{user}", "an earlier run"), 1.5)
            host.store.commit()
        if then:
            await then(engine)

    return {"users": 7, "inject_faults": inject_faults}


def test_below_the_quorum_nobody_is_charged(charged):
    with pytest.raises(NotBegun) as failure:
        scene("draw", "virtual", **exhausted(4))
    assert str(failure.value) == (
        "the collector waited for Ready: 3 of 7 terminals can take part, and the quorum is 4; "
        "refused: u0, u1, u2, u3 (the run needs epsilon 1 for each draw, and 0.5 of its lifetime "
        "budget is left)"
    )
    assert charged == set()


def test_at_the_quorum_the_others_run(charged):
    assert set(scene("draw", "virtual", **exhausted(3)).missing) == {"u0", "u1", "u2"}
    assert charged == {"u3", "u4", "u5", "u6"}


def test_a_sample_needs_a_quorum_only_of_those_who_can_pay():
    assert set(scene("samples", "virtual", **exhausted(3)).missing) == {"u0", "u1", "u2"}


def test_below_the_smallest_cohort_nobody_is_charged(charged, monkeypatch):
    privacy = dataclasses.replace(toys.TOY.privacy(None), cohort=5)
    monkeypatch.setattr(toys, "TOY", dataclasses.replace(toys.TOY, privacy=lambda _: privacy))
    with pytest.raises(NotBegun, match=r"4 of 7 terminals can take part, and a sum needs 5"):
        scene("draw", "virtual", **exhausted(3))
    assert charged == set()


def test_a_lost_host_counts_as_unable(charged):
    async def inject_faults(engine):
        await engine.kill("host-1")

    with pytest.raises(NotBegun, match=r"2 of 5 .* lost: u0, u2, u4 \(host-1 was silent"):
        scene("draw", "virtual", inject_faults=inject_faults)
    assert charged == set()


@pytest.mark.parametrize("victim", ["collector", "host-1"])
@pytest.mark.parametrize("commit", [1, 2])
def test_a_restart_does_not_get_round_it(charged, victim, commit):
    crash = crash_at_commit(victim, commit, down=0.01)
    with pytest.raises(RunFailed, match="3 of 7 terminals can take part"):
        scene("draw", "virtual", **exhausted(4, crash))
    assert charged == set()
    assert crash.happened or commit > 1


def test_a_run_that_has_charged_never_says_that_it_did_not_begin(charged):
    async def inject_faults(engine):
        await asyncio.sleep(1.5)
        await engine.kill("host-1")
        await engine.kill("collector")
        await engine.start("collector")

    with pytest.raises(RunFailed, match=r"draw, round 2.*quorum") as failure:
        scene("draw", "virtual", rounds=2, pause=1, inject_faults=inject_faults)
    assert len(charged) == 5
    assert not isinstance(failure.value, NotBegun)


@pytest.mark.parametrize(("unable", "has_charged"), [(0, True), (4, False)])
def test_the_hosts_tell_the_operator_whether_a_run_has_charged(monkeypatch, unable, has_charged):
    conduct, told = Operator.conduct, []

    async def then_asking(operator, plan, *rest):
        try:
            return await conduct(operator, plan, *rest)
        finally:
            told.append((await operator.charges(plan)).were_made)

    monkeypatch.setattr(Operator, "conduct", then_asking)
    with suppress(NotBegun):
        scene("draw", "virtual", **exhausted(unable))
    assert told == [has_charged]


def test_a_host_cannot_speak_for_the_ledgers_of_another():
    async def inject_faults(engine):
        host = engine.nodes["host-2"]
        host.report_ready = lambda session, **_: host.contact("collector").link.send(
            Ready(session.plan.id, None, {"no": [0, 2, 4, 99]})
        )

    assert scene("draw", "virtual", inject_faults=inject_faults).missing == {}


def test_hosts_that_load_for_longer_than_one_deadline_still_run(monkeypatch):
    take_part = Host.take_part

    async def slowly(host, session):
        await asyncio.sleep(15)
        await take_part(host, session)

    monkeypatch.setattr(Host, "take_part", slowly)
    assert scene("draw", "virtual", limits={"deadline": 10}).missing == {}
