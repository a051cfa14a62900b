"""What a user adds to the sum, and how the sum and their own geography become a ranking."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from veilmesh.protocols.builtin.places import PlacesSettings
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.ratings import best_unseen
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.primitives.learning.geography import Cities
from veilmesh.protocols.primitives.secure_sum.messages import SumQuestion

MOST_MARKS = 256  # under the unit "place", a user with more places counts for less at each
CUT, FLOOR = 2.0, 1.5  # in σ
_UNVISITED = 0.1  # what a place with no visitor is worth when there is no noise


class VisitsQuery(SumQuestion, frozen=True):
    pass


class Popularity(Message, frozen=True):
    """The model."""

    total: bytes  # little-endian 32-bit floats, one for each place in the catalogue
    sigma: float

    @classmethod
    def of(cls, total: Floats, sigma: float) -> "Popularity":
        return cls(total.astype("<f4").tobytes(), sigma)


def bound(settings: PlacesSettings, places: int) -> float:
    return math.sqrt(min(places, MOST_MARKS)) if settings.unit == "place" else 1.0


def marks(settings: PlacesSettings, checkins: Iterable[str], position: Mapping[str, int]) -> Floats:
    """Over the whole catalogue, so that nothing about it depends on which city is the user's."""
    counts = Counter(position[item] for item in checkins if item in position)
    vector = np.zeros(len(position))
    if settings.unit == "place":
        vector[list(counts)] = 1
    else:
        vector[list(counts)] = np.sqrt(np.array(list(counts.values())) / counts.total())
    return vector


def prior_of(model: Popularity, places: int) -> Floats:
    """Where the sum is no more than noise, all places are level and geography decides."""
    if len(model.total) != 4 * places:
        raise Invalid("the model does not fit the catalogue")
    total, sigma = np.frombuffer(model.total, "<f4").astype(np.float64), model.sigma
    if not (np.isfinite(total).all() and 0 <= sigma <= float(np.finfo("f4").max)):
        raise Invalid("the model holds a number that is not finite, or a negative noise")
    return np.maximum(total - CUT * sigma, 0) + FLOOR * sigma + _UNVISITED


def recommend(prior: Floats, cities: Cities, checkins: Iterable[str], top: int) -> list[str]:
    number, own = cities.resident(checkins)
    city = cities.cities[number]
    scores = prior[city.positions] * city.lift(own)
    return best_unseen(scores, np.array(list(own), np.intp), top, city)
