"""Several key servers on a standing cluster, and peers that demand them."""

import pytest

from tests.cluster.standing import veilmesh, wait_until
from veilmesh.peers.policy import Policy
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError, Refused
from veilmesh.protocols.runtime.folder import read_toml
from veilmesh.sim import generate
from veilmesh.sim.deploy.provision import Provisioner

PEERS = ("peer-1", "peer-2")


@pytest.mark.wide
def test_a_running_cluster_gains_a_key_server_and_a_peer_holds_runs_to_it(cluster, tmp_path):
    made = generate.ratings(tmp_path, users=30)
    cluster.init(PEERS, "--data", made.train, "--protocol=dp-bias", "--scale=1:5")
    for name in (*PEERS, "collector", "keyserver"):
        cluster.start(name)
    run = ("dp-bias", "train", "--items", made.items, "--scale=1:5")
    assert "the cluster has 1" in cluster.submit(*run, "--keyservers=2", code=2)

    second = f"--keyserver={cluster.address('keyserver-2')}"
    said = cluster.init((), second, "--noise=every-server").stdout
    assert f"veilmesh keyserver {cluster.root / 'keyserver-2'}" in said
    failure = cluster.submit(*run, "--patience=2", code=3)
    assert "waited for key server 2" in failure
    assert "Nobody was charged" in failure

    cluster.start("keyserver-2")
    result = cluster.submit(*run)
    assert (result["settings"]["keyservers"], result["settings"]["noise"]) == (2, "every-server")
    assert [each["role"] for each in result["processes"]].count("keyserver") == 2
    assert (result["terminals"]["finished"], result["privacy"]["epsilon"]) == (30, 1)

    cluster.kill("peer-1")
    cluster.start("peer-1", "--noise=every-server", "--keyservers=2")
    for weaker, why in (("--noise=keyserver", "every-server"), ("--keyservers=1", "at least 2")):
        result = cluster.submit(*run, weaker)
        assert result["terminals"]["refused"] == 15
        assert all(why in reason for reason in result["terminals"]["missing"].values())
        assert weaker.replace("=", " ") in result["recipe"]["command"]

    # A run that fails must end on every key server, which then erases its secrets.
    ended = cluster.events("keyserver-2").count("run-ended")
    assert "a sum needs" in cluster.submit(*run, "--min-cohort=31", code=3)
    wait_until(lambda: cluster.events("keyserver-2").count("run-ended") > ended)


def test_init_makes_each_a_folder_and_every_new_peer_demands_them_all(tmp_path):
    done = veilmesh("init", tmp_path, "--keyservers=3", "--noise=every-server", "--peer=ann")
    assert "keyserver-3  # 127.0.0.1:7404" in done.stdout, done.stderr
    assert "cdmf still trusts the first" in done.stdout
    assert veilmesh("init", tmp_path, "--peer=bob").returncode == 0
    for peer in ("ann", "bob"):
        policy = read_toml(tmp_path / peer / "policy.toml", Policy)
        assert (policy.noise, policy.min_keyservers) == ("every-server", 3)
    assert len({path.read_bytes() for path in tmp_path.glob("keyserver*/key.pem")}) == 3


@pytest.mark.parametrize(
    ("count", "further", "cause"),
    [
        (6, [], "from 1 to 5"),
        (1, [], "removes none"),
        (2, ["h:1", "h:2"], "3 addresses"),
        (None, ["h:1"], "was set up at"),
        (None, ["127.0.0.1:7403", "127.0.0.1:7402"], "already the address"),
        (4, [], "a peer is called keyserver-4"),
    ],
)
def test_init_refuses_key_servers_that_cannot_be(tmp_path, count, further, cause):
    first = Provisioner(tmp_path, None, None)
    first.set_servers(2, [], None)
    first.add_peer("keyserver-4", None, ["ann"])
    with pytest.raises(InputError, match="cannot be called"):
        first.add_peer("keyserver-2", None)
    first.apply({})
    with pytest.raises(InputError, match=cause):
        Provisioner(tmp_path, None, None).set_servers(count, further, None)


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("dp-bias", {"keyservers": 2, "noise": "every-server"}, None),
        ("dgc-ldp", {}, None),
        ("dp-bias", {"keyservers": 2}, "every-server"),
        ("dp-bias", {"noise": "every-server"}, "at least 2"),
        ("mirec", {"keyservers": 2}, "an epsilon"),
    ],
)
def test_a_policy_can_demand_noise_from_every_server(name, settings, cause):
    protocol = registry.find(name)
    privacy = protocol.privacy(protocol.settings(**settings))
    Policy(protocols=[name]).check(name, privacy)
    strict = Policy(protocols=[name], noise="every-server", min_keyservers=2)
    if cause is None:
        strict.check(name, privacy)
    else:
        with pytest.raises(Refused, match=cause):
            strict.check(name, privacy)
