"""The whole protocol, on generated graphs."""

import math

import numpy as np
import pytest

from tests.harness import crash, crash_at_commit, variant
from tests.protocols.builtin.clustering.graphs import Graph, clusters_of, confidence_of, planted
from tests.protocols.builtin.clustering.plaintext import PlaintextSurvey
from tests.support import PUBLIC_DATA, needs_public_data
from veilmesh.protocols.builtin.clustering import DGC_LDP, ClusteringSettings, core
from veilmesh.protocols.builtin.clustering.collector import DgcCollector
from veilmesh.protocols.builtin.clustering.messages import (
    CountsQuery,
    CountsReport,
    EdgesQuery,
    EdgesReport,
)
from veilmesh.protocols.builtin.clustering.noise import flip_chance
from veilmesh.protocols.builtin.clustering.queries import Arcs
from veilmesh.protocols.builtin.clustering.similarity import embed
from veilmesh.protocols.builtin.clustering.terminal import AdjacencyList, own_arcs
from veilmesh.protocols.core.errors import InputError, Refused, RunFailed
from veilmesh.protocols.core.outputs import Clustering
from veilmesh.protocols.core.party import on
from veilmesh.protocols.core.randomness import Random
from veilmesh.sim import run

SMALL = planted(90, 3, 12)  # all of it is the core
SPARSE = planted(700, 3, 10, mixing=0.1)  # at epsilon 3, most of it joins in waves

TWIN = variant(DGC_LDP, "twin", f"{__name__}:TWIN", collector=f"{__name__}:twin")
FAULTY = variant(DGC_LDP, "faulty", f"{__name__}:FAULTY", terminal=f"{__name__}:faulty")
faults = {}


async def twin(party, settings, catalogue):
    graph = SMALL if len(party.run.users) == len(SMALL.labels) else SPARSE
    return await DgcCollector(party, PlaintextSurvey(party, graph), settings).run()


async def faulty(party, settings, catalogue, rows):
    star = AdjacencyList(party, own_arcs(party, rows, settings.undirected), settings.allowance)

    def unless_faulty(honest):
        return lambda request: faults["answer"](party.me, request) or honest(request)

    await party.serve(
        on(EdgesQuery, "collector", unless_faulty(star.edges)),
        on(CountsQuery, "collector", unless_faulty(star.counts)),
    )


def rounds_of(played):
    return [each.name for each in played.reports.outcome.rounds]


def notes_of(played):
    return " ".join(played.reports.outcome.notes)


@pytest.fixture(scope="module")
def in_waves():
    return SPARSE.play(epsilon=3.0)


def test_without_noise_it_equals_the_plaintext_twin():
    played = SMALL.play(epsilon=1000.0)
    assert played.published() == SMALL.play(TWIN, epsilon=1000.0).published()
    assert SMALL.ami(played) > 0.9


def test_without_noise_the_waves_equal_the_plaintext_twin(monkeypatch):
    monkeypatch.setattr("veilmesh.protocols.builtin.clustering.plan.MAX_CORE", 150)
    monkeypatch.setattr(
        "veilmesh.protocols.builtin.clustering.plan.degree_epsilon", lambda _: 100.0
    )
    played = SPARSE.play(epsilon=1000.0)
    assert {"wave 1", "feedback", "in-arcs"} <= set(rounds_of(played))
    assert played.published() == SPARSE.play(TWIN, epsilon=1000.0).published()


def test_waves_place_the_rest_within_the_budget(in_waves):
    assert rounds_of(in_waves)[:4] == ["probe", "degrees", "stars", "wave 1"]
    assert SPARSE.ami(in_waves) > 0.6
    assert not in_waves.missing
    spent = max(account.most_spent for account in in_waves.reports.stats.values())
    assert 3 - 1e-9 < spent <= 3


def test_confidence_ranks_nodes_and_does_not_overstate(in_waves):
    """It errs low here: the model allows for real counts, which vary more than planted ones."""
    clusters, confidence = clusters_of(in_waves), confidence_of(in_waves)
    meaning = [np.bincount(SPARSE.labels[clusters == each]).argmax() for each in set(clusters)]
    right = np.array(meaning)[clusters] == SPARSE.labels
    sure = confidence > 0.9
    assert right[sure].mean() == pytest.approx(confidence[sure].mean(), abs=0.03)
    assert confidence[~sure].mean() - 0.03 < right[~sure].mean() < 0.9


def test_each_round_is_recorded_and_the_last_matches_the_output(in_waves):
    found = in_waves.published(Clustering)
    names = [stage.name for stage in found.stages]
    assert names == ["core", *rounds_of(in_waves)[3:], "second reading"]
    first, last = np.array(found.stages[0].sure), np.array(found.stages[-1].sure)
    assert first.sum() < last.sum()
    assert np.all(
        (0.7 * np.bincount(found.clusters) < last) & (last <= np.bincount(found.clusters))
    )
    assert found.stages[0].moved == 0 < found.stages[names.index("feedback")].moved
    assert np.diag(found.links)[:3].min() > 0.7


def test_real_processes_give_the_same_output(in_waves):
    real = SPARSE.play(epsilon=3.0, engine="processes", hosts=3)
    assert real.published() == in_waves.published()


@pytest.mark.parametrize("name", ["collector", "host-1"])
def test_a_restart_in_mid_run_changes_nothing(in_waves, name):
    restarted = SPARSE.play(epsilon=3.0, inject_faults=crash_at_commit(name, 6))
    assert restarted.meter.restarts == 1
    assert restarted.published() == in_waves.published()


@pytest.mark.parametrize(
    ("communities", "nodes", "skew", "epsilon", "least"),
    [(2, 600, 2.0, 8.0, 0.9), (2, 600, 2.0, 30.0, 0.9), (8, 600, 1.0, 4.0, 0.85)],
)
def test_few_uneven_communities_are_not_split(communities, nodes, skew, epsilon, least):
    graph = planted(nodes, communities, 20, skew=skew)
    played = graph.play(epsilon=epsilon)
    assert len(set(clusters_of(played))) == communities
    assert graph.ami(played) > least


@pytest.mark.wide
def test_forty_communities_are_found():
    graph = planted(1200, 40, 25)
    played = graph.play(epsilon=5.0)
    assert 35 <= len(set(clusters_of(played))) <= 45
    assert graph.ami(played) > 0.9


def test_friendships_are_clustered_on_half_the_budget_an_end():
    graph = planted(500, 4, 8)
    played = graph.play(epsilon=6.0, undirected=True)
    assert graph.ami(played) > 0.7
    assert max(account.most_spent for account in played.reports.stats.values()) <= 3


@pytest.mark.wide
def test_users_who_send_no_arcs_are_placed_by_those_they_receive():
    graph = planted(1500, 3, 6, mixing=0.1, senders=0.7)
    played = graph.play(epsilon=4.0)
    assert "in-arcs" in rounds_of(played)
    assert graph.ami(played, among=slice(1050, None)) > 0.15


@pytest.mark.parametrize("most", [1, 2, 3, 5, 1000])
def test_clusters_is_an_upper_bound(most):
    found = len(set(clusters_of(SMALL.play(epsilon=8.0, clusters=most))))
    assert min(most, 3) <= found <= most


@pytest.mark.parametrize(
    ("graph", "epsilon"), [(SPARSE, 0.1), (SPARSE, 1e-6), (planted(500, 1, 15), 8.0)]
)
def test_it_says_when_there_is_no_signal(graph, epsilon):
    played = graph.play(epsilon=epsilon)
    assert "No community stands out" in notes_of(played)
    assert confidence_of(played).tolist() == [0] * len(graph.labels)


def test_noise_that_just_passes_its_own_edge_is_not_taken_for_communities(monkeypatch):
    everyone, degree, seed = np.arange(100), np.full(100, 20.0), 228  # one draw in a hundred does
    reports = np.random.default_rng(seed).random((100, 100)) < flip_chance(0.25)
    links = core.link(Arcs(everyone, everyone, *reports.nonzero(), 0.25), degree, "both ends")
    embedding = embed(links, Random.from_seed(seed))
    assert not core.decode(everyone, links, embedding, 20.0, 0, Random.from_seed(seed)).has_signal
    monkeypatch.setattr(core, "SURE_PEAK", 1.0)
    assert core.decode(everyone, links, embedding, 20.0, 0, Random.from_seed(seed)).has_signal


def test_a_graph_whose_small_users_drown_in_noise_is_placed_in_waves():
    graph = planted(1000, 2, 20, skew=2.0)
    played = graph.play(epsilon=2.5)
    assert "wave 1" in rounds_of(played)
    assert graph.ami(played) > 0.8


@pytest.mark.parametrize("nodes", [1, 2, 3, 7])
@pytest.mark.parametrize("options", [{}, {"epsilon": 1000.0, "undirected": True, "clusters": 3}])
def test_tiny_graphs_get_a_full_output(nodes, options):
    path = Graph(np.arange(nodes), np.minimum(np.arange(nodes) + 1, nodes - 1), np.zeros(nodes))
    played = path.play(**options)
    assert len(clusters_of(played)) == nodes
    assert all(0 <= confidence <= 1 for confidence in confidence_of(played))


@pytest.mark.parametrize("nodes", [3, 7, 30, 101])
def test_a_graph_without_arcs_gets_no_confidence(nodes):
    loops = Graph(np.arange(nodes), np.arange(nodes), np.zeros(nodes))
    assert not confidence_of(loops.play(epsilon=1000.0)).any()


def test_two_small_cliques_are_told_apart():
    labels = np.arange(8) % 2
    cliques = Graph(*np.nonzero(labels[:, None] == labels), labels)
    assert cliques.ami(cliques.play(epsilon=1000.0)) == 1


@pytest.mark.parametrize("epsilon", [math.nan, math.inf, 0.0, -1.0])
def test_a_senseless_epsilon_is_bad_input(epsilon):
    with pytest.raises(InputError, match="epsilon must be finite and positive"):
        ClusteringSettings(epsilon=epsilon)


def test_a_host_lost_for_good_leaves_every_node_a_cluster():
    played = SPARSE.play(epsilon=3.0, hosts=3, inject_faults=crash("host-1", at=0.02, down=None))
    assert len(played.missing) == 234
    assert SPARSE.ami(played, among=np.arange(700) % 3 > 0) > 0.35


def test_silent_core_members_are_placed_by_who_names_them():
    def answer(user, request):
        if user % 4 == 0:
            raise Refused("away")

    faults["answer"] = answer
    assert SMALL.ami(SMALL.play(FAULTY, epsilon=8.0), among=slice(0, None, 4)) > 0.6


@pytest.mark.parametrize("lost", ["stars", "wave 1", "feedback"])
def test_a_round_may_lose_some_or_all_of_its_terminals(lost):
    def answer(user, request):
        if request.step.name == lost and (lost != "feedback" or user % 3 == 0):
            raise Refused("away")

    faults["answer"] = answer
    played = SPARSE.play(FAULTY, epsilon=3.0)
    assert played.missing
    assert len(clusters_of(played)) == 700
    if lost == "stars":
        assert "No community stands out" in notes_of(played)
    else:
        assert SPARSE.ami(played) > 0.45


def test_below_the_quorum_the_run_fails():
    def answer(user, request):
        if user > 20:
            raise Refused("away")

    faults["answer"] = answer
    with pytest.raises(RunFailed, match="away"):
        SMALL.play(FAULTY)


def test_impossible_answers_are_discarded():
    def answer(user, request):
        if user % 10:
            return None
        if isinstance(request.message, EdgesQuery):
            return EdgesReport(b"\xff\xff")
        lies = [[], [2**63] * request.message.groups, [-(2**63)] * request.message.groups]
        return CountsReport(lies[user % 3])

    faults["answer"] = answer
    played = SPARSE.play(FAULTY, epsilon=3.0)
    assert sorted(map(int, played.missing)) == list(range(0, 700, 10))
    assert all("invalid" in reason for reason in played.missing.values())
    assert SPARSE.ami(played, among=np.arange(700) % 10 > 0) > 0.5


@needs_public_data
@pytest.mark.parametrize(("epsilon", "least"), [(1, 0.18), (2, 0.39), (4, 0.5)])
@pytest.mark.wide
def test_departments_are_found_in_real_email(epsilon, least):
    folder = PUBLIC_DATA / "graphs" / "email-eu-core"
    options = {"labels": folder / "labels.txt", "engine": "virtual", "seed": 1}
    assert run("dgc-ldp", folder / "edges.txt", epsilon=epsilon, **options).quality["ami"] > least
