"""Seconds are checked on the virtual clock, which charges the work that a run really does."""

import pytest

from tests.harness import play, table_of
from tests.protocols.builtin.clustering.graphs import planted
from veilmesh.protocols.builtin.cdmf.costs import Speed
from veilmesh.protocols.builtin.clustering import DGC_LDP, LDPGEN, LF_GDPR, ClusteringSettings
from veilmesh.sim.per_protocol.clustering import estimate as clustering

GRAPH = planted(1200, 12, 12)
ESTIMATES = {
    "dgc-ldp": clustering.dgc_ldp,
    "lf-gdpr": clustering.lf_gdpr,
    "ldpgen": clustering.ldpgen,
}


@pytest.fixture(autouse=True)
def reference_machine(monkeypatch):
    monkeypatch.setattr(clustering, "measure_speed", Speed.reference)


def ids(count):
    return list(map(str, range(count)))


def estimated(protocol, *, cores=2, hosts=2, **settings):
    arcs = sorted(set(zip(GRAPH.tails.tolist(), GRAPH.heads.tolist(), strict=True)))
    table = table_of(source=[arc[0] for arc in arcs], target=[arc[1] for arc in arcs])
    return ESTIMATES[protocol.name](
        protocol.settings(**settings), None, table, ids(1200), hosts=hosts, cores=cores
    )


@pytest.mark.wide
@pytest.mark.parametrize(
    ("protocol", "settings"),
    [
        (DGC_LDP, {"epsilon": 3.0}),
        (DGC_LDP, {"epsilon": 8.0, "undirected": True}),
        (LF_GDPR, {"epsilon": 2.0}),
        (LF_GDPR, {"epsilon": 8.0, "undirected": True}),
        (LDPGEN, {"epsilon": 4.0}),
    ],
    ids=lambda value: getattr(value, "name", str(value)),
)
def test_the_estimate_counts_the_work_and_bytes_of_a_run(monkeypatch, protocol, settings):
    for start in ("START", "PROCESS", "ROW"):
        monkeypatch.setattr(clustering, f"_{start}_S", 0)
    played, estimate = GRAPH.play(protocol, **settings), estimated(protocol, **settings)
    assert estimate.bytes == pytest.approx(played.meter.wire_bytes, rel=0.2)
    assert 1 / 1.5 < estimate.seconds / played.reports.outcome.network_s < 1.5


def test_the_estimate_counts_the_set_up_of_many_hosts_and_long_ids():
    users = [f"{number:0100}" for number in range(200)]
    table, settings = table_of(source=users, target=users[::-1]), LDPGEN.settings()
    estimate = clustering.ldpgen(settings, None, table, users, hosts=10, cores=2)
    played = play(LDPGEN, settings, table, users, hosts=10)
    assert estimate.bytes == pytest.approx(played.meter.wire_bytes, rel=0.1)


def test_a_slower_machine_takes_longer_and_only_hosts_use_more_cores(monkeypatch):
    usual = estimated(DGC_LDP).seconds
    assert estimated(DGC_LDP, cores=1).seconds > usual == estimated(DGC_LDP, cores=64).seconds
    slow = Speed(*(3 * each for each in Speed.reference(2048)))
    monkeypatch.setattr(clustering, "measure_speed", lambda bits: slow)
    assert estimated(DGC_LDP).seconds == pytest.approx(3 * usual)


@pytest.mark.parametrize("name", ESTIMATES)
@pytest.mark.parametrize("epsilon", [1e-6, 4.0, 1000.0])
@pytest.mark.parametrize("nodes", [1, 101, 5000])
def test_a_graph_without_arcs_has_an_estimate(name, epsilon, nodes):
    settings, table = ClusteringSettings(epsilon=epsilon), table_of(source=[], target=[])
    estimate = ESTIMATES[name](settings, None, table, ids(nodes), hosts=2, cores=2)
    assert 0 < estimate.seconds < 60
    assert estimate.bytes > 60 * nodes
