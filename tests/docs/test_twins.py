"""The twins behind the manual's curves score as the protocols do, seed for seed."""

from statistics import fmean

import pytest

from docs.results.twins import Log, Town
from tests.support import PUBLIC_DATA, needs_public_data
from veilmesh.protocols.builtin.cdmf.settings import CdmfSettings
from veilmesh.protocols.builtin.places import PlacesSettings
from veilmesh.protocols.builtin.transitions import TransitionsSettings
from veilmesh.sim import generate, run

pytestmark = [pytest.mark.wide, pytest.mark.plain_links]


def summary_of(protocol, made, **options):
    return run(protocol, made.train, test=made.test, engine="virtual", hosts=1, **options).summary


@pytest.mark.parametrize(("unit", "epsilon"), [("user", 8), ("place", 2)])
def test_dp_places(tmp_path, unit, epsilon):
    made = generate.checkins(tmp_path, users=50, places=120, cities=2)
    town = Town(made.train, made.items, made.test)
    settings = PlacesSettings(unit=unit, epsilon=epsilon)
    twins = {seed: town.dp_places(settings, seed) for seed in (1, 2, 3)}
    assert len(set(twins.values())) > 1  # so the noise has to be the same
    for seed, recall in twins.items():
        real = summary_of(
            "dp-places", made, items=made.items, unit=unit, epsilon=epsilon, seed=seed
        )
        assert real.quality["recall@10"] == recall
    for name, recall in town.baselines().items():
        assert real.baselines[name]["recall@10"] == recall


@pytest.mark.parametrize("ranking", ["blended", "plain"])
def test_cdmf(tmp_path, ranking):
    made = generate.checkins(tmp_path, users=10, places=80, cities=1)
    town = Town(made.train, made.items, made.test)
    real = summary_of("cdmf", made, items=made.items, ranking=ranking, plaintext=True, seed=2)
    assert real.quality["recall@10"] == town.cdmf(CdmfSettings(ranking=ranking), town.train_cdmf(2))


@pytest.mark.parametrize(("epsilon", "has_pairs"), [(2, False), (16, True)])
def test_dp_transitions(tmp_path, epsilon, has_pairs):
    made = generate.sequences(tmp_path, users=150, items=60, each=6)
    log, settings = Log(made.train, made.test), TransitionsSettings(epsilon=epsilon)
    real = summary_of("dp-transitions", made, epsilon=epsilon, seed=2)
    assert ("TransitionsQuery" in real.traffic.by_type) == has_pairs
    assert (
        real.quality["hr@5"] == log.dp_transitions(settings, 2) != log.dp_transitions(settings, 3)
    )
    assert real.baselines["popularity"]["hr@5"] == log.popularity()


@needs_public_data
def test_on_held_out_places_the_sum_and_geography_beat_either_alone():
    towns = [Town(f / "train.csv", f / "places.csv", 0) for f in PUBLIC_DATA.glob("places/*")]
    both = fmean(town.dp_places(PlacesSettings(), 1) for town in towns)
    for half in ("popularity", "own-area"):
        assert both > fmean(town.baselines()[half] for town in towns) + 0.02


@needs_public_data
def test_on_held_out_items_transitions_beat_popularity():
    log = Log(PUBLIC_DATA / "sequences/instruments/train.csv", 1)
    hits = fmean(log.dp_transitions(TransitionsSettings(epsilon=8), seed) for seed in range(5))
    assert hits > log.popularity() + 0.005
