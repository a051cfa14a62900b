import socket
import sys
import urllib.request

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.cluster.standing import veilmesh, wait_until
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.metrics import Metrics

PEERS = ("annabel", "bartholomew")
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def scrape(cluster, name):
    with DIRECT.open(f"http://{cluster.address(f'{name} metrics')}/metrics", timeout=60) as reply:
        text = reply.read().decode()
    assert not any(secret in text for secret in (*PEERS, "friends"))
    families = text_string_to_metric_families(text)
    return {(it.name, *it.labels.values()): it.value for each in families for it in each.samples}


def listening(process):
    sockets = psutil.Process(process.pid).net_connections()
    return {f"{it.laddr.ip}:{it.laddr.port}" for it in sockets if it.status == "LISTEN"}


def test_servers_count_a_run_and_a_peer_shows_no_trace_of_it(cluster, tmp_path):
    (file := tmp_path / "mine.csv").write_text("source,target\nannabel,bartholomew\n")
    cluster.init(PEERS)
    watched = ("keyserver", "collector", PEERS[0])
    for name in (*watched, PEERS[1]):
        port = cluster.address(f"{name} metrics").partition(":")[2]
        flags = [f"--metrics={port}"] * (name in watched) + [f"--data=friends={file}"] * (
            name in PEERS
        )
        cluster.start(name, *flags)
    wait_until(
        lambda: all(cluster.events(name).count("connected") >= 2 for name in cluster.processes)
    )
    for name, process in cluster.processes.items():
        metrics = [cluster.address(f"{name} metrics")] * (name in watched)
        assert listening(process) == {cluster.address(name), *metrics}
    before = {name: scrape(cluster, name) for name in watched}
    assert before[PEERS[0]]["veilmesh_server_connected", "collector"] == 1

    cluster.submit("dgc-ldp", "friends", "--epsilon=10")
    cluster.submit("dgc-ldp", "friends", "--epsilon=10", code=3)
    after = {name: scrape(cluster, name) for name in watched}
    assert after[PEERS[0]] == before[PEERS[0]]
    assert all(after[name].keys() == before[name].keys() for name in watched)
    for name, event, count in (
        ("collector", "run-finished", 1),
        ("collector", "run-failed", 1),
        ("keyserver", "run-began", 2),
    ):
        key = ("veilmesh_events_total", event)
        assert (before[name][key], after[name][key]) == (0, count)
    assert ("veilmesh_peers_connected",) not in after["collector"]  # two are too few to count
    cluster.kill("collector")
    wait_until(lambda: not scrape(cluster, PEERS[0])["veilmesh_server_connected", "collector"])


@pytest.mark.wide
def test_the_collector_counts_five_peers(cluster):
    peers = [f"peer-{n}" for n in range(5)]
    cluster.init(peers)
    cluster.start("collector", "--metrics", cluster.address("collector metrics"))
    for name in peers:
        cluster.start(name)
    wait_until(lambda: cluster.events("collector").count("connected") == 5)
    assert scrape(cluster, "collector")[("veilmesh_peers_connected",)] == 5


def test_a_port_that_is_taken_stops_the_process(cluster):
    cluster.init(PEERS)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = veilmesh("keyserver", cluster.root / "keyserver", "--metrics", port)
    assert done.returncode == 2
    assert f"--metrics: cannot listen on 127.0.0.1:{port}: Address already in use" in done.stderr


@pytest.mark.parametrize("where", ["", "0", "70000", "localhost", ":9100", "-1"])
def test_a_bad_address_is_refused(where):
    with pytest.raises(InputError, match="takes PORT or HOST:PORT"):
        Metrics(where)


def test_a_missing_extra_is_named(monkeypatch, cluster):
    monkeypatch.setitem(sys.modules, "prometheus_client", None)
    with pytest.raises(InputError, match=r"needs the extra: pip install '\.\[metrics\]'"):
        Metrics(cluster.address("metrics"))
