"""The recommenders that have an epsilon, on a standing cluster, by the compose file's commands."""

import json

import pytest

from tests.compose.plain import Plain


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
