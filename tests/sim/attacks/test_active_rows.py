"""The network's and the hostile hosts' rows. CI runs the quick ones, and `veilmesh attack` all."""

import pytest

from veilmesh.sim.attacks import hosts, network
from veilmesh.sim.attacks.context import AttackContext
from veilmesh.sim.attacks.table import verdict


@pytest.mark.parametrize("attack", [hosts.garbage, hosts.impersonate, hosts.sybil, network.tamper])
def test_the_promise_holds_and_its_control_succeeds(attack, tmp_path):
    assert verdict(next(iter(attack(AttackContext(tmp_path))))) == "holds"


@pytest.mark.wide
def test_a_missing_guard_shows_as_a_broken_promise(tmp_path):
    with network._by_arrival():
        assert verdict(next(network.reorder(AttackContext(tmp_path)))) == "BROKEN"
