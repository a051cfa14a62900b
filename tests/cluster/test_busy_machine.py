"""Every protocol beside eight busy processes, all on two cores. `BUSY` sets how many."""

import os
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.faults.cases import CASES, Bench
from veilmesh.sim.engines.launcher import launch

pytestmark = pytest.mark.long

PATIENCE_S = 3  # a fifth of the default, as the data is small
# It ends when its input closes, so it cannot outlive the test.
SPIN = "import select\nwhile not select.select([0], [], [], 0)[0]: sum(range(10**6))"


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    with ExitStack() as stack:
        if hasattr(os, "sched_setaffinity"):
            cores = os.sched_getaffinity(0)
            os.sched_setaffinity(0, sorted(cores)[:2])
            stack.callback(os.sched_setaffinity, 0, cores)
        made = Bench(tmp_path_factory.mktemp("data"), users=5, items=5)
        for _ in range(int(os.environ.get("BUSY", 8))):
            stack.enter_context(subprocess.Popen([sys.executable, "-c", SPIN], stdin=-1))
        yield made


@pytest.mark.parametrize("case", CASES)
def test_it_finishes_and_loses_no_terminal(bench, case):
    *_, job = bench.prepare(CASES[case], engine="processes", cores=None, patience=PATIENCE_S)
    reports, _ = launch(job)
    assert reports.outcome.absences == {}
    assert reports.stats.keys() >= {host.name for host in reports.plan.hosts}
    assert not any(each.meter.work.get("friends_left_out") for each in reports.stats.values())
    assert not any("in some epoch" in note for note in reports.outcome.notes)
