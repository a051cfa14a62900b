"""Outbound-only peers as real commands, on loopback."""

import psutil
import pytest

from tests.cluster.standing import Standing, succeeds, veilmesh, wait_until
from veilmesh.sim import generate


@pytest.mark.wide
def test_a_cluster_of_peers_that_open_no_port(tmp_path):
    graph = generate.graph(tmp_path / "graph", nodes=12, communities=2)
    with Standing(tmp_path) as cluster:
        data = ("--data", graph.edges, "--protocol=dgc-ldp", "--budget=4")
        done = cluster.init(["bob"], "--peer=ann", "--outbound-only", *data)
        assert "/ann  # outbound-only, users: 6" in done.stdout
        for name in ("keyserver", "collector", "ann"):
            cluster.start(name)
        cluster.start("bob", "--outbound-only")  # its folder has an address
        wait_until(lambda: cluster.events("keyserver").count("enrolled") == 2)
        run = ("dgc-ldp", "edges", "--epsilon=4")
        result = cluster.submit(*run)
        assert (result["terminals"]["finished"], len(result["processes"])) == (12, 4)
        assert result["conditions"]["relay"]
        for name in ("ann", "bob"):
            sockets = psutil.Process(cluster.processes[name].pid).net_connections()
            assert psutil.CONN_LISTEN not in {each.status for each in sockets}
            succeeds("health", cluster.root / name)

        assert "Nobody was charged" in cluster.submit(*run, code=3)  # the budgets are spent
        cluster.kill("ann")
        said = " ".join(cluster.submit(*run, "--patience=2", code=3).split())
        assert "For ann, which did not answer through the relay" in said
        assert "Nobody was charged" not in said
        assert "ann does not answer" in veilmesh("health", cluster.root / "ann").stderr
        cluster.kill("collector")
        assert "cannot reach the collector" in veilmesh("health", cluster.root / "bob").stderr
