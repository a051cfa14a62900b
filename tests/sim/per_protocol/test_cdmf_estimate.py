"""Seconds are checked on the virtual clock, which charges the same costs but counts its own way."""

import pytest

from tests.protocols.builtin.cdmf.town import SMALL, Town, friends_of
from veilmesh.protocols.builtin.cdmf.costs import Speed
from veilmesh.protocols.builtin.cdmf.settings import CdmfSettings
from veilmesh.protocols.runtime.party import NodeParty
from veilmesh.sim.per_protocol.cdmf import estimate as cdmf
from veilmesh.sim.per_protocol.speed import measure_speed

TOWN = Town.of(users=8, places=100, visits=5)
RING = friends_of(8, [(a, (a + 1) % 8) for a in range(8)])
STAR = friends_of(8, [(0, leaf) for leaf in range(1, 8)])


def estimated(settings, friends=None, *, town=TOWN, cores=1):
    return cdmf.estimate(
        CdmfSettings(**SMALL | settings), town.catalogue, town.table(), list(town.visits),
        hosts=2, cores=cores, friends=friends,
    )  # fmt: skip


@pytest.mark.parametrize(
    ("settings", "friends"),
    [
        ({}, None),
        ({}, STAR),
        ({"walk": "tree"}, RING),
        ({"plaintext": True, "epochs": 4}, None),
        ({"plaintext": True, "walk": "tree", "init": "random", "candidates": 40}, None),
        ({"sharing": "local"}, None),
        ({"sharing": "global", "key": "standard", "factors": 5}, None),
        ({"min_cohort": 9}, None),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
@pytest.mark.wide
def test_the_estimate_counts_the_work_and_bytes_of_a_run(monkeypatch, settings, friends):
    charged, offload = [], NodeParty.offload

    def spy(party, work, cost):
        charged.append(cost)
        return offload(party, work, cost)

    monkeypatch.setattr(NodeParty, "offload", spy)
    monkeypatch.setattr(cdmf, "measure_speed", Speed.reference)
    for runtime in (
        "START",
        "PROCESS",
        "ROUND",
        "REQUEST",
        "HAND_OVERS",
        "SENT_BYTE",
        "STORED_BYTE",
    ):
        monkeypatch.setattr(cdmf, f"_{runtime}", 0)
    played = TOWN.play(**settings, job={"friends": friends})
    estimate = estimated(settings, friends)
    assert estimate.bytes == pytest.approx(played.meter.wire_bytes, rel=0.15)
    assert estimate.seconds == pytest.approx(sum(charged), rel=0.2)


def test_a_slower_machine_takes_longer_and_more_cores_help_only_so_far(monkeypatch):
    town, full_size = Town.of(users=40, places=200, visits=30), {"insecure_key_bits": None}

    def seconds(slowness, cores):
        speed = Speed(*(slowness * each for each in Speed.reference(2048)))
        monkeypatch.setattr(cdmf, "measure_speed", lambda bits: speed)
        return estimated(full_size, town=town, cores=cores).seconds

    assert seconds(3, 2) == pytest.approx(3 * seconds(1, 2))
    assert seconds(1, 1) / 4 < seconds(1, 64) < seconds(1, 2) < seconds(1, 1) / 1.5


def test_the_measured_speed_follows_the_key_length():
    assert measure_speed(4096).multiplication_s > 2 * measure_speed(512).multiplication_s > 0
