"""Hundreds of runs on one standing cluster. `RUNS` sets how many."""

import os
import shutil
import sqlite3
import time
from contextlib import closing

import psutil
import pytest
import uvloop

from tests.cluster.standing import wait_until
from tests.faults.cases import Bench, Case
from veilmesh.protocols.core.errors import NotBegun, RunFailed
from veilmesh.protocols.runtime.history import IDS_KEPT, REPORTS_KEPT
from veilmesh.protocols.runtime.machine import RealMachine
from veilmesh.protocols.runtime.store import STORE_FILE, create_store
from veilmesh.protocols.runtime.wire.plan import Limits
from veilmesh.sim.cluster.operator import Operator, RunRequest

PEERS = ("p", "q")
ROLES = ("keyserver", "collector", *PEERS)
MIB = 1 << 20


async def conduct(cluster, request, plan=None):
    operator = Operator(cluster.root / "operator", RealMachine(), 120, lambda text: None)
    try:
        plan = plan or request.plan(await operator.roster(PEERS, 120), time.time())
        return await operator.conduct(plan)
    finally:
        operator.stop()


def measure(cluster, name):
    """Its memory, the bytes of its store's records other than ledgers, and its ledger entries."""
    copy = shutil.copy(cluster.root / name / STORE_FILE, cluster.folder / "copy.db")
    with closing(sqlite3.connect(copy)) as store:
        [(kept, entries)] = store.execute("""
            SELECT total(length(value) * (scope NOT LIKE 'ledger/%')), total(scope LIKE 'ledger/%')
            FROM records""")
    return psutil.Process(cluster.processes[name].pid).memory_info().rss, kept, entries


@pytest.mark.long
def test_memory_and_stores_level_off_and_no_run_can_be_replayed(cluster, tmp_path):
    runs, bench = int(os.environ.get("RUNS", 500)), Bench(tmp_path / "data", users=4, items=200)
    settled = IDS_KEPT + 4
    assert runs > settled
    jobs = [bench.prepare(Case(name, "ratings", {}))[2] for name in ("dp-mf", "dp-bias")]
    requests = [
        RunRequest(
            protocol=job.protocol.name, dataset="train", settings=job.settings,
            catalogue=job.catalogue, limits=Limits(patience=60),
        )
        for job in jobs
    ]  # fmt: skip
    dealt = cluster.init(PEERS, "--data", jobs[0].table.source, "--protocol=dp-mf", "--scale=1:5")
    assert dealt.returncode == 0, dealt.stderr
    for name in ROLES:
        cluster.start(name, *["--budget=inf"] * (name in PEERS))

    first, seen = None, {}
    for run in range(1, runs + 1):
        reports = uvloop.run(conduct(cluster, requests[run % 2]))
        assert (reports.outcome.absences, len(reports.stats)) == ({}, len(ROLES))
        first = first or reports.plan
        if run in (2 * REPORTS_KEPT, settled, runs):
            seen[run] = {name: measure(cluster, name) for name in ROLES}
            for name, (memory, kept, entries) in seen[run].items():
                print(f"run {run}, {name}: {memory / MIB:.1f} MiB, {kept:,.0f} B, {entries:,.0f}")
    for name in ROLES:
        assert seen[runs][name][0] < seen[2 * REPORTS_KEPT][name][0] + 8 * MIB
        assert seen[runs][name][1] < 1.02 * seen[settled][name][1]
    entries = sum(seen[runs][peer][2] for peer in PEERS)
    assert entries == runs * len(first.users)

    with pytest.raises(RunFailed, match="the collector has no result for this run"):
        uvloop.run(conduct(cluster, None, first))
    cluster.kill("collector")  # and one that has forgotten everything gets nowhere with the others
    (cluster.root / "collector" / STORE_FILE).unlink()
    create_store(cluster.root / "collector")
    cluster.start("collector")
    with pytest.raises(NotBegun, match="the plan is older than"):
        uvloop.run(conduct(cluster, None, first))
    for name in ("keyserver", *PEERS):
        wait_until(lambda name=name: "run-declined" in cluster.events(name))
    assert sum(measure(cluster, peer)[2] for peer in PEERS) == entries
