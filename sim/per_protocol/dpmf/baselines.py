"""The baselines of `dp-mf`'s paper."""

import numpy as np

from veilmesh.protocols.builtin.dpmf.settings import DpmfSettings
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.randomness import Random
from veilmesh.sim.tasks.rating_baselines import RANK, Predict, Ratings, constant, factorised

_DAMPING = 25  # ratings' worth of the global mean in a noised item mean


_GLOBAL_SHARE = 0.1  # of the noised item mean's budget


def of_paper(settings: DpmfSettings, known: Ratings, random: Random) -> dict[str, Predict]:
    epsilon = settings.epsilon
    return {
        "central-mf-no-bias": factorised(known, RANK, False, random.child("mf")),
        "noised-global-mean": constant(_noised_mean(known, epsilon, random.child("global"))),
        "noised-item-mean": noised_item_mean(known, epsilon, random.child("items")),
    }


def _laplace(known: Ratings, epsilon: float, count: int, random: Random) -> Floats:
    """What a trusted curator adds to a sum of ratings. Only a score is made of it."""
    scale = (known.catalogue.high - known.catalogue.low) / epsilon
    return np.random.default_rng(random.bits(128)).laplace(0, scale, count)


def _noised_mean(known: Ratings, epsilon: float, random: Random) -> float:
    mean = (known.values.sum() + _laplace(known, epsilon, 1, random)[0]) / len(known.values)
    return float(np.clip(mean, known.catalogue.low, known.catalogue.high))


def noised_item_mean(known: Ratings, epsilon: float, random: Random) -> Predict:
    mean = _noised_mean(known, _GLOBAL_SHARE * epsilon, random)
    places = len(known.catalogue.items) + 1
    counts = np.bincount(known.items, minlength=places)
    sums = np.bincount(known.items, known.values - mean, places)
    noise = _laplace(known, (1 - _GLOBAL_SHARE) * epsilon, places, random) * (counts > 0)
    means: Floats = mean + (sums + noise) / (counts + _DAMPING)
    return lambda users, items: means[items]
