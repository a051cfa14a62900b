"""The picture of clusters."""

import math
from itertools import combinations

import pytest

from veilmesh.protocols.core.outputs import Clustering, ClusteringStage
from veilmesh.sim import generate, run
from veilmesh.sim.report import clusters
from veilmesh.sim.tasks.cluster_picture import draw


def published(sizes, **more):
    labels = [cluster for cluster, size in enumerate(sizes) for _ in range(size)]
    return Clustering(clusters=labels, confidence=[1.0] * len(labels), **more)


@pytest.mark.parametrize("sizes", [[9], [500, 500], [900, 3, 1], [50] * 30, [800, *[4] * 11]])
def test_discs_stay_apart_and_inside_the_picture(sizes):
    discs = clusters.discs(draw(published(sizes)))
    assert [disc.size for disc in discs] == sizes[:12]
    for disc in discs:
        assert disc.radius <= min(disc.x, disc.y, clusters.SIDE - disc.x, clusters.SIDE - disc.y)
    for one, other in combinations(discs, 2):
        assert math.dist((one.x, one.y), (other.x, other.y)) > one.radius + other.radius


def test_areas_follow_members_and_only_clear_links_are_drawn():
    stage = ClusteringStage(name="core", sure=[100, 0, 25], moved=0)
    links = [[0.8, 0.2, 0], [0, 0.99, 0.01], [0, 0, 1]]
    picture = draw(published([400, 100, 25], stages=[stage], links=links))
    large, middle, _ = discs = clusters.discs(picture)
    assert large.radius == 2 * middle.radius == 2 * large.sure_radius
    assert [(line.start, line.end) for line in clusters.lines(picture, discs)] == [(middle, large)]


def test_stages_and_links_that_do_not_fit_are_left_out():
    stage = ClusteringStage(name="core", sure=[1], moved=0)
    picture = draw(published([3, 2], stages=[stage], links=[[1.0]]))
    assert (picture.sizes, picture.stages, picture.links) == ([3, 2], [], [])
    assert not draw(published([3, 2], links=[[1.0, math.inf], [0.0, 1.0]])).links


@pytest.mark.wide
def test_a_report_without_raw_data_shows_the_clusters_each_round_and_the_trust(tmp_path):
    graph = generate.graph(tmp_path / "data", nodes=300, communities=2, degree=10, mixing=0.05)
    options = {"undirected": True, "one_end": True, "data_pictures": False, "engine": "virtual"}
    run("dgc-ldp", graph.edges, epsilon=2, seed=1, out=tmp_path / "out", **options)
    page = (tmp_path / "out" / "report.html").read_text()
    for words in ('class="discs"', "How each round changed them", "wave 1", "epsilon then doubles"):
        assert words in page
    assert 'class="heat"' not in page
