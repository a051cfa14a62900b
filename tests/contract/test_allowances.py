"""How much one host may take of another process. Limits are scaled down to keep the tests small."""

import asyncio

import msgspec
import pytest

from tests.contract.test_guards import Rogue, attempt
from tests.contract.toys import Echo, Relay, scene
from veilmesh.protocols.core.codec import encode, pack_ids
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.party import COLLECTOR, KEYSERVER
from veilmesh.protocols.runtime import answering, endpoint, link, quota
from veilmesh.protocols.runtime.wire import frames, framing
from veilmesh.protocols.runtime.wire.plan import Member

CHUNK = frames.Chunk(False, bytes(framing.FRAME_LIMIT - 64))


def ask(engine, to, message, step="x"):
    run, body = engine.nodes["collector"].session.plan.id, msgspec.Raw(encode(message))
    return frames.Ask(run, 9, step, 0, pack_ids([to]), False, type(message).__name__, body)


def with_rogues(act, victim, count=1):
    """`act` gets links that hold host-1's certificate. Returns what the victim rejected."""

    async def inject_faults(engine):
        await asyncio.sleep(0.5)
        folder = engine.root / "host-1"
        rogues = [Rogue(folder, engine.machine(f"r{n}"), frames.Beat()) for n in range(count)]
        for rogue in rogues:
            rogue.keep_dialling(victim, engine.address(victim))
        await asyncio.sleep(0.01)
        await act(engine, *rogues)
        await asyncio.sleep(0.1)
        for rogue in rogues:
            rogue.stop()
        done.append(True)

    done = []
    played = scene("idle", "virtual", pause=3, inject_faults=inject_faults)
    assert done
    return played.reports.stats[victim].meter.rejected


def test_unfinished_messages_are_counted_over_all_of_a_hosts_links(monkeypatch):
    monkeypatch.setattr(link, "BACKLOG_LIMIT", 5 << 20)

    async def act(engine, *rogues):
        for rogue in rogues:
            for _ in range(3):
                rogue.links_made[0].send(CHUNK)

    assert with_rogues(act, "keyserver", 1) == {}
    assert with_rogues(act, "keyserver", 2) == {
        "links to host-1 cut because it leaves too much unfinished": 1
    }


def test_a_host_that_asks_and_never_reads_is_cut_off():
    async def act(engine, rogue):
        own = rogue.links_made[0]
        own._transport.pause_reading()
        for step in range(2000):
            own.send(ask(engine, KEYSERVER, Relay([0] * 1000), str(step)))
            await asyncio.sleep(2e-4)

    assert with_rogues(act, "keyserver") == {"links to host-1 cut because it floods the link": 1}


def test_requests_in_progress_are_bounded_in_bytes(monkeypatch):
    monkeypatch.setattr(quota, "HELD_BYTES", 1 << 20)
    monkeypatch.setattr(quota, "HELD_BYTES_A_TERMINAL", 0)

    async def act(engine, rogue):  # the collector serves nobody, so each of these waits
        for step in range(5):
            rogue.links_made[0].send(ask(engine, COLLECTOR, Echo(bytes(300_000)), str(step)))
        await asyncio.sleep(0.1)
        assert [frame.step for frame in rogue.heard if isinstance(frame, frames.Answer)] == [*"34"]

    with_rogues(act, "collector")


def test_a_rounds_answers_are_bounded_in_bytes_for_each_host(monkeypatch):
    monkeypatch.setattr(quota, "HELD_BYTES", 250_000)
    monkeypatch.setattr(quota, "HELD_BYTES_A_TERMINAL", 0)
    assert scene("echo", "virtual", size=100_000).missing == {"u4": quota.TOO_MUCH_HELD}


def test_a_host_is_barred_for_one_run_only():
    async def inject_faults(engine):
        await asyncio.sleep(0.5)
        rogue = Rogue(engine.root / "host-1", engine.machine("rogue"), frames.Idle())
        rogue.keep_dialling("keyserver", engine.address("keyserver"))
        await asyncio.sleep(2)
        rogue.stop()
        keyserver = engine.nodes["keyserver"]
        seen.extend([len(rogue.links_made), keyserver.contact("host-1").link])
        keyserver.end_run()
        await asyncio.sleep(3)
        seen.append(keyserver.contact("host-1").link is not None)

    seen = []
    scene("idle", "virtual", pause=6, inject_faults=inject_faults)
    assert seen == [quota.OFFENCES_LIMIT, None, True]


def test_a_link_holds_little_before_its_greeting(monkeypatch):
    send = link.Link.send

    def no_greeting(own, frame):
        is_rogue = isinstance(own._endpoint, Rogue)
        return send(own, CHUNK if is_rogue and isinstance(frame, frames.Hello) else frame)

    async def act(engine, rogue):
        pass

    monkeypatch.setattr(link.Link, "send", no_greeting)
    [cause] = [cause for cause in with_rogues(act, "keyserver") if "cut" in cause]
    assert "did not open with a greeting" in cause


def test_idle_strangers_lock_nobody_out(monkeypatch):
    monkeypatch.setattr(endpoint, "LINK_LIMIT", 20)
    monkeypatch.setattr(endpoint, "UNGREETED_LIMIT", 8)

    async def inject_faults(engine):
        await asyncio.sleep(0.5)
        stranger = engine.machine("stranger")
        for _ in range(30):
            await stranger.dial(engine.address("keyserver"), asyncio.Protocol())
        await engine.kill("host-1")
        await engine.start("host-1")

    played = scene("relay", "virtual", pause=1, inject_faults=inject_faults)
    assert played.published()[-1] == KEYSERVER


def test_a_message_of_too_many_values_cuts_the_link(monkeypatch):
    monkeypatch.setattr(framing, "BODY_VALUES_LIMIT", 100)
    assert attempt("host-1", "keyserver", lambda _, e: ask(e, KEYSERVER, Relay([0] * 98)))[0]
    assert not attempt("host-1", "keyserver", lambda _, e: ask(e, KEYSERVER, Relay([0] * 99)))[0]


def test_an_honest_terminal_refuses_to_say_what_would_cut_its_link(monkeypatch):
    monkeypatch.setattr(answering, "BODY_VALUES_LIMIT", 3)  # as many as a refusal has
    with pytest.raises(RunFailed, match=r"refused: u0.*more than 3 values"):
        scene("rows", "virtual")


@pytest.mark.parametrize(
    "padding",
    [
        {"address": "x" * 1000 + ":1"},
        {"datasets": {"data": ["u0"] * 1000}},
        {"datasets": {str(name): [] for name in range(2000)}},
    ],
)
def test_a_host_cannot_pad_the_roster(padding):
    member = Member(name="host-1", address="x:1", users=["u0", "u2", "u4"], datasets={})
    padded = msgspec.structs.replace(member, **padding)
    assert not attempt("host-1", "keyserver", lambda *_: frames.Enrol(padded))[0]
