"""A cluster that a release made and used goes on under today's code.

The release is taken from git's history and makes the cluster afresh, so no key is kept in the
repository, no certificate expires, and the ports are free ones.
"""

import shutil
import signal
import subprocess
import sys

import pytest

from tests import warm
from tests.against_release import RELEASE, export_release
from tests.cluster.standing import Standing, succeeds, veilmesh
from veilmesh.sim import generate

PEERS = ("peer-1", "peer-2")
EVERYONE = ("keyserver", "collector", *PEERS)


@pytest.fixture
def release(tmp_path):
    """A folder for PYTHONPATH."""
    if (folder := export_release(tmp_path)) is None:
        pytest.skip(f"this checkout's history lacks release {RELEASE}; try git fetch --unshallow")
    return folder


@pytest.mark.wide
def test_it_starts_with_its_ledgers_whole_and_takes_another_run(release, tmp_path, monkeypatch):
    graph = generate.graph(tmp_path / "graph", nodes=20, communities=2)
    ratings = generate.ratings(tmp_path / "ratings", users=12, items=10, each=4)
    pure = ("dgc-ldp", "edges")
    gaussian = ("dp-bias", "train", "--items", ratings.items, "--scale=1:5", "--min-cohort=5")
    with Standing(tmp_path) as cluster:
        with monkeypatch.context() as patch:
            patch.setenv("PYTHONPATH", str(release))
            patch.setattr(warm, "enabled", False)
            where = [sys.executable, "-c", "import veilmesh.sim as s; print(s.__file__)"]
            assert subprocess.check_output(where, text=True).startswith(str(release))
            for table in (
                (graph.edges, "--protocol=dgc-ldp"),
                (ratings.train, "--protocol=dp-bias", "--scale=1:5"),
            ):
                done = cluster.init(PEERS, "--budget=10", "--data", *table)
                assert done.returncode == 0, done.stderr
            for name in EVERYONE:
                cluster.start(name)
            assert cluster.submit(*pure, "--epsilon=4")["terminals"]["finished"] == 20
            assert cluster.submit(*gaussian, "--epsilon=8")["terminals"]["finished"] == 12
        cluster.kill("peer-1")  # its ledger may still be in the journal
        for name in EVERYONE:
            cluster.processes[name].send_signal(signal.SIGTERM)
            cluster.processes[name].wait(60)
        outputs = {path: path.read_bytes() for path in cluster.root.glob("*/output/*/*")}
        assert outputs

        for name in EVERYONE:
            cluster.start(name)
        # With a quorum of one, a single forgetful ledger would let these runs through.
        for run in ((*pure, "--epsilon=6.5"), (*gaussian, "--epsilon=8")):
            assert "lifetime budget" in cluster.submit(*run, "--quorum=0.01", code=3)
        # Its certificates state no generation, and its register holds no serial numbers.
        stolen = shutil.copytree(cluster.root / "operator", tmp_path / "stolen")
        for name in ("operator", "peer-1", "collector"):
            succeeds("rotate", name, "--cluster", cluster.root)
        refused = veilmesh("status", "--operator", stolen)
        assert "this key of operator was replaced" in refused.stdout + refused.stderr
        assert cluster.submit(*pure, "--epsilon=6")["terminals"]["finished"] == 20
        assert cluster.submit(*gaussian, "--epsilon=1")["terminals"]["finished"] == 12
        assert "lifetime budget" in cluster.submit(*pure, "--epsilon=0.1", "--quorum=0.01", code=3)
        for name in EVERYONE:
            succeeds("health", cluster.root / name)
        succeeds("revoke", "peer-2", "--cluster", cluster.root)
        assert cluster.processes["peer-2"].wait(60) == 3
        assert (
            cluster.submit(*gaussian, "--epsilon=0.5", "--quorum=1")["terminals"]["enrolled"] == 6
        )
        assert outputs == {path: path.read_bytes() for path in outputs}
