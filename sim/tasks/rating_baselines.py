"""Predictors of ratings that a private one is measured against."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Positions
from veilmesh.protocols.primitives.learning import alone
from veilmesh.protocols.primitives.learning.mf import Model, Pairs
from veilmesh.protocols.primitives.learning.ridge import Ridge

# Takes users and items by number. −1 is a stranger, for whom each array has a spare last place.
Predict = Callable[[Positions, Positions], Floats]

RANK = 3
_SWEEPS = 10


@dataclass(frozen=True)
class Ratings:
    users: Positions
    items: Positions
    values: Floats
    user_count: int
    catalogue: Items

    def by_user(self) -> list[tuple[Positions, Floats]]:
        """Each user's items in order, and their ratings, as a terminal holds them."""
        order = np.lexsort((self.items, self.users))
        ends = np.cumsum(np.bincount(self.users, minlength=self.user_count))[:-1]
        return [(self.items[rows], self.values[rows]) for rows in np.split(order, ends)]


def for_run(known: Ratings, random: Random) -> dict[str, Predict]:
    return {
        "own-mean": own_mean(known),
        "own-mean-shrunk": shrunk_mean(known),
        "global-mean": constant(known.values.mean()),
        "central-biases": factorised(known, 0, True, random.child("biases")),
        "central-mf": factorised(known, RANK, True, random.child("mf")),
    }


def constant(value: float) -> Predict:
    return lambda users, items: np.full(len(users), value)


def own_mean(known: Ratings) -> Predict:
    """Uploads nothing, so a user with no ratings has only the middle of the scale to go by."""
    places = known.user_count + 1
    counts = np.bincount(known.users, minlength=places)
    means = np.full(places, (known.catalogue.low + known.catalogue.high) / 2)
    np.divide(np.bincount(known.users, known.values, places), counts, means, where=counts > 0)
    return lambda users, items: means[users]


def shrunk_mean(known: Ratings) -> Predict:
    """Uploads nothing either, and trusts a mean of few ratings less."""
    places = known.user_count + 1
    sums = np.bincount(known.users, known.values, places).astype(np.float64)
    counts = np.bincount(known.users, minlength=places).astype(np.float64)
    means = alone.shrunk_mean(sums, counts, known.catalogue)
    return lambda users, items: means[users]


def factorised(known: Ratings, rank: int, biased: bool, random: Random) -> Predict:
    """Alternating ridge regression, on exact ratings."""
    places = (known.user_count + 1, len(known.catalogue.items) + 1)
    model = Model.start(*places, rank, known.values.mean(), biased, random)
    for _ in range(_SWEEPS):
        Ridge(known.catalogue).sweep(model, Pairs(known.users, known.items), known.values)
    return lambda users, items: model.predict(Pairs(users, items))
