import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.cluster.standing import wait_until
from tests.sim.engines.dask_cluster import DaskCluster
from veilmesh.protocols.builtin.clustering import DGC_LDP
from veilmesh.sim import RunFailed, generate, run
from veilmesh.sim.engines.base import Setup
from veilmesh.sim.engines.site import Site


def check_both_protocols_and_a_lost_worker(cluster, folder):
    """On a cluster of three workers, of which it kills the last."""
    on_dask = {"engine": "dask", "scheduler": cluster.address, "seed": 4}
    visits = generate.checkins(folder, users=9, places=30, visits=5).train
    settings = {"insecure_key_bits": 1024, "topology": "ring"}
    carried = {}

    def note_processes(text):
        if text.startswith("epoch"):
            carried.update({worker: cluster.processes_of(worker) for worker in cluster.workers})

    result = run("cdmf", visits, progress=note_processes, **settings, **on_dask)
    assert result.output.equals(run("cdmf", visits, engine="virtual", seed=4, **settings).output)
    hosts = {process.pid for process in result.summary.processes if process.role == "host"}
    assert [len(hosts & {p.pid for p in carried[w]}) for w in cluster.workers] == [1, 1, 1]
    assert not any(cluster.processes_of(worker) for worker in cluster.workers)

    victim, orphans = cluster.workers[-1], []

    def lose_a_worker(text):
        if text.startswith("collecting star") and not orphans:
            orphans.extend(cluster.processes_of(victim))
            victim.kill()

    edges = generate.graph(folder, nodes=300, communities=3).edges
    (folder / "slow.toml").write_text("delay_ms = 700")  # keeps the round open for the kill
    options = {"links": folder / "slow.toml", "patience": 4, "progress": lose_a_worker}
    result = run("dgc-ldp", edges, **options, **on_dask)
    assert (result.summary.terminals.dropped, len(result.output)) == (100, 300)
    assert any("No account came from host-" in note for note in result.summary.notes)
    assert len(orphans) == 2
    wait_until(lambda: not any(p.is_running() and p.status() != "zombie" for p in orphans))


@pytest.mark.wide
def test_hosts_run_on_workers_and_survive_the_loss_of_one(tmp_path):
    with DaskCluster(tmp_path) as cluster:
        cluster.start_scheduler()
        edges = generate.graph(tmp_path, nodes=30, communities=2).edges
        with pytest.raises(RunFailed, match="has no workers"):
            run("dgc-ldp", edges, engine="dask", scheduler=cluster.address)
        for _ in range(3):
            cluster.start_worker()
        check_both_protocols_and_a_lost_worker(cluster, tmp_path)


@pytest.mark.wide
def test_noised_sums_on_workers_give_the_virtual_output(tmp_path):
    makers = {"dp-places": generate.checkins, "dp-transitions": generate.sequences}
    with DaskCluster(tmp_path) as cluster:
        cluster.start_scheduler()
        cluster.start_worker()
        for protocol, make in makers.items():
            train, options = make(tmp_path / protocol, users=30).train, {"epsilon": 30, "seed": 4}
            result = run(protocol, train, engine="dask", scheduler=cluster.address, **options)
            assert result.output.equals(run(protocol, train, engine="virtual", **options).output)


@pytest.mark.wide
def test_a_scheduler_that_does_not_answer_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr("veilmesh.sim.engines.dask._CONNECT_S", 0.5)
    edges = generate.graph(tmp_path, nodes=30, communities=2).edges
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        with pytest.raises(RunFailed, match=f"no Dask scheduler answers at {address}"):
            run("dgc-ldp", edges, engine="dask", scheduler=address)


def test_a_site_whose_launcher_has_vanished_clears_itself_up(tmp_path):
    root = tmp_path / "site"
    root.mkdir()
    setup = Setup(protocol=DGC_LDP.name, location="veilmesh.protocols.builtin.clustering:DGC_LDP")
    with Site(root, setup, "127.0.0.1", lease=0.2) as site, pytest.raises(EOFError):
        site.read_exits()
    assert not root.exists()


@pytest.mark.long
def test_each_worker_in_a_network_namespace_of_its_own(tmp_path):
    """Needs root and iproute2. Even the bridge is in a namespace made for the test."""
    command = ["unshare", "--net", sys.executable, "-m", "tests.sim.engines.test_dask", tmp_path]
    subprocess.run(command, check=True)


def _in_namespaces(folder):
    def ip(arguments, inside=()):
        subprocess.run([*inside, "ip", *arguments.split()], check=True)

    for arguments in ("link add hub type bridge", "address add 10.77.0.1/24 dev hub"):
        ip(arguments)
    for device in ("lo", "hub"):
        ip(f"link set {device} up")
    with DaskCluster(folder) as cluster:
        cluster.start_scheduler("10.77.0.1")
        for number in (2, 3, 4):
            holder = subprocess.Popen(["unshare", "--net", "sleep", "infinity"])
            cluster.callback(holder.wait)
            cluster.callback(holder.kill)
            wait_until(lambda pid=holder.pid: psutil.Process(pid).name() == "sleep")
            inside = ("nsenter", f"--net=/proc/{holder.pid}/ns/net")
            ip(f"link add port{number} type veth peer name eth0 netns {holder.pid}")
            ip(f"link set port{number} master hub up")
            ip(f"address add 10.77.0.{number}/24 dev eth0", inside)
            for device in ("lo", "eth0"):
                ip(f"link set {device} up", inside)
            cluster.start_worker(f"10.77.0.{number}", inside)
        processes = (os.getpid(), *(worker.pid for worker in cluster.workers))
        assert len({os.readlink(f"/proc/{pid}/ns/net") for pid in processes}) == 4
        check_both_protocols_and_a_lost_worker(cluster, folder)


if __name__ == "__main__":
    _in_namespaces(Path(sys.argv[1]))
