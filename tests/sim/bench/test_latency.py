import json
from itertools import pairwise

import pytest

from tests.cluster.standing import succeeds, veilmesh
from tests.contract.toys import scene
from veilmesh.sim import generate
from veilmesh.sim.bench.latency.analysis import tabulate
from veilmesh.sim.bench.latency.perfetto import trace_events
from veilmesh.sim.conditions.links import Device, Links
from veilmesh.sim.conditions.shaping import LinkConditions
from veilmesh.sim.report import units

FIFTY = LinkConditions(key=bytes(32), links=Links(name="", devices={"": Device(delay_ms=50)}))


def traced(name, engine="virtual", **options):
    spans = []
    played = scene(name, engine, link_conditions=FIFTY, take_spans=spans.extend, **options)
    return played, spans, tabulate(spans, len(played.reports.plan.users))


@pytest.mark.parametrize("engine", ["virtual", "processes"])
def test_nested_requests_count_towards_the_one_that_waits(engine):
    played, _, rows = traced("relay", engine)
    assert [(row.link, row.requests, row.round_trips) for row in rows] == [
        ("collector>terminal", 1, 6),
        ("terminal>terminal", 4, 5),
        ("terminal>keyserver", 1, 1),
    ]
    assert {(row.round, row.name) for row in rows} == {(1, "relay")}
    assert [row.split.wire_ms for row in rows] == pytest.approx([600, 350, 100], rel=0.02)
    counted = sum(played.meter.by_terminal.values())
    assert sum(row.bytes_per_terminal for row in rows) * 5 == pytest.approx(counted)


def test_work_is_computing_and_waiting_for_a_worker_is_queueing():
    [row] = traced("toil", users=4, hosts=1, pause=1.0)[2]
    split = row.split
    assert (split.computing_ms, split.wire_ms) == pytest.approx((1000, 100), rel=0.01)
    assert split.queueing_ms == pytest.approx((0 + 1000 + 2000 + 3000) / 4, rel=0.01)
    assert (row.p50_ms, row.p95_ms, row.p99_ms) == pytest.approx((2600, 3950, 4070), rel=0.01)


def test_no_two_slices_overlap_on_a_track_of_the_trace():
    played, spans, _ = traced("toil", users=120, pause=0.01)
    events = trace_events(spans, played.reports.plan.users)["traceEvents"]
    named = {(e["pid"], e["tid"]) for e in events if e["name"] == "thread_name"}
    slices = sorted((e["pid"], e["tid"], e["ts"], e["dur"]) for e in events if e["ph"] == "X")
    assert {piece[:2] for piece in slices} == named
    assert len({pid for pid, _ in named}) == 1 + 40
    assert all(a[:2] != b[:2] or a[2] + a[3] <= b[2] for a, b in pairwise(slices))


@pytest.mark.wide
def test_the_command_writes_figures_plots_and_traces(tmp_path):
    visits = generate.checkins(tmp_path, users=12, places=30, visits=5)
    (tmp_path / "run.toml").write_text("plaintext = true\nepochs = 1")
    (tmp_path / "$x^.toml").write_text("delay_ms = 5")
    command = ("bench", "latency", "cdmf", visits.train, "--config=run.toml", "--out=out")
    done = succeeds(*command, "--links=wan,$x^.toml", "--engine=virtual", "--json", cwd=tmp_path)
    figures = json.loads(done.stdout)
    assert figures == json.loads((tmp_path / "out" / "latency.json").read_text())
    assert figures["added_delay"]["round_trip_ms"] == pytest.approx(100, abs=0.5)
    cases = [(case["links"], case["terminals"]) for case in figures["cases"]]
    assert cases == [("wan", 6), ("$x^.toml", 6), ("wan", 12), ("$x^.toml", 12)]
    for case in figures["cases"]:
        assert json.loads((tmp_path / "out" / case["trace"]).read_text())["traceEvents"]
    relayed = figures["cases"][-1]["relayed"]  # its walk has two hops for each one
    assert relayed["costs"]["network_s"] > 1.1 * figures["cases"][-1]["network_s"]
    assert min(relayed["over_direct"]["network_s"], relayed["over_direct"]["wire_bytes"]) > 1.1
    for plot in ("latency.png", "rounds.png"):
        assert (tmp_path / "out" / plot).read_bytes().startswith(b"\x89PNG")
    again = veilmesh(*command, cwd=tmp_path)
    assert (again.returncode, "already holds latency.json" in again.stderr) == (2, True)


@pytest.mark.wide
def test_the_table_has_a_devices_bytes_and_each_runs_notes(tmp_path):
    visits = generate.checkins(tmp_path, users=6, places=10, visits=3)
    (tmp_path / "run.toml").write_text("plaintext = true\nepochs = 1")
    command = ("bench", "latency", "cdmf", visits.train, "--config=run.toml", "--out=out")
    done = succeeds(*command, "--links=lan", "--sizes=3,6", "--engine=virtual", cwd=tmp_path)
    few, enough = json.loads((tmp_path / "out" / "latency.json").read_text())["cases"]
    [unshared] = set(few["notes"]) - set(enough["notes"])  # three users are under the cohort
    printed = " ".join(done.stdout.split())
    assert f"[1] {unshared}" in printed
    assert "lan [1] 3 0" in printed
    assert f"{enough['relayed']['over_direct']['wire_bytes']:.2f}x" in printed
    for case in (few, enough):
        whole, setup = (case["device"][name]["p50"] for name in ("bytes", "setup_bytes"))
        assert whole > setup + sum(row["bytes_per_terminal"] for row in case["rows"]) / 2
        assert f"{units.size(whole)} {units.size(setup)}" in printed
