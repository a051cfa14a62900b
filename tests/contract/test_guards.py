"""What a process does about another that breaks the rules. Each rogue is one of the cluster's."""

import asyncio

import msgspec
import pytest

from tests.contract.toys import Draw, Relay, scene
from veilmesh.protocols.core.codec import encode, pack_ids
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.party import COLLECTOR, KEYSERVER
from veilmesh.protocols.runtime.endpoint import Endpoint
from veilmesh.protocols.runtime.folder import NodeConfig
from veilmesh.protocols.runtime.identity import Credentials
from veilmesh.protocols.runtime.wire import frames
from veilmesh.protocols.runtime.wire.plan import Member
from veilmesh.sim.cluster.folders import Issuer


class Rogue(Endpoint):
    def __init__(self, folder, machine, frame):
        super().__init__(Credentials(folder), machine, 1.0)
        self.frame, self.links_made, self.heard = frame, [], []

    def on_connected(self, contact, link):
        self.links_made.append(link)
        link.send(self.frame)

    def on_frame(self, link, frame):
        self.heard.append(frame)


def attempt(who, victim, make_frame):
    """Send one frame mid-run. Returns whether the link stayed up, and the frames that came back."""
    seen = []

    async def inject_faults(engine):
        await asyncio.sleep(0.5)
        folder = who(engine) if callable(who) else engine.root / who
        frame = make_frame(engine.nodes["collector"].session.plan, engine)
        rogue = Rogue(folder, engine.machine("rogue"), frame)
        rogue.keep_dialling(victim, engine.address(victim))
        await asyncio.sleep(0.01)
        seen.extend([any(not link.closed.is_set() for link in rogue.links_made), rogue.heard])
        rogue.stop()

    played = scene(
        "relay", "virtual", pause=40, inject_faults=inject_faults, limits={"patience": 60}
    )
    assert played.published() == [0, 1, 2, 3, 4, 4, KEYSERVER]
    return seen


def relay(sender, *recipients):
    body = msgspec.Raw(encode(Relay([])))
    return lambda plan, _: frames.Ask(
        plan.id, 9, "x", sender, pack_ids(recipients), False, "Relay", body
    )


def test_a_host_may_speak_for_its_own_terminal():
    stayed_up, heard = attempt("host-1", "keyserver", relay(0, KEYSERVER))
    assert stayed_up
    assert [frame.kind for frame in heard] == ["Relay"]


@pytest.mark.parametrize(
    ("victim", "frame"),
    [
        ("keyserver", relay(1, KEYSERVER)),  # terminal 1 is on host-2
        ("keyserver", relay(99, KEYSERVER)),
        ("host-2", relay(COLLECTOR, 1)),
        ("host-2", relay(0, 1, 3)),  # only the collector broadcasts
        ("host-2", relay(0, 2)),
        ("host-2", lambda plan, _: frames.Idle()),
        ("host-2", lambda plan, _: frames.StatsQuery(plan.id)),
        ("keyserver", lambda plan, _: frames.RosterQuery()),
        ("keyserver", lambda plan, _: frames.Chunk(True, b"\xc1")),
    ],
)
def test_a_host_that_oversteps_is_cut_off(victim, frame):
    assert attempt("host-1", victim, frame) == [False, []]


def test_a_host_cannot_enrol_users_that_its_certificate_does_not_name():
    own = ["u0", "u2", "u4"]
    for users, listed in [([*own, "sybil"], own), (own, ["u1"])]:
        member = Member(name="host-1", address="x:1", users=users, datasets={"data": listed})
        assert attempt("host-1", "keyserver", lambda *_, m=member: frames.Enrol(m)) == [False, []]


def test_a_certificate_of_another_cluster_gets_no_link():
    def stranger(engine):
        issuer = Issuer.found_cluster(engine.root / "other", NodeConfig(keyserver="", collector=""))
        folder = issuer.add("host-1", "host", users=["u0", "u2", "u4"])
        # It trusts the real cluster, so only the victim's check stands in its way.
        (folder / "authority.pem").write_bytes((engine.root / "host-1/authority.pem").read_bytes())
        return folder

    assert attempt(stranger, "keyserver", relay(0, KEYSERVER)) == [False, []]


def other_plan(signer, wrap, alter=False):
    def make(plan, engine):
        signed = Credentials(engine.root / signer).sign_plan(plan)
        if alter:
            softer = msgspec.structs.replace(plan, id="0" * 16)
            signed = msgspec.structs.replace(signed, plan=encode(softer))
        return wrap(signed)

    return make


@pytest.mark.parametrize("signer", ["host-1", "operator"])
def test_only_an_operators_certificate_may_submit(signer):
    stayed_up, heard = attempt("host-1", "collector", other_plan(signer, frames.Submit))
    assert not stayed_up
    assert not any(isinstance(frame, frames.Progress | frames.Finished) for frame in heard)


@pytest.mark.wide
def test_the_collector_can_neither_write_nor_alter_a_plan():
    assert attempt("collector", "host-1", other_plan("operator", frames.Prepare))[0]
    assert not attempt("collector", "host-1", other_plan("collector", frames.Prepare))[0]
    assert not attempt("collector", "host-1", other_plan("operator", frames.Prepare, True))[0]


def test_the_collector_cannot_post_to_many_at_once():
    def post(*recipients):
        ask = relay(COLLECTOR, *recipients)
        return lambda *given: msgspec.structs.replace(ask(*given), post=True)

    assert attempt("collector", "host-1", post(0))[0]
    assert not attempt("collector", "host-1", post(0, 2))[0]


def answers_to_held_back_plans(*, gap, expires=1e6, settled=False):
    """The collector plays three more signed plans, each asking for one draw."""
    kinds = []

    async def inject_faults(engine):
        await asyncio.sleep(0.5)
        collector, host = engine.nodes["collector"], engine.nodes["host-1"]
        host._policy = msgspec.structs.replace(host._policy, budget=1.0)
        link, on_frame = collector.contact("host-1").link, collector.on_frame

        def overhear(link, frame):
            if isinstance(frame, frames.Answer) and frame.step == "x":
                kinds.append(frame.kind)
            on_frame(link, frame)

        collector.on_frame = overhear
        for run in ("a" * 16, "b" * 16, "c" * 16):
            if settled:
                operator = Rogue(
                    engine.root / "operator", engine.machine("x"), frames.StatsQuery(run)
                )
                operator.keep_dialling("host-1", engine.address("host-1"))
                await asyncio.sleep(0.1)
                operator.stop()
            plan = msgspec.structs.replace(collector.session.plan, id=run, expires=expires)
            link.send(frames.Prepare(Credentials(engine.root / "operator").sign_plan(plan)))
            body = msgspec.Raw(encode(Draw(1.0)))
            link.send(frames.Ask(run, 1, "x", COLLECTOR, pack_ids([0]), False, "Draw", body))
            if gap:
                link.send(frames.Go(run))
                await asyncio.sleep(gap)
        link.send(frames.Idle())

    scene("idle", "virtual", pause=20, inject_faults=inject_faults)
    return kinds


def test_overlapping_runs_cannot_spend_one_budget_twice():
    assert answers_to_held_back_plans(gap=1) == ["Echo", "Refusal", "Refusal"]
    assert answers_to_held_back_plans(gap=0) == ["Refusal"] * 3


@pytest.mark.parametrize("why", [{"expires": 0.1}, {"settled": True}])
def test_a_plan_that_has_expired_or_been_accounted_for_does_not_run(why):
    assert answers_to_held_back_plans(gap=1, **why) == ["Refusal"] * 3


def test_a_host_whose_disk_fills_up_says_nothing_more():
    async def inject_faults(engine):
        await asyncio.sleep(0.5)
        store = engine.nodes["host-2"].store
        store._database.execute("PRAGMA query_only = ON")

    played = scene("draw", "virtual", pause=1, inject_faults=inject_faults)
    draws, _ = played.published()
    assert [terminal for terminal, _ in draws[0]] == [0, 2, 4]
    assert set(played.missing) == {"u1", "u3"}


def test_a_collector_whose_disk_fills_up_fails_the_run():
    async def inject_faults(engine):
        await asyncio.sleep(0.5)
        engine.nodes["collector"].store._database.execute("PRAGMA query_only = ON")

    with pytest.raises(RunFailed, match=r"state\.db cannot be written"):
        scene("draw", "virtual", pause=1, inject_faults=inject_faults)
