"""dp-mf on a standing cluster."""

import pytest

from veilmesh.peers import Model
from veilmesh.sim import generate, run

PEERS = ("peer-1", "peer-2")


@pytest.mark.wide
def test_it_matches_the_launcher_and_stops_at_the_lifetime_budget(cluster, tmp_path):
    made = generate.ratings(tmp_path, users=30)
    done = cluster.init(
        PEERS, "--data", made.train, "--protocol=dp-mf", "--scale=1:5", "--budget=3"
    )
    assert "submit dp-mf train --items FILE --scale 1:5" in done.stdout, done.stderr
    for name in (*PEERS, "collector", "keyserver"):
        cluster.start(name, "--seed=5")
    public = ("dp-mf", "train", "--items", made.items)

    folders = [f"--peer-folder={cluster.root / name}" for name in PEERS]
    scoring = ("--test", made.test, "--score-with", made.train, *folders)
    result = cluster.submit(*public, "--scale=1:5", *scoring)
    options = {"items": made.items, "test": made.test, "out": tmp_path / "alone"}
    alone = run("dp-mf", made.train, seed=5, engine="virtual", **options)
    assert result["quality"] == alone.quality
    predictions = (folder / "predictions.csv" for folder in (cluster.out, alone.folder))
    assert len({path.read_bytes() for path in predictions}) == 1

    # With no table at hand, the operator can name a scale that ratings lie outside.
    result = cluster.submit(*public, "--scale=2:4", "--perturb=gradient", "--epsilon=2")
    assert (result["terminals"]["finished"], result["privacy"]["epsilon"]) == (30, 2)
    saved = {"result.json", "report.html", "model.veilmesh"}
    assert {path.name for path in cluster.out.iterdir()} == saved
    assert not any("read from" in caution for caution in Model(cluster.out).cautions)
    assert len(list(cluster.root.glob("peer-*/output/[0-9a-f]*/recommendations.csv"))) == 4
    assert "lifetime budget" in cluster.submit(*public, "--scale=1:5", code=3)


@pytest.mark.wide
def test_users_whose_peer_cannot_write_their_output_have_not_finished(cluster, tmp_path):
    made = generate.ratings(tmp_path, users=30)
    cluster.init(PEERS, "--data", made.train, "--protocol=dp-bias", "--scale=1:5")
    (cluster.root / "peer-1" / "output").touch()
    for name in (*PEERS, "collector", "keyserver"):
        cluster.start(name)
    run = ("dp-bias", "train", "--items", made.items, "--scale=1:5", "--patience=4")
    terminals = cluster.submit(*run)["terminals"]
    assert (terminals["enrolled"], terminals["finished"]) == (30, 15)
    assert set(terminals["missing"].values()) == {"peer-1 was lost before it wrote its outputs"}
