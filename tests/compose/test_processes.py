"""The compose file's commands, run without containers."""

import pytest

from tests.compose.plain import Plain
from tests.compose.project import check_bare_up, check_out_of_budget, check_own_graph, own_graph


@pytest.fixture
def cluster(tmp_path):
    with Plain(tmp_path) as plain:
        yield plain


@pytest.mark.wide
def test_a_bare_up_then_own_files_until_the_budget_is_spent(cluster):
    check_bare_up(cluster.up())
    assert cluster.health_check("peer-1").stdout == "peer-1 is healthy\n"

    choices = own_graph(cluster.folder, nodes=90) | {"epsilon": 6, "budget": 8}
    check_own_graph(cluster.up(**choices), nodes=90, epsilon=6)

    # Neither a new name for the file nor the peers' restart gives a fresh budget.
    data = cluster.folder / "my data"
    (data / choices["data"]).rename(data / "renamed.csv")
    check_out_of_budget(cluster.up(**choices | {"data": "renamed.csv"}))


@pytest.mark.wide
def test_three_key_servers_and_then_one(cluster):
    strict = cluster.up(protocol="dp-bias", keyservers=3, noise="every-server").result("dp-bias")
    usual = cluster.up(protocol="dp-bias").result("dp-bias")
    for result, count, noise in ((strict, 3, "every-server"), (usual, 1, "keyserver")):
        assert [each["role"] for each in result["processes"]].count("keyserver") == count
        assert result["settings"]["noise"] == noise
        assert result["terminals"]["finished"] == result["terminals"]["enrolled"]


def test_a_bad_file_stops_up_before_anything_is_issued(cluster):
    choices = own_graph(cluster.folder, nodes=30)
    (cluster.folder / "my data" / choices["labels"]).write_text("")
    up = cluster.up(**choices)
    assert up.code == 2
    assert up.said.startswith("veilmesh: labels.csv")
    assert not list(cluster.root.glob("*/*"))
