"""`submit` must not say that nobody was charged for a run that has charged."""

import pytest

from tests.cluster.standing import wait_until
from tests.cluster.test_standing import EVERYONE, deal_graph
from veilmesh.protocols.runtime.store import STORE_FILE, create_store


@pytest.mark.wide
def test_a_collector_that_has_lost_its_store_is_not_believed(cluster, graph):
    deal_graph(cluster, graph, "--budget=4")
    for name in EVERYONE:
        cluster.start(name)
    run = ("dgc-ldp", "edges", "--epsilon=4")
    first, _ = cluster.begin(*run)
    wait_until(lambda: list(cluster.root.glob("operator/pending-*.msgpack")))
    first.kill()
    first.wait()
    [pending] = cluster.root.glob("operator/pending-*.msgpack")
    kept = pending.read_bytes()
    assert cluster.submit(*run)["privacy"]["epsilon"] == 4
    pending.write_bytes(kept)  # as if the result had never arrived

    cluster.kill("collector")
    (cluster.root / "collector" / STORE_FILE).unlink()
    create_store(cluster.root / "collector")
    cluster.start("collector")
    assert "What terminals have answered stays charged" in cluster.submit(*run, code=3)
    assert "Nobody was charged" in cluster.submit(*run, code=3)  # a new run, with no budget left
