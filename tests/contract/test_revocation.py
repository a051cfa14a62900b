"""Revoked and replaced keys, on the links of a run that is under way."""

import asyncio
import shutil

import msgspec
import pytest

from tests.contract.test_guards import Rogue
from tests.contract.toys import Draw, scene
from veilmesh.protocols.core.codec import encode, pack_ids
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.party import COLLECTOR
from veilmesh.protocols.runtime.identity import COURIER, Credentials
from veilmesh.protocols.runtime.revocations import REVOCATIONS_FILE, Revocations
from veilmesh.protocols.runtime.wire import frames
from veilmesh.sim.cluster.authority import Authority

PATIENT = {"patience": 600, "deadline": 900}


def authority_of(engine):
    return Authority.load(engine.root / "authority")


def revoke(engine, name, *, told):
    authority = authority_of(engine)
    authority.refuse([name])
    authority.revocations.write(engine.root / "authority")
    engine.nodes[told].gate.learn(authority.revocations.lists)


def rotate(engine, name, *, told):
    """Returns a copy of the folder's credentials as they were."""
    folder, stolen = engine.root / name, engine.root / "stolen"
    shutil.copytree(folder, stolen, ignore=shutil.ignore_patterns("state.db*"))
    authority, role = authority_of(engine), Credentials(folder).identity.role
    authority.refuse(floors={name: 1})
    users = engine.nodes[name].holdings.users if role == "host" else []
    authority.issue(folder, name, role, users)
    engine.nodes[told].gate.learn(authority.revocations.lists)
    return stolen


def during(fault, name="draw", **job):
    finished = []

    async def inject_faults(engine):
        await asyncio.sleep(0.5)
        await fault(engine)
        finished.append(True)

    job = {"rounds": 3, "pause": 10, "limits": PATIENT} | job
    played = scene(name, "virtual", inject_faults=inject_faults, **job)
    assert finished
    return played


@pytest.mark.parametrize("is_frozen", [False, True])
def test_a_run_stops_waiting_for_a_revoked_host(is_frozen):
    async def fault(engine):
        if is_frozen:
            await engine.freeze("host-2")
        await asyncio.sleep(15)  # the collector is now waiting for it, if it is frozen
        revoke(engine, "host-2", told="keyserver")
        await asyncio.sleep(3)
        assert engine.nodes["host-1"].gate.revocations.revoked == {"host-2"}
        if not is_frozen:
            assert "host-2 was revoked" in str(engine.nodes["host-2"].halted.result())

    played = during(fault)
    assert played.missing == dict.fromkeys(["u1", "u3"], "host-2 was revoked")
    assert played.reports.outcome.network_s < 40
    assert "host-2" not in played.reports.stats


@pytest.mark.parametrize("name", ["host-1", "keyserver", "collector"])
def test_a_rotation_loses_nothing_of_a_run_and_the_old_key_gets_no_link(name):
    async def fault(engine):
        stolen = rotate(engine, name, told="host-2")
        await asyncio.sleep(5)
        assert engine.nodes[name].credentials.identity.generation == 1
        for victim in engine.nodes:
            (stolen / REVOCATIONS_FILE).unlink(missing_ok=True)
            thief = Rogue(stolen, engine.machine("thief"), frames.HealthQuery())
            thief.keep_dialling(victim, engine.address(victim))
            await asyncio.sleep(0.1)
            assert thief.heard == []
            assert thief.gate.own_refusal == f"this key of {name} was replaced"
            thief.stop()

    played = during(fault)
    assert not played.missing
    assert played.published() == scene("draw", "virtual", rounds=3).published()


def test_an_old_key_that_listens_is_told_nothing_and_counts_as_silent():
    async def fault(engine):
        stolen = rotate(engine, "keyserver", told="collector")
        await engine.kill("keyserver")
        thief = Rogue(stolen, engine.machine("thief"), frames.Beat())
        accept = thief.machine.instruments.link
        await thief.machine.listen(engine.address("keyserver"), lambda: accept(thief))
        await asyncio.sleep(9)
        assert thief.links_made
        assert thief.heard == []
        contact = engine.nodes["host-1"].contact("keyserver")
        assert (contact.link, contact.trouble) == (None, "this key of keyserver was replaced")
        assert contact.silent_beats >= 8
        thief.stop()
        del engine.listeners[engine.address("keyserver")]
        await engine.start("keyserver")

    during(fault)


@pytest.mark.parametrize("change", [revoke, rotate])
def test_the_open_run_of_a_refused_operator_ends_everywhere(change):
    nodes = {}

    async def fault(engine):
        nodes.update(engine.nodes)
        change(engine, "operator", told="host-1")

    with pytest.raises(RunFailed, match=r"operator was (revoked|replaced), so the cluster refuses"):
        during(fault)
    assert [node.session for node in nodes.values()] == [None] * 4


def test_a_run_whose_operator_was_revoked_while_all_were_off_is_not_resumed():
    outcomes = []

    async def fault(engine):
        run, authority = engine.nodes["collector"].session.plan.id, authority_of(engine)
        authority.refuse(["operator"])
        for name in list(engine.nodes):
            await engine.kill(name)
            authority.revocations.write(engine.root / name)
        for name in list(engine.nodes):
            await engine.start(name)
        await asyncio.sleep(0.01)
        outcomes.append(engine.nodes["collector"].history.outcome(run).failure)
        outcomes.extend(node.session for node in engine.nodes.values())

    with pytest.raises(RunFailed, match="operator was revoked"):
        during(fault)
    assert outcomes == ["the plan's signature is no longer good: operator was revoked", *[None] * 4]


def test_a_revoked_host_keeps_its_ledger_and_nothing_of_its_open_run():
    async def fault(engine):
        await asyncio.sleep(15)
        run = engine.nodes["collector"].session.plan.id
        revoke(engine, "host-2", told="host-2")
        (engine.root / "host-2" / REVOCATIONS_FILE).unlink()
        with pytest.raises(RunFailed, match="host-2 was revoked"):
            await engine.start("host-2")
        store = engine.nodes["host-2"].store
        assert (store.holds("ledger/data/draw"), store.holds(run)) == (True, False)
        await engine.kill("host-2")
        revoke(engine, "other", told="collector")

    during(fault)


@pytest.mark.parametrize("is_same_cluster", [True, False])
def test_a_store_with_an_open_run_can_be_carried_to_another_name(is_same_cluster):
    async def fault(engine):
        await asyncio.sleep(15)
        run, users = (
            engine.nodes["collector"].session.plan.id,
            engine.nodes["host-2"].holdings.users,
        )
        await engine.kill("host-2")
        revoke(engine, "host-2", told="collector")
        (other := engine.root / "other").mkdir()
        authority = authority_of(engine) if is_same_cluster else Authority.create(other)
        authority.issue(engine.root / "host-2", "heir", "host", users)
        await engine.start("host-2")
        await asyncio.sleep(1)
        heir = engine.nodes["host-2"]
        assert (heir.name, heir.session) == ("heir", None)
        assert (heir.store.holds("ledger/data/draw"), heir.store.holds(run)) == (True, False)

    during(fault)


def answers_to_a_withholding_collector(*, is_revoked):
    """The host has missed the revocation, and has no reason to think that it has."""
    kinds = []

    async def fault(engine):
        collector, host = engine.nodes["collector"], engine.nodes["host-1"]
        keyserver, on_frame = engine.nodes["keyserver"], collector.on_frame
        if is_revoked:
            authority = authority_of(engine)
            authority.refuse(["second"])
            keyserver.gate.revocations.add(authority.revocations.lists)  # it pushes nothing
        collector.gate.learn = lambda lists: None
        (second := engine.root / "second").mkdir()
        authority_of(engine).issue(second, "second", "operator", [])

        def overhear(link, frame):
            if isinstance(frame, frames.Answer) and frame.step == "x":
                kinds.append(frame.kind)
            on_frame(link, frame)

        collector.on_frame = overhear
        link, body = collector.contact("host-1").link, msgspec.Raw(encode(Draw(1.0)))
        for run in ("a" * 16, "b" * 16):
            plan = msgspec.structs.replace(collector.session.plan, id=run)
            link.send(frames.Prepare(Credentials(second).sign_plan(plan)))
            link.send(frames.Go(run))
            link.send(frames.Ask(run, 1, "x", COLLECTOR, pack_ids([0]), False, "Draw", body))
            await asyncio.sleep(1)
        assert (host.session is None) == is_revoked
        link.send(frames.Idle())

    during(fault, "idle")
    return kinds


def test_a_collector_cannot_withhold_the_list_to_run_a_revoked_operators_plan():
    assert answers_to_a_withholding_collector(is_revoked=False) == ["Echo", "Echo"]
    assert set(answers_to_a_withholding_collector(is_revoked=True)) == {"Refusal"}


def test_a_host_that_was_off_learns_and_no_older_list_undoes_it():
    async def fault(engine):
        folder = engine.root / "host-1"
        revoke(engine, "first", told="host-1")
        older = (folder / REVOCATIONS_FILE).read_bytes()
        replayed = Revocations.read(folder).lists
        await asyncio.sleep(0.1)
        await engine.kill("host-1")
        revoke(engine, "second", told="collector")
        await engine.start("host-1")
        await asyncio.sleep(1)
        assert Revocations.read(folder).revoked == {"first", "second"}

        await engine.kill("host-1")
        (folder / REVOCATIONS_FILE).write_bytes(older)
        await engine.start("host-1")
        known = engine.nodes["host-1"].gate.revocations
        assert known.revoked == {"first", "second"}  # before it has any link
        assert not known.add(replayed)
        await asyncio.sleep(2)
        assert Revocations.read(folder).sequence == 2

    during(fault)


def test_a_forged_list_and_a_courier_that_says_more_are_cut_off():
    async def fault(engine):
        (other := engine.root / "other").mkdir()
        forger = Authority.create(other)
        forger.refuse(["host-2"])
        authority_of(engine).issue(other, "authority", COURIER, [])
        for folder, frame, stays in [
            (engine.root / "host-1", frames.ListQuery(b"x", forger.revocations.lists), False),
            (engine.root / "host-1", frames.ListReply(b""), False),
            (engine.root / "host-1", frames.HoldersQuery(b""), False),
            (other, frames.RosterQuery(), False),
            (other, frames.HoldersQuery(b""), True),
        ]:
            rogue = Rogue(folder, engine.machine("rogue"), frame)
            rogue.keep_dialling("keyserver", engine.address("keyserver"))
            await asyncio.sleep(0.01)
            assert [not link.closed.is_set() for link in rogue.links_made] == [stays]
            rogue.stop()

    assert not during(fault).missing


def test_a_list_is_not_sent_again_to_those_who_hold_it():
    async def fault(engine):
        revoke(engine, "first", told="collector")
        await asyncio.sleep(1)
        heard = []
        for node in engine.nodes.values():
            handle = node.gate.on_frame
            node.gate.on_frame = lambda link, frame, f=handle: (heard.append(frame), f(link, frame))
        await asyncio.sleep(5)
        assert heard == []
        engine.nodes["host-1"].contact("collector").link.abort()
        await asyncio.sleep(3)
        assert heard
        assert not any(getattr(frame, "lists", None) for frame in heard)

    during(fault, "idle", pause=20)
