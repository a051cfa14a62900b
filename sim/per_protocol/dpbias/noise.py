"""What `dp-bias`'s noise costs: the method without it, and the users that it takes."""

import numpy as np

from veilmesh.protocols.builtin.dpbias import sums
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Predictor
from veilmesh.protocols.primitives.secure_sum.settings import RecommendingSettings
from veilmesh.sim.tasks.crowd import Crowd
from veilmesh.sim.tasks.rating_baselines import Ratings

_NO_SIGMA = 1e-6  # above 0, as an item that nobody rated is otherwise 0 ÷ 0


def without(
    settings: RecommendingSettings, known: Ratings, test: Ratings, random: Random
) -> Floats:
    catalogue, owned = known.catalogue, known.by_user()
    total = np.zeros(sums.length(catalogue))
    for rated, ratings in owned:
        total += sums.contribution(rated, ratings, catalogue)
    shared = Predictor(sums.estimate(total, _NO_SIGMA, catalogue), catalogue)
    own = [sums.shrunk_mean(given - shared.biases[rated], shared.usual) for rated, given in owned]
    of_users, of_items = np.append(own, shared.usual), np.append(shared.biases, 0)
    return np.asarray(of_users[test.users] + of_items[test.items])


def crowd(settings: RecommendingSettings, catalogue: int) -> Crowd:
    return Crowd.of_sum(settings, catalogue, (sums.WEIGHTS / sums.BOUND) ** 2)
