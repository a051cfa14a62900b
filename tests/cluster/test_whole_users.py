"""dp-places and dp-transitions on a standing cluster."""

import pytest

from veilmesh.sim import generate, run

PEERS = ("peer-1", "peer-2")

pytestmark = pytest.mark.wide


@pytest.mark.parametrize(
    ("protocol", "make"), [("dp-places", generate.checkins), ("dp-transitions", generate.sequences)]
)
def test_it_matches_the_launcher_and_stops_at_the_lifetime_budget(
    cluster, tmp_path, protocol, make
):
    made = make(tmp_path, users=40)
    done = cluster.init(PEERS, "--data", made.train, f"--protocol={protocol}", "--budget=50")
    assert f"submit {protocol} train --items FILE" in done.stdout, done.stderr
    for name in (*PEERS, "collector", "keyserver"):
        cluster.start(name, "--seed=5")
    public = (protocol, "train", "--items", made.items, "--epsilon=30")

    folders = [f"--peer-folder={cluster.root / name}" for name in PEERS]
    result = cluster.submit(*public, "--test", made.test, "--score-with", made.train, *folders)
    options = {"items": made.items, "test": made.test, "epsilon": 30}
    alone = run(protocol, made.train, seed=5, engine="virtual", **options)
    assert result["quality"] == alone.quality
    assert (result["terminals"]["finished"], result["privacy"]["epsilon"]) == (40, 30)
    assert len(list(cluster.root.glob("peer-*/output/[0-9a-f]*/recommendations.csv"))) == 2
    assert "for each user, and 20 of its lifetime budget" in cluster.submit(*public, code=3)
    if protocol == "dp-places":  # places have a ledger of their own
        assert cluster.submit(*public, "--unit=place")["privacy"]["epsilon"] == 30
        assert "for each place, and 20 of" in cluster.submit(*public, "--unit=place", code=3)
