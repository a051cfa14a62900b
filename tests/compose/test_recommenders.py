"""The recommenders on a standing cluster, by the compose file's commands."""

import json

import pytest

from tests.compose.plain import Plain
from veilmesh.sim import generate


@pytest.mark.wide
@pytest.mark.parametrize(
    ("protocol", "metric", "users"),
    [
        ("dp-bias", "rmse", 200),
        ("dp-cooccurrence", "ndcg@10", 200),
        ("dp-places", "recall@10", 12),
        ("dp-transitions", "hr@5", 200),
    ],
)
def test_it_is_scored_and_charged(tmp_path, protocol, metric, users):
    with Plain(tmp_path) as cluster:
        up = cluster.up(protocol=protocol, epsilon=3)
    assert up.code == 0, up.said
    [path] = tmp_path.rglob("result.json")
    result = json.loads(path.read_text())
    assert (result["terminals"]["finished"], result["privacy"]["epsilon"]) == (users, 3)
    assert next(iter(result["quality"])) == metric


@pytest.mark.wide
def test_two_organisations_run_under_an_epsilon(tmp_path):
    with Plain(tmp_path) as cluster:
        up = cluster.up(protocol="mpa-frf", epsilon=2)
    assert up.code == 0, up.said
    [path] = tmp_path.rglob("result.json")
    result = json.loads(path.read_text())
    assert (result["privacy"]["guarantee"], result["privacy"]["epsilon"]) == ("row-ldp", 2)
    assert {"a-alone", "no-noise"} < result["baselines"].keys()


@pytest.mark.wide
def test_fesog_learns_from_the_friends_that_a_variable_names(tmp_path):
    generate.ratings(tmp_path, users=12, items=20, each=6)
    files = {"data": "train.csv", "test": "test.csv", "friends": "friends.csv"}
    with Plain(tmp_path) as cluster:
        refused = cluster.up(protocol="dp-bias", **files)
        result = cluster.up(protocol="fesog", **files).result("fesog")
    assert (refused.code, refused.reports) == (2, None)
    assert "VEILMESH_FRIENDS is not an option of dp-bias" in refused.said
    assert result["terminals"]["finished"] == 12
    assert result["conditions"]["topology"] == "friends.csv"
    assert any(link.count("terminal") == 2 for link in result["traffic"]["by_link"])
