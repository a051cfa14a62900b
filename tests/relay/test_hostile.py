"""A relay that misbehaves, and hosts that misuse an honest one."""

import asyncio

import pytest

from tests.contract.toys import scene
from tests.harness import crash
from veilmesh.collector import relay
from veilmesh.collector.relay import Relay
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.party import KEYSERVER
from veilmesh.protocols.runtime import endpoint, link
from veilmesh.protocols.runtime.wire.frames import Beat, Carry, Close, Credit, Open, Quiet
from veilmesh.protocols.runtime.wire.framing import CARRY_BYTES, WINDOW_BYTES
from veilmesh.protocols.runtime.wire.plan import RELAYED

WALK = [0, 1, 2, 2, KEYSERVER]
THREE = {"hosts": ("ann", "bob", "cyd")}


def walk(**job):
    return scene("relay", "virtual", users=3, hosts=3, relay=True, **job)


def meddle(monkeypatch, change):
    """What the relay passes on between hosts becomes `change(data)`, a list."""
    send = relay._End.send

    def meddling(end, frame):
        if isinstance(frame, Carry) and end.is_metered:
            for data in change(frame.data):
                send(end, Carry(frame.circuit, data))
        else:
            send(end, frame)

    monkeypatch.setattr(relay._End, "send", meddling)


def test_the_relay_reads_no_message(monkeypatch):
    seen = []
    meddle(monkeypatch, lambda data: seen.append(data) or [data])
    played = walk()
    assert sum(map(len, seen)) > played.meter.by_link["terminal>terminal"]
    for word in (b"Relay", played.reports.plan.id.encode(), b"host-"):
        assert word not in b"".join(seen)


TAMPERINGS = {
    "flips": lambda data: [data[:-1] + bytes([data[-1] ^ 1])],
    "replays": lambda data: [data, data],
    "cuts out": lambda data: [data[:5] + data[6:] + data],
}


@pytest.mark.parametrize("tampering", TAMPERINGS)
@pytest.mark.parametrize("every", [3, 5, 7])  # so that it meets handshakes and messages alike
def test_tampering_is_noticed_changes_nothing_and_gets_nobody_barred(monkeypatch, tampering, every):
    carried = []

    def change(data):
        carried.append(data)
        is_due = len(carried) % every == 0 and len(carried) <= 8 * every
        return TAMPERINGS[tampering](data) if is_due else [data]

    meddle(monkeypatch, change)
    played = walk(limits={"patience": 60})
    assert played.published() == WALK
    assert any("TLS failed" in what for what in played.meter.rejected)
    assert (played.meter.set_aside, played.missing) == ({}, {})


def test_a_relay_that_drops_everything_ends_the_wait_at_the_deadline(monkeypatch):
    meddle(monkeypatch, lambda data: [])
    with pytest.raises(RunFailed, match="no answer in 20 s"):
        walk(limits={"deadline": 20})


def test_a_circuit_that_leads_to_another_host_carries_nothing(monkeypatch):
    opening, wrong = Relay._open, []

    def misroute(self, caller, frame):
        if (caller.remote.name, frame.name) == ("host-1", "host-2") and len(wrong) < 5:
            wrong.append(frame := Open(frame.circuit, "host-3", False))
        opening(self, caller, frame)

    monkeypatch.setattr(Relay, "_open", misroute)
    played = walk()
    assert played.published() == WALK
    assert played.meter.rejected == {
        "links to host-2 cut because host-3 answered in place of host-2": 5
    }


def test_a_relay_that_withholds_credit_gets_nobody_barred(play, monkeypatch):
    async def story(cluster):
        await in_a_run(cluster)
        ann = cluster.nodes["ann"]
        contact = ann.keep_dialling("bob", RELAYED)
        monkeypatch.setattr(Relay, "_credit", lambda *_: None)
        monkeypatch.setattr(link, "BACKLOG_LIMIT", WINDOW_BYTES)
        for _ in range(4):
            await asyncio.sleep(3)
            (starved := contact.link).send(Carry(0, bytes(3 * WINDOW_BYTES)))
            await asyncio.sleep(0.1)
            assert starved.closed.is_set()
        assert contact.quota.offences == 0

    play(story)


def test_a_flood_of_circuits_from_the_relay_is_bounded_and_forgotten(play, monkeypatch):
    async def story(cluster):
        monkeypatch.setattr(endpoint, "UNGREETED_LIMIT", 10)
        ann, trunk = cluster.nodes["ann"], cluster.nodes["collector"].contact("ann").link
        for number in range(1001, 1201, 2):
            trunk.send(Open(number, "bob", False))
        await asyncio.sleep(1)
        assert len(ann.circuits.open) == 10
        assert await cluster.run() == WALK
        await asyncio.sleep(40)
        assert (ann.circuits.open, cluster.trunk("ann").is_resting) == ({}, True)

    play(story, **THREE)


async def in_a_run(cluster):
    cluster.running = asyncio.ensure_future(cluster.run("relay", pause=30.0))
    await asyncio.sleep(1.2)


async def heard_by(node, *frames):
    """The relay's replies to frames that a host sends it."""
    replies, node.on_circuit = [], lambda link, frame: replies.append(frame)
    for frame in frames:
        node.contact("collector").link.send(frame)
    await asyncio.sleep(0.1)
    del node.on_circuit
    return replies


def test_a_host_may_call_only_a_host_of_its_run_and_not_too_often(play):
    async def story(cluster):
        ann = cluster.nodes["ann"]
        assert await heard_by(ann, Open(100, "bob", True)) == [
            Close(100, "that they are not in a run together")
        ]
        await in_a_run(cluster)
        for name in ("keyserver", "collector", "operator", "nobody"):
            assert await heard_by(ann, Open(100, name, False)) == [
                Close(100, "that it is not connected")
            ]
        assert "nobody" not in cluster.nodes["collector"].contacts
        replies = await heard_by(ann, *(Open(100 + 2 * n, "bob", False) for n in range(20)))
        busy = [each for each in replies if each.reason == "that it is busy"]
        assert len(busy) == 20 - relay.OPENS_A_BEAT
        assert len(cluster.nodes["bob"].circuits.open) == 1
        assert await cluster.running == WALK

    play(story, **THREE)


@pytest.mark.parametrize(
    "frames",
    [
        [Open(101, "bob", False)],
        [Open(100, "bob", False)] * 2,
        [Open(100, "bob", False), Credit(100, 1)],
        [Open(100, "bob", False), Quiet(100, False)],
        [Open(100, "bob", False), Carry(100, bytes(WINDOW_BYTES + 1))],
        [Carry(100, bytes(30))] * 2000,
        [Open(100, "bob", False), *[Carry(100, b"\x16")] * 2000],
    ],
)
def test_a_host_that_breaks_the_relays_rules_is_cut_off(play, frames):
    async def story(cluster):
        await in_a_run(cluster)
        await heard_by(cluster.nodes["ann"], *frames)
        collector = cluster.nodes["collector"]
        assert [collector.contact(name).quota.offences for name in ("ann", "bob")] == [1, 0]
        assert await cluster.running == WALK

    play(story, **THREE)


def test_closing_a_circuit_does_not_turn_what_is_on_its_way_into_a_flood(play):
    async def story(cluster):
        await in_a_run(cluster)
        ann, bob = cluster.nodes["ann"], cluster.nodes["bob"]
        contact = ann.keep_dialling("bob", RELAYED)
        await asyncio.sleep(1)
        (number,) = bob.circuits.open
        ann.hang_up(contact)
        await asyncio.sleep(0.1)
        await heard_by(bob, *[Carry(number, bytes(30))] * 2000)
        assert cluster.nodes["collector"].contact("bob").quota.offences == 0

    play(story)


def test_a_host_that_floods_a_circuit_is_barred_at_its_far_end_as_on_any_link(play):
    async def story(cluster):
        await in_a_run(cluster)
        contact = cluster.nodes["cyd"].keep_dialling("ann", RELAYED)
        for _ in range(3):
            await asyncio.sleep(3)
            for _ in range(1100):
                contact.link.send(Beat())
        await asyncio.sleep(1)
        assert cluster.nodes["ann"].contact("cyd").quota.barred
        assert cluster.nodes["collector"].contact("cyd").quota.offences == 0

    play(story, **THREE)


def test_a_host_that_does_not_read_costs_the_relay_a_window_and_stalls_nobody_else(play):
    async def story(cluster):
        await in_a_run(cluster)
        ann, collector = cluster.nodes["ann"], cluster.nodes["collector"]
        slow, quick = (ann.keep_dialling(name, RELAYED) for name in ("bob", "cyd"))
        await asyncio.sleep(1)
        cluster.trunk("bob")._transport.pause_reading()
        arrived = []
        cluster.nodes["cyd"].receive = lambda link, frame, on=cluster.nodes["cyd"].receive: (
            arrived.append(frame) if link.is_relayed else on(link, frame)
        )
        large = Carry(0, bytes(20 * WINDOW_BYTES))
        for contact in (slow, quick):
            contact.link.send(large)
        await asyncio.sleep(2)
        assert arrived == [large]
        assert (slow.link.has_room, cluster.trunk("ann").has_room) == (False, True)
        held = collector.contact("bob").link.held_bytes
        assert WINDOW_BYTES < held < link.HIGH_WATER + 2 * WINDOW_BYTES + CARRY_BYTES

    play(story, **THREE)


def test_opening_a_circuit_again_buys_no_new_window_until_the_receiver_has_room(play):
    async def story(cluster):
        await in_a_run(cluster)
        ann, collector = cluster.nodes["ann"], cluster.nodes["collector"]
        cluster.trunk("bob")._transport.pause_reading()
        to_bob = collector.contact("bob").link
        for number in range(100, 160, 2):
            await heard_by(ann, Open(number, "bob", False), Carry(number, bytes(WINDOW_BYTES)))
            await asyncio.sleep(0.1)
        assert to_bob.held_bytes < link.HIGH_WATER + 3 * WINDOW_BYTES
        assert await heard_by(cluster.nodes["cyd"], Open(100, "bob", False)) == []
        to_bob._transport._backlog = 0  # as if it had read it all
        to_bob.resume_writing()
        await asyncio.sleep(1)
        replies = await heard_by(ann, Open(200, "bob", False))
        assert 200 not in [each.circuit for each in replies]

    play(story, **THREE)


@pytest.mark.parametrize("fate", ["kill", "freeze"])
def test_a_relayed_peer_that_is_lost_is_given_up_after_about_the_patience(play, fate):
    async def story(cluster):
        await in_a_run(cluster)
        ann = cluster.nodes["ann"]
        bob = ann.keep_dialling("bob", RELAYED)
        await asyncio.sleep(1)
        await getattr(cluster.engine, fate)("bob")
        await asyncio.sleep(13)
        assert not ann.is_lost(bob, 15)
        await asyncio.sleep(6)
        assert ann.is_lost(bob, 15)

    play(story)


def test_a_walk_survives_a_restart_of_the_relay():
    played = walk(pause=0.5, inject_faults=crash("collector", at=0.51, down=2))
    assert played.published() == WALK


@pytest.mark.wide
def test_held_up_loops_lose_no_relayed_link():
    """A host is held up as a peer first calls it, and then the relay is."""
    limits = {"patience": 1.5}
    played = scene("block", "processes", users=2, size=1000, pause=4.0, relay=True, limits=limits)
    assert played.published() == [[0, 1, 1, KEYSERVER], [1000, 1000]]
    assert played.missing == {}


def test_a_relay_that_is_held_up_makes_no_host_think_another_lost(play):
    async def story(cluster):
        await in_a_run(cluster)
        ann, collector = cluster.nodes["ann"], cluster.nodes["collector"]
        bob = ann.keep_dialling("bob", RELAYED)
        await asyncio.sleep(1)
        circuit = bob.link
        collector.on_circuit = lambda *_: None  # it still beats, as its stand-in would
        await asyncio.sleep(25)
        assert (bob.link, ann.is_lost(bob, 3)) == (circuit, False)

    play(story)
