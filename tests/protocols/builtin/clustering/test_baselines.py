"""lf-gdpr and ldpgen, on generated graphs."""

import numpy as np
import pytest
from scipy import sparse

from tests.harness import crash, crash_at_commit, variant
from tests.protocols.builtin.clustering.graphs import Graph, clusters_of, confidence_of, planted
from tests.protocols.builtin.clustering.plaintext import PlaintextSurvey
from tests.support import wide
from veilmesh.protocols.builtin.clustering import LDPGEN, LF_GDPR
from veilmesh.protocols.builtin.clustering.baselines import ldpgen, lf_gdpr
from veilmesh.protocols.builtin.clustering.baselines.common import lf_gdpr_budget
from veilmesh.protocols.builtin.clustering.noise import flip_chance
from veilmesh.protocols.builtin.clustering.queries import Counts
from veilmesh.protocols.builtin.clustering.settings import WholeRowSettings
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.sim import generate, run
from veilmesh.sim.tasks.cluster_metrics import modularity

GRAPH = planted(300, 3, 25, mixing=0.1)

LF_TWIN = variant(LF_GDPR, "lf-twin", f"{__name__}:LF_TWIN", collector=f"{__name__}:twin")
GEN_TWIN = variant(LDPGEN, "gen-twin", f"{__name__}:GEN_TWIN", collector=f"{__name__}:twin")

each_baseline = pytest.mark.parametrize("protocol", [LF_GDPR, LDPGEN], ids=lambda each: each.name)
either_way = pytest.mark.parametrize("undirected", [False, True])


async def twin(party, settings, catalogue):
    method = lf_gdpr if isinstance(settings, WholeRowSettings) else ldpgen
    queries = PlaintextSurvey(party, GRAPH, settings.undirected)
    return await method.inquire(party, queries, settings)


@either_way
@pytest.mark.parametrize(("protocol", "plain"), [(LF_GDPR, LF_TWIN), (LDPGEN, GEN_TWIN)])
def test_without_noise_it_equals_the_plaintext_twin(protocol, plain, undirected):
    played = GRAPH.play(protocol, epsilon=5000.0, undirected=undirected)
    assert (
        played.published() == GRAPH.play(plain, epsilon=5000.0, undirected=undirected).published()
    )
    assert GRAPH.ami(played) > 0.8


@each_baseline
@pytest.mark.parametrize("undirected", [False, wide(True)])
def test_real_processes_find_communities_and_spend_the_whole_budget(tmp_path, protocol, undirected):
    graph = generate.graph(tmp_path, nodes=200, communities=3)
    options = {"labels": graph.labels, "epsilon": 6, "undirected": undirected, "seed": 1}
    result = run(protocol.name, graph.edges, **options)
    assert result.quality["ami"] > 0.8
    assert result.summary.privacy.epsilon == pytest.approx(6)
    assert result.summary.terminals.finished == len(result.output) == 200
    assert result.output.equals(run(protocol.name, graph.edges, engine="virtual", **options).output)


@each_baseline
def test_each_end_of_a_friendship_pays_half(protocol):
    stats = GRAPH.play(protocol, epsilon=3.0, undirected=True).reports.stats.values()
    assert 1.5 - 1e-9 < max(account.most_spent for account in stats) <= 1.5


@either_way
def test_calibrated_modularity_is_close_to_the_true_one(undirected):
    graph, settings = planted(800, 4, 30), WholeRowSettings(epsilon=3.0, undirected=undirected)
    true = PlaintextSurvey.adjacency(graph, undirected) > 0
    flips = np.random.default_rng(1).random(true.shape) < flip_chance(lf_gdpr_budget(settings)[1])
    reports, nobody = sparse.csr_array((true ^ flips).astype(np.int8)), np.empty(0, np.int64)
    surplus = lf_gdpr.calibrate(reports, np.arange(800), Counts(nobody, np.empty((0, 1))), settings)

    inside = (graph.labels[:, None] == graph.labels) & ~np.eye(800, dtype=bool)
    beyond_chance = (surplus.ties.toarray() - surplus.left @ surplus.right.T)[inside].sum() / 2
    lift = 1 - 2 * flip_chance(lf_gdpr_budget(settings)[1])
    expected = modularity(sparse.csr_array(true * 1.0), graph.labels)
    assert beyond_chance / lift / true.sum() == pytest.approx(expected, abs=0.03)
    assert modularity(reports * 1.0, graph.labels) < 0.7 * expected


@each_baseline
def test_a_restarted_collector_changes_nothing(protocol):
    restarted = GRAPH.play(protocol, inject_faults=crash_at_commit("collector", 3))
    assert restarted.meter.restarts == 1
    assert restarted.published() == GRAPH.play(protocol).published()


@each_baseline
@either_way
def test_a_host_lost_for_good_leaves_every_node_a_cluster(protocol, undirected):
    lost = crash("host-1", at=0.0, down=None)
    played = GRAPH.play(protocol, epsilon=8.0, undirected=undirected, hosts=3, inject_faults=lost)
    assert len(played.missing) == 100
    assert GRAPH.ami(played, among=np.arange(300) % 3 > 0) > 0.7


@each_baseline
@pytest.mark.parametrize("most", [1, 2, 1000])
def test_clusters_is_an_upper_bound(protocol, most):
    found = len(set(clusters_of(GRAPH.play(protocol, epsilon=8.0, clusters=most))))
    assert min(most, 3) <= found <= most


@each_baseline
@pytest.mark.parametrize("nodes", [1, 2, 3, 7])
@pytest.mark.parametrize(
    "options", [{"epsilon": 1e-6}, {"epsilon": 1000.0, "undirected": True, "clusters": 3}]
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_tiny_graphs_get_a_full_output_and_no_confidence(protocol, nodes, options):
    path = Graph(np.arange(nodes), np.minimum(np.arange(nodes) + 1, nodes - 1), np.zeros(nodes))
    played = path.play(protocol, **options)
    assert len(clusters_of(played)) == nodes
    assert not confidence_of(played).any()
    assert "cannot tell communities from noise" in played.reports.outcome.notes[0]


def test_a_graph_too_large_for_whole_rows_is_refused_before_any_role_starts(tmp_path):
    graph, steps = generate.graph(tmp_path, nodes=12_000, degree=1), []
    with pytest.raises(InputError, match=r"12,000 nodes are too many .* up to 10,8\d\d nodes"):
        run("lf-gdpr", graph.edges, epsilon=1, progress=steps.append)
    assert steps == ["reading edges.csv"]


def test_the_collector_refuses_it_too(monkeypatch):
    monkeypatch.setattr("veilmesh.protocols.builtin.clustering.settings.MAX_ROW_NOISE", 1000)
    with pytest.raises(RunFailed, match="300 nodes are too many for lf-gdpr"):
        GRAPH.play(LF_GDPR)
