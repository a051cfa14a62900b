"""What `dp-cooccurrence`'s noise costs: the method without it, and the users that it takes."""

import numpy as np

from veilmesh.protocols.builtin.cooccurrence import CooccurrenceSettings, sums
from veilmesh.protocols.builtin.cooccurrence.collector import SHARES
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.ratings import best_unseen, positions_of
from veilmesh.sim.tasks.crowd import Crowd
from veilmesh.sim.tasks.popularity import Owned
from veilmesh.sim.tasks.ranking import Rankings


def without(settings: CooccurrenceSettings, catalogue: Items, owned: Owned) -> Rankings:
    position, items = positions_of(catalogue), len(catalogue.items)
    places = {
        user: np.array(sorted(position[item] for item in owned[user]), np.intp)
        for user in sorted(owned)
    }
    popularity = sum((sums.unit_vector(items, own) for own in places.values()), np.zeros(items))
    chosen = sums.most_popular(popularity, settings.popular)
    among, pairs = np.array(chosen), np.zeros(sums.pair_count(len(chosen)))
    for own in places.values():
        pairs += sums.pairs_of(own, among)
    scorer = sums.Scorer(sums.significant(popularity, chosen, pairs, 0.0), items)
    return {
        user: best_unseen(scorer.scores(own), own, settings.top, catalogue)
        for user, own in places.items()
    }


def crowd(settings: CooccurrenceSettings, catalogue: int) -> Crowd:
    return Crowd.of_sum(settings, catalogue, SHARES[0])
