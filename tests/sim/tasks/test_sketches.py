import numpy as np
import pytest
from scipy import sparse

from veilmesh.protocols.core.outputs import Places
from veilmesh.sim import generate, run
from veilmesh.sim.results.pictures import Absent
from veilmesh.sim.tasks import sketches


def test_density_counts_arcs_by_direction_and_hides_tiny_clusters():
    clusters = np.array([7] * 5 + [2] * 6 + [3] * 4)
    tails, heads = zip((0, 1), (0, 5), (1, 5), (5, 6), (5, 14), strict=True)
    arcs = sparse.csr_array((np.ones(5), (tails, heads)), (15, 15))
    drawn = sketches.density(arcs, clusters, False)
    assert (drawn.names, drawn.sizes, drawn.hidden_nodes) == (["2", "7"], [6, 5], 4)
    assert drawn.arcs == [[1, 0], [2, 1]]
    assert isinstance(sketches.density(arcs, np.arange(15), False), Absent)


def test_a_map_shows_a_visit_only_as_a_crowded_square():
    """Five places west of the date line, and one on its own to the north-east."""
    lon, lat = [179.95] * 5 + [-179.95], [60 + at / 1e4 for at in range(5)] + [60.02]
    places = Places(items=list("abcdef"), lat=lat, lon=lon, city=[""] * 6)
    drawn = sketches.user_map(places, {"b"}, ["a", "f"])
    assert drawn.span_km == pytest.approx(5.56 * 1.15, rel=0.01)
    west, east = drawn.recommended
    assert (west.east < east.east, west.north < east.north, len(drawn.squares)) == (True, True, 1)
    assert sketches.user_map(places, {"c", "d"}, ["a", "f"]) == drawn
    assert sketches.user_map(places, {"f"}, ["a", "f"]).squares == []


@pytest.mark.parametrize("wanted", [True, False])
def test_the_map_names_nobody_and_can_be_left_out(tmp_path, wanted):
    data = generate.checkins(tmp_path, users=5, places=30, visits=4)
    data.train.write_text(data.train.read_text().replace("\nu", "\nsecret"))
    given = {"plaintext": True, "epochs": 1, "engine": "virtual", "data_pictures": wanted}
    run("cdmf", data.train, out=tmp_path / "out", **given)
    page = (tmp_path / "out/report.html").read_text()
    assert ('class="map"' in page, "from raw data" in page) == (wanted, wanted)
    assert "secret" not in page
