"""Role code with no manners, many uploads, and a clock that is set."""

import time
import tracemalloc
from collections import defaultdict

import pytest

from tests.contract import toys
from tests.contract.test_faults import at
from tests.contract.toys import scene
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.party import KEYSERVER
from veilmesh.protocols.runtime.machine import RealMachine
from veilmesh.sim.engines.virtual import VirtualMachine

HELD = {"users": 2, "pause": 4, "limits": {"patience": 2}}


@pytest.mark.wide
def test_a_handler_that_holds_the_loop_for_twice_the_patience_loses_nobody():
    size = 12 << 20  # more than a socket takes at once
    played = scene("block", "processes", size=size, **HELD)
    assert played.published() == [[0, 1, 1, KEYSERVER], [size, size]]
    assert played.meter.rejected == {}


@pytest.mark.wide
def test_a_process_that_is_frozen_while_it_holds_the_loop_is_still_found():
    with pytest.raises(RunFailed, match="host-2 was silent for 2 s"):
        scene("block", "processes", **HELD, **at("blocking", ("freeze", "host-2")))


@pytest.mark.wide
def test_a_host_holds_few_uploads_at_a_time():
    def peak(users):
        tracemalloc.start()
        try:
            played = scene("fill", "virtual", users=users, hosts=1, size=1 << 19)
            assert played.missing == {}
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(160) < peak(32) + (16 << 20)  # holding them all would take 64 MiB more


def test_roles_that_end_one_by_one_for_longer_than_the_patience_all_deliver(monkeypatch):
    terminal = toys.terminal

    async def slow_to_end(party, *inputs):
        output = await terminal(party, *inputs)
        await party.offload(lambda: None, 2.0)
        return output

    monkeypatch.setattr(toys, "terminal", slow_to_end)
    assert len(scene("draw", "virtual", hosts=1, limits={"patience": 3}).delivered) == 5


def test_a_plans_expiry_follows_the_wall_clock(monkeypatch):
    machine = RealMachine()
    before, corrected = machine.now(), time.time() - 86_400
    monkeypatch.setattr(time, "time", lambda: corrected)
    assert machine.wall_clock() == corrected
    assert 0 <= machine.now() - before < 600


def test_a_host_whose_clock_was_wrong_when_it_started_takes_part():
    async def inject_faults(engine):
        machine = engine.nodes["host-1"].machine
        machine.now = lambda: VirtualMachine.now(machine) + 1e6
        machine.wall_clock = lambda: VirtualMachine.now(machine)

    assert scene("draw", "virtual", inject_faults=inject_faults).missing == {}


def test_a_hung_collector_stops_beating_at_the_deadline_and_a_host_at_the_timeout():
    stalls = defaultdict(list)

    async def inject_faults(engine):
        for name, node in engine.nodes.items():
            node.machine.beat = lambda period, stall, name=name: stalls[name].append(stall)

    limits = {"deadline": 300, "timeout": 9000}
    scene("idle", "virtual", pause=3, limits=limits, inject_faults=inject_faults)
    assert (max(stalls["collector"]), max(stalls["host-1"])) == (300, 9000)
