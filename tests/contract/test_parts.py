"""A host that is sent only its own part of the plan checks all that it would with the whole."""

import asyncio

import pytest
from msgspec.structs import replace

from tests.contract.test_guards import Rogue, relay
from tests.contract.toys import TOY, Script
from tests.harness import crash_at_commit, play, table_of, variant
from veilmesh.protocols.core.errors import Refused, RunFailed
from veilmesh.protocols.core.party import KEYSERVER
from veilmesh.protocols.runtime.wire.parts import Parts
from veilmesh.sim.adversaries.base import Adversary
from veilmesh.sim.adversaries.injection import Evidence, Injection

CHAIN = variant(TOY, "chain", f"{__name__}:CHAIN", roster="neighbours", uses_friends=True)
USERS = ["u0", "u1", "u2", "u3"]
LINE = [[1], [0, 2], [1, 3], [2]]
RELAYED = [0, 1, 2, 3, 3, KEYSERVER]


def chain(scene="relay", friends=LINE, pause=0.0, **job):
    table, script = table_of(source=USERS, target=USERS), Script(scene=scene, pause=pause)
    return play(CHAIN, script, table, USERS, hosts=4, friends=friends, **job)


def during(look):
    """What the coroutine `look(engine)` returns, in a run that then ends well."""
    seen = []

    async def inject_faults(engine):
        await asyncio.sleep(0.5)
        seen.append(await look(engine))

    assert chain(pause=5, inject_faults=inject_faults).published() == RELAYED
    return seen[0]


def stays_up(who, victim, make_frame):
    async def look(engine):
        frame = make_frame(engine.nodes["collector"])
        rogue = Rogue(engine.root / who, engine.machine("rogue"), frame)
        rogue.keep_dialling(victim, engine.address(victim))
        await asyncio.sleep(0.01)
        up = any(not link.closed.is_set() for link in rogue.links_made)
        rogue.stop()
        return up

    return during(look)


def test_a_host_knows_itself_its_friends_and_the_size_of_the_roster():
    async def look(engine):
        return engine.nodes["host-1"].session

    session = during(look)
    run = session.run
    assert (len(run.users), run.users[0], run.users[1], run.friends[0]) == (4, "u0", "u1", [1])
    assert (dict(run.index), list(session.hosts)) == ({"u0": 0, "u1": 1}, ["host-1", "host-2"])
    for unknown in (lambda: run.users[2], lambda: run.friends[1], lambda: list(run.users)):
        with pytest.raises(Refused, match="part of the plan"):
            unknown()


def test_the_operator_and_the_collector_cut_alike_when_a_limit_is_a_whole_number():
    assert chain(limits={"deadline": 2}).published() == RELAYED


def test_without_a_graph_everyone_is_a_neighbour():
    assert chain(friends=None).published() == RELAYED


def test_a_terminal_cannot_call_one_that_is_not_its_friend():
    with pytest.raises(RunFailed, match="terminal number 2 is not in"):
        chain(friends=[[1], [0], [3], [2]])


@pytest.mark.parametrize(
    ("who", "sender", "welcome"), [("host-2", 1, True), ("host-3", 2, False), ("host-3", 1, False)]
)
def test_a_host_takes_requests_only_from_its_friends_own_hosts(who, sender, welcome):
    ask = relay(sender, 0)
    assert stays_up(who, "host-1", lambda collector: ask(collector.session.plan, None)) == welcome


def _altered(collector, field, **changes):
    plan, genuine = replace(collector.session.plan, **changes), collector._announcement.to("host-1")
    parts = Parts(plan, indexed=False)
    other = parts.common if field == "plan" else parts.own(plan.hosts[0])
    return replace(genuine, plan=replace(genuine.plan, **{field: other}))


@pytest.mark.parametrize(
    ("make_frame", "accepted"),
    [
        (lambda collector: _altered(collector, "plan"), True),
        (lambda collector: _altered(collector, "part"), True),
        (lambda collector: collector._announcement.to("host-2"), False),  # which lists host-1 too
        (lambda collector: _altered(collector, "plan", users=USERS[:2]), False),
        (lambda collector: _altered(collector, "plan", id="0" * 16), False),
        (lambda collector: _altered(collector, "part", friends=[[3], [], [], [0]]), False),
    ],
)
def test_the_collector_can_neither_alter_a_part_nor_hand_out_anothers(make_frame, accepted):
    assert stays_up("collector", "host-1", make_frame) == accepted


@pytest.mark.parametrize("name", ["collector", "host-2"])
def test_a_restarted_process_goes_on_with_the_same_parts(name):
    crash, known = crash_at_commit(name, 1), []

    async def inject_faults(engine):
        await crash(engine)
        await asyncio.sleep(3)
        known.extend(engine.nodes["host-2"].session.hosts)

    assert chain(pause=5, inject_faults=inject_faults).published() == RELAYED
    assert known == ["host-2", "host-1", "host-3"]


class Reader(Adversary):
    async def play(self, honest):
        self.context.learnt("roster", list(self.party.run.users))
        return await honest()


def test_an_adversary_reads_the_whole_roster():
    reader = Injection(name="reader", location=f"{__name__}:Reader", terminals=(3,))
    evidence = Evidence()
    assert chain(adversaries=[reader], evidence=evidence).published() == RELAYED
    assert evidence.learnt == {"roster": [USERS]}
