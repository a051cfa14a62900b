"""Keys made, replaced and revoked while a cluster of real processes goes on running."""

import shutil

import pytest

from tests.cluster.standing import succeeds, veilmesh, wait_until
from veilmesh.protocols.runtime.revocations import Revocations

RUN = ("dgc-ldp", "edges")
SERVERS = ("keyserver", "collector")


@pytest.fixture
def edges(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    users = ("ann", "bob", "cyd", "dan")
    rows = [f"{one},{other}" for one in users for other in users if one != other]
    (tmp_path / "edges.csv").write_text("\n".join(["source,target", *rows]))
    return "--data=edges=edges.csv"


def start(cluster, edges, peers):
    done = cluster.init(peers, "--budget=10")
    assert done.returncode == 0, done.stderr
    for name in SERVERS:
        cluster.start(name)
    for name in peers:
        cluster.start(name, edges)


def finished(cluster, *arguments):
    return cluster.submit(*RUN, *arguments)["terminals"]["finished"]


@pytest.mark.wide
def test_rotating_and_revoking_need_no_restart(cluster, edges):
    start(cluster, edges, ["bob", "cyd", "dan"])
    assert finished(cluster, "--epsilon=4") == 3
    shutil.copytree(cluster.root / "operator", "stolen")
    for name in ("bob", "operator", "collector", "keyserver"):
        assert "confirmed by: keyserver, collector" in succeeds("rotate", name).stdout
    refused = veilmesh("submit", *RUN, "--epsilon=1", "--operator=stolen")
    assert refused.returncode == 3
    assert "this key of operator was replaced" in refused.stderr

    succeeds("revoke", "dan")
    assert cluster.processes["dan"].wait(60) == 3
    assert "dan was revoked by the cluster's authority" in cluster.log("dan")
    assert "lifetime budget" in cluster.submit(*RUN, "--epsilon=7", "--quorum=0.01", code=3)
    assert finished(cluster, "--epsilon=1", "--quorum=1", "--patience=900") == 2
    assert not any("internal-error" in cluster.events(name) for name in cluster.processes)


@pytest.mark.wide
def test_a_cluster_whose_folders_have_moved(cluster, edges):
    start(cluster, edges, ["bob", "cyd"])
    office = cluster.folder / "office"
    office.mkdir()
    (cluster.root / "authority").rename(office / "authority")
    shutil.copytree(office, "backup")

    def at_office(*arguments):
        return succeeds(*arguments, "--cluster", office).stdout

    def admit(name):
        said = succeeds("join", f"{name}.invitation", cluster.root / name).stdout
        fingerprint = said.partition("Fingerprint: ")[2].split()[0]
        at_office("certify", f"{name}.request", "--fingerprint", fingerprint)
        succeeds("join", f"{name}.certificate", cluster.root / name)

    at_office("invite", "ann", "--budget=10")
    admit("ann")
    cluster.start("ann", edges)
    shutil.copy(office / "authority" / "register.json", cluster.root / "operator")
    assert finished(cluster, "--epsilon=4") == 3

    for name in ("ann", "collector"):
        at_office("rotate", name)
        wait_until(lambda name=name: "own-key-refused" in cluster.events(name))
        health = veilmesh("health", cluster.root / name)
        assert (health.returncode, "was replaced" in health.stderr) == (3, True)
        admit(name)
    assert "lifetime budget" in cluster.submit(*RUN, "--epsilon=7", "--quorum=0.01", code=3)
    assert finished(cluster, "--epsilon=1", "--quorum=1") == 3

    cluster.kill("bob")
    said = at_office("revoke", "cyd")
    assert "confirmed by: keyserver, collector, ann\n  not yet with: operator, bob" in said
    assert finished(cluster, "--epsilon=1", "--without=bob", "--without=cyd", "--quorum=1") == 1
    cluster.start("bob", edges)
    wait_until(lambda: Revocations.read(cluster.root / "bob").revoked == {"cyd"})

    # The backup knows of none of that, and the only operator is about to go.
    shutil.rmtree(office)
    shutil.copytree("backup", office)
    assert "confirmed by: keyserver, collector, bob" in at_office("revoke", "operator")
    known = Revocations.read(cluster.root / "keyserver")
    assert (known.revoked, len(known.lists)) == ({"cyd", "operator"}, 1)
    assert known.floors.keys() == {"ann", "collector"}
    assert "operator was revoked" in cluster.submit(*RUN, "--epsilon=1", code=3)
    succeeds("init", office, "--operator=olga")
    succeeds("submit", *RUN, "--epsilon=1", "--quorum=1", "--operator", office / "olga")
    assert not any("internal-error" in cluster.events(name) for name in cluster.processes)
