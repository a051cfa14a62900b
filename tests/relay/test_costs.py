"""What a relayed run reports, against independent counts."""

import json
from collections import Counter
from dataclasses import replace

import pytest

from tests.contract.observers import watch_pipes
from tests.contract.toys import TOY, scene
from tests.faults.cases import CASES, Bench
from veilmesh.sim import generate, run
from veilmesh.sim.bench.latency.analysis import tabulate
from veilmesh.sim.cluster.devices import device_bytes
from veilmesh.sim.cluster.operator import Operator
from veilmesh.sim.conditions.links import Device, Links
from veilmesh.sim.conditions.shaping import LinkConditions
from veilmesh.sim.engines.launcher import launch


def delayed(ms):
    return LinkConditions(key=bytes(32), links=Links(name="", devices={"": Device(delay_ms=ms)}))


@pytest.fixture
def counted(monkeypatch):
    """By process, up to the operator's calls for the costs, which pass over the same links."""
    live, kept, stats = watch_pipes(monkeypatch), Counter(), Operator._stats

    def after_counting(*arguments):
        kept.update({} if kept else live)
        return stats(*arguments)

    monkeypatch.setattr(Operator, "_stats", after_counting)
    return kept


@pytest.mark.parametrize(
    "case", ["cdmf tour", *(pytest.param(c, marks=pytest.mark.wide) for c in ("fesog", "mpa-frf"))]
)
def test_the_bytes_are_those_that_the_connections_carry(tmp_path, counted, case):
    job = Bench(tmp_path).prepare(CASES[case], seed=1, relay=True)[2]
    reports = launch(replace(job, hosts=len(job.users)))[0]
    wire_bytes = sum(stats.meter.wire_bytes for stats in reports.stats.values())
    assert wire_bytes == pytest.approx(counted.total() / 2, rel=0.02)
    predicted = device_bytes(job.protocol, launch(replace(job, hosts=2))[0])
    for host in reports.plan.hosts:
        assert predicted[host.terminals[0]].total == pytest.approx(counted[host.name], rel=0.1)


def test_a_long_run_has_no_heartbeats_between_terminals(counted):
    job = {"users": 4, "link_conditions": delayed(3000), "limits": {"deadline": 90}, "relay": True}
    reports = scene("mail", "virtual", hosts=4, **job).reports
    assert reports.outcome.network_s > 30
    for terminal, cost in device_bytes(TOY, reports).items():
        assert cost.total == pytest.approx(counted[f"host-{terminal + 1}"], rel=0.05)


def test_a_simulated_link_is_crossed_at_both_ends():
    spans = []
    scene(
        "relay",
        "virtual",
        users=2,
        link_conditions=delayed(50),
        relay=True,
        take_spans=spans.extend,
    )
    # Each includes the next: a round trip to a server takes 100 ms, and to a peer 200.
    assert [row.split.wire_ms for row in tabulate(spans, 2)] == pytest.approx([400, 300, 100], 0.02)


@pytest.mark.parametrize("relay", [True, False])
def test_the_result_says_that_it_was_relayed_and_what_that_shows(tmp_path, relay):
    visits = generate.checkins(tmp_path / "data", users=6, places=10, visits=2)
    options = {"plaintext": True, "epochs": 1, "engine": "virtual", "out": tmp_path / "out"}
    run("cdmf", visits.train, relay=relay, **options)
    result = json.loads((tmp_path / "out" / "result.json").read_text())
    leaks = " ".join(result["privacy"]["leaks"])
    assert result["conditions"]["relay"] == ("--relay" in result["recipe"]["command"]) == relay
    assert ("who talks to whom" in leaks, "order of each tour" in leaks) == (relay, relay)
