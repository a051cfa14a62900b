"""What `dp-transitions`'s noise costs: the method without it, and the users that it takes."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache

import numpy as np

from veilmesh.protocols.builtin.transitions import TransitionsSettings, sums
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.ratings import Positions, best_unseen, positions_of
from veilmesh.sim.tasks.crowd import Crowd
from veilmesh.sim.tasks.popularity import Owned
from veilmesh.sim.tasks.ranking import Rankings


def exact_popularity(liked: Collection[Positions], items: int) -> Floats:
    return sum((sums.recent_items(own, items) for own in liked), np.zeros(items))


def exact_pairs(liked: Collection[Positions], chosen: list[int]) -> Floats:
    total, among = np.zeros(len(chosen) ** 2), np.array(chosen, np.intp)
    for own in liked:
        entries, weights = sums.pairs_of(own, among)
        total[entries] += weights
    return total


def without(
    settings: TransitionsSettings,
    catalogue: Items,
    owned: Owned,
    sequences: Mapping[str, Sequence[str]],
) -> Rankings:
    position, users = positions_of(catalogue), sorted(owned)
    liked, seen = (
        [np.array([position[item] for item in items[user]], np.intp) for user in users]
        for items in (sequences, owned)
    )
    popularity = exact_popularity(liked, len(position))
    chosen = sums.choose(popularity, 0.0, settings.popular)
    model = sums.model_of(popularity, 0.0, chosen, exact_pairs(liked, chosen), 0.0)
    scorer = sums.Scorer(model, len(position))
    return {
        user: best_unseen(scorer.scores(own), had, settings.top, catalogue)
        for user, own, had in zip(users, liked, seen, strict=True)
    }


@cache
def _mean_mark(items: int) -> float:
    return float(sums.recent_items(np.arange(items), items).mean())


def crowd(settings: TransitionsSettings, catalogue: int) -> Crowd:
    """With too few users for transitions, the whole budget goes to popularity."""
    return Crowd.of_sum(settings, catalogue, 1.0)._replace(mark=_mean_mark)
