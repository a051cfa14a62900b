"""`submit --holdout` on a standing cluster."""

import json

import pytest

from tests.cluster.standing import succeeds, wait_until
from veilmesh.peers.terminal import Terminal
from veilmesh.sim import generate

PEERS = ("peer-1", "peer-2")

pytestmark = pytest.mark.wide


def spent(cluster):
    rows = json.loads(succeeds("budget", cluster.root / PEERS[0], "--json").stdout)
    return {(row["unit"], round(row["spent"], 4)) for row in rows}


def test_a_pilot_learns_its_quality_pays_once_and_is_told_when_it_cannot(cluster, tmp_path):
    made = generate.ratings(tmp_path, users=60)
    cluster.init(PEERS, "--data", made.train, "--protocol=dp-bias", "--budget=100")
    for name in (*PEERS, "collector", "keyserver"):
        cluster.start(name)
    public = ("train", "--items", made.items, "--scale=1:5", "--holdout=0.25")
    sharp = ("dp-bias", *public, "--epsilon=30", "--holdout-epsilon=50")

    interrupted, _ = cluster.begin(*sharp)
    wait_until(lambda: "run-began" in cluster.events("collector"))
    interrupted.kill()
    interrupted.wait()
    result = cluster.submit(*sharp)
    assert cluster.events("collector").count("run-began") == 1
    assert spent(cluster) == {("user", 80)}
    privacy, holdout = result["privacy"], result["holdout"]
    assert (privacy["epsilon"], privacy["delta"]) == (80, 2e-5)
    assert privacy["holdout"]["epsilon"] == 50
    assert (holdout["conclusive"], holdout["uploads"]) == (True, 60)
    assert 0.3 < holdout["quality"]["ci_low"] < result["quality"]["rmse"]
    assert result["quality"]["rmse"] < holdout["quality"]["ci_high"] < 1.7
    assert [*result["verdicts"]] == [*result["baselines"]] == [*holdout["baselines"]]
    assert "--holdout 0.25 --holdout-epsilon 50" in result["recipe"]["command"]
    assert "noised estimate" in " ".join(cluster.log(cluster.out.name).split())
    assert "noised estimates" in (cluster.out / "report.html").read_text()
    assert Terminal(cluster.root / PEERS[0]).latest().holdout == 0.25

    refusal = cluster.submit("dp-bias", *public, "--epsilon=19.5", code=3)
    assert "needs epsilon 20.5 for each user, and 20 of its lifetime budget" in refusal
    assert "Nobody was charged" in refusal

    result = cluster.submit("dp-mf", *public, "--epsilon=2")
    assert spent(cluster) == {("user", 81), ("rating", 2)}
    assert (result["privacy"]["epsilon"], result["privacy"]["trusts"]) == (3, ["keyserver"])
    assert (result["holdout"]["conclusive"], result["holdout"]["split"]) == (False, "coin")
    printed = " ".join(cluster.log(cluster.out.name).split())
    assert printed.index("will tell nothing") < printed.index("nothing can be told of its quality")
    assert f"{result['quality']['rmse']:.3f} " not in printed
