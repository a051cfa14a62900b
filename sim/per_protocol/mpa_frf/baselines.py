"""`mpa-frf`'s own method as a baseline: without the partner, and without the partner's noise."""

import asyncio

import numpy as np

from veilmesh.peers.tables.cells import typed_features
from veilmesh.protocols.builtin.mpa_frf import tastes
from veilmesh.protocols.builtin.mpa_frf.cells import true_cells
from veilmesh.protocols.builtin.mpa_frf.forest.roster import Roster
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.core.arrays import Indices
from veilmesh.protocols.core.description import ORGANISATIONS
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.tables import Table
from veilmesh.sim.system.loop import run_to_end
from veilmesh.sim.tasks.ranking import Rankings


def without_partner(
    settings: MpaFrfSettings, history: tastes.History, seed: int
) -> dict[str, Rankings]:
    """On groups that A finds by itself, which needs no network."""
    if not settings.uses_groups:
        return {}
    random = Random.from_seed(seed, "a-alone")
    clusters = tastes.cluster_active(history, settings.groups, random.child("clusters"))
    return {"a-alone": _lists(history, clusters, settings, random.child("tastes"))}


def without_noise(
    settings: MpaFrfSettings, history: tastes.History, partner: Table, seed: int
) -> Rankings | None:
    """On the true cells. It draws what a seeded A draws, so only the noise makes a gap."""
    if settings.epsilon is None:
        return None

    def random(purpose: str, round: int = 0) -> Random:
        return Random.from_seed(seed, "terminal", ORGANISATIONS[0], purpose, round)

    rows = {user: row for row, user in enumerate(partner.columns["user"])}
    shared = np.flatnonzero([user in rows for user in history.users])
    cells = true_cells(typed_features(partner), settings)
    cells = cells[[rows[history.users[at]] for at in shared.tolist()]]
    groups = tastes.cluster_active(history, settings.groups, random("clusters"))
    own = tastes.placing_features(history, random("roster").child("features"))
    roster = Roster.of(groups[shared], own[shared], settings, random("roster"))

    async def votes() -> Indices:
        numbers = range(settings.vertical_trees)
        trees = (roster.tree_alone(cells, settings, random("tree", at)) for at in numbers)
        total: Indices = np.sum([await tree.votes() for tree in trees], axis=0)
        return total

    if roster.can_learn:
        guesses = run_to_end(asyncio.new_event_loop, votes()).argmax(axis=1)
        truth = roster.clusters[~roster.labelled]
        groups[shared[~roster.labelled]] = np.where(truth >= 0, truth, guesses)
    return _lists(history, groups, settings, random("tastes"))


def _lists(
    history: tastes.History, groups: Indices, settings: MpaFrfSettings, random: Random
) -> Rankings:
    """A's recommendations, once it has placed by itself those who are in no group."""
    recommender = tastes.Recommender(history, tastes.place_alone(history, groups), settings, random)
    chunks = map(recommender.recommend, recommender.chunks())
    return {user: own.items for chunk in chunks for user, own in chunk.items()}
