"""Planted tastes, taken through A's half of the protocol with no partner and no network."""

from veilmesh.peers.tables import read_table
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.builtin.mpa_frf.tastes import (
    History,
    Recommender,
    cluster_active,
    place_alone,
)
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.schemas import RATINGS
from veilmesh.sim.generate.cars import TASTES, tastes
from veilmesh.sim.per_protocol.mpa_frf.items import read_catalogue


def planted(folder, seed=0, **size):
    files = tastes(folder, seed=seed, **size)
    rows = read_table(files.train, RATINGS).columns
    return History.of(read_catalogue(files.items, []), rows, None)


def taste_of(user):
    return TASTES[int(user[1:]) % len(TASTES)]


def grouped(history, seed=0, groups=4):
    return place_alone(history, cluster_active(history, groups, Random.from_seed(seed)))


def advise(history, seed=0, **given):
    settings = MpaFrfSettings(**given)
    groups = grouped(history, seed, settings.groups) if settings.uses_groups else None
    recommender = Recommender(history, groups, settings, Random.from_seed(seed))
    return recommender.advice(map(recommender.recommend, recommender.chunks()))
