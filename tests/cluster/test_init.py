import os
import shutil

import pytest

from tests.cluster.standing import succeeds
from veilmesh.peers.holdings import Users
from veilmesh.peers.outputs import write_outputs
from veilmesh.peers.policy import Policy
from veilmesh.peers.tables import read_table
from veilmesh.protocols.builtin.clustering import DGC_LDP
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.folder import read_toml
from veilmesh.sim.deploy.provision import Provisioner
from veilmesh.sim.tasks import SideInputs


def deal(root, peers, edges):
    (root.parent / "edges.csv").write_text("source,target\n" + "\n".join(edges))
    cluster = Provisioner(root, None, None)
    for name in peers:
        cluster.add_peer(name, None)
    cluster.deal("edges", root.parent / "edges.csv", DGC_LDP, DGC_LDP.settings(), SideInputs())
    cluster.apply({})
    return {name: read_toml(root / name / "users.toml", Users) for name in cluster.register.peers}


@pytest.fixture
def root(tmp_path):
    return tmp_path / "cluster"


def test_each_folder_has_only_its_own_key_and_rows(root):
    held = deal(root, ["p", "q"], ["a,b", "b,c", "c,a", "c,d"])
    assert (held["p"].users, held["q"].users) == (["a", "c"], ["b", "d"])
    shard = read_table(root / "q" / "data" / "edges.shard", DGC_LDP.schema)
    assert shard.columns == {"source": ["b"], "target": ["c"]}
    keys = [path.read_bytes() for path in root.rglob("*") if path.is_file()]
    keys = [content for content in keys if b"PRIVATE KEY" in content]
    assert len(set(keys)) == len(keys) == len(list(root.iterdir())) == 6


def test_dealing_again_leaves_users_with_their_ledgers(root):
    deal(root, ["p", "q"], ["a,b", "c,d"])
    deal(root, ["r"], ["x,y"])
    held = deal(root, ["r"], ["b,a", "e,c"])
    assert {name: users.datasets["edges"] for name, users in held.items()} == {
        "p": ["a", "c"],
        "q": ["b"],
        "r": ["e"],
    }


def test_a_peer_whose_folder_is_gone_is_not_issued_afresh(root):
    deal(root, ["p", "q"], ["a,b"])
    shutil.rmtree(root / "q")
    with pytest.raises(InputError, match="a new one would have an empty ledger"):
        deal(root, ["p", "r"], ["a,b"])
    assert not (root / "r").exists()


def test_a_lost_authority_is_not_replaced_silently(root):
    deal(root, ["p"], ["a,b"])
    shutil.rmtree(root / "authority")
    with pytest.raises(InputError, match="whose authority is not in"):
        Provisioner(root, None, None)


@pytest.mark.parametrize(
    ("peer", "cause"),
    [
        (("../up", None), "letters, digits"),
        (("Collector", None), "cannot be called"),
        (("q", "nowhere"), "write HOST:PORT"),
        (("q", "127.0.0.1:7401"), "already the address"),
        (("p", "127.0.0.1:1"), "to move it"),
        (("q", None, ["a"]), "already has a terminal on p"),
    ],
)
def test_bad_peers_are_refused(root, peer, cause):
    deal(root, ["p"], ["a,b"])
    with pytest.raises(InputError, match=cause):
        Provisioner(root, None, None).add_peer(*peer)


def test_a_new_peer_is_told_its_budget(root):
    first = succeeds("init", root, "--peer=ann", "--budget=3").stdout
    assert "Each user of ann has a lifetime budget of epsilon 3." in first
    second = succeeds("init", root, "--peer=ann", "--peer=gus").stdout
    assert "Each user of gus has a lifetime budget of epsilon 16, the default." in second
    budgets = [read_toml(root / name / "policy.toml", Policy).budget for name in ("ann", "gus")]
    assert budgets == [3, 16]


def test_every_file_and_folder_reaches_the_disk(root, monkeypatch):
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda handle: synced.add(os.fstat(handle).st_ino))
    deal(root, ["p"], ["a,b"])
    write_outputs(root / "p", "0" * 16, "cdmf", {"a": []})
    assert [path for path in (root, *root.rglob("*")) if path.stat().st_ino not in synced] == []


def test_init_recommends_requiring_an_epsilon_and_changes_no_policy_unasked(root, tmp_path):
    def required(name):
        return read_toml(root / name / "policy.toml", Policy).require_epsilon

    assert "Recommended: give `--require-epsilon`" in succeeds("init", root, "--peer=ann").stdout
    (tmp_path / "r.csv").write_text("user,item,rating\na,x,1\nb,y,5\n")
    dealing = ("--data", tmp_path / "r.csv", "--protocol=dp-mf")
    said = succeeds("init", root, "--peer=gus", "--require-epsilon", *dealing).stdout
    assert "Recommended" not in said
    assert "Each will refuse dp-mf with its default settings: its policy requires" in said
    succeeds("init", root, "--peer=gus", "--budget=3")
    assert (required("ann"), required("gus")) == (False, True)
