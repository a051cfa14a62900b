"""The collector's questions, what a user contributes to the sum, and how it becomes biases."""

import math

import numpy as np
from msgspec.structs import asdict

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.outputs import ItemModel, Items
from veilmesh.protocols.core.ratings import Positions, item_model
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.primitives.secure_sum.messages import SumQuestion


class RatingsQuery(SumQuestion, frozen=True):
    pass


class Biases(Message, frozen=True):
    model: ItemModel
    popularity: bytes = b""  # for each item, its noised weight over the largest, as a 16-bit float


class BiasModel(ItemModel, frozen=True, kw_only=True):
    """The collector's output: all that `Biases` told the terminals."""

    popularity: bytes

    @classmethod
    def of(cls, sent: Biases) -> "BiasModel":
        return cls(**asdict(sent.model), popularity=sent.popularity)


_DEVIATIONS = 0.8  # the lengths of a contribution's parts
WEIGHTS = 0.4
_MEAN = 0.15
BOUND = math.hypot(_DEVIATIONS, WEIGHTS, _MEAN, _MEAN)

_BIAS_SPREAD = 0.3  # what is assumed of item biases, in quarters of the scale
_RATING_NOISE = 0.3  # an item with this much weight keeps half of its mean deviation
_MEAN_SPREAD = 0.5  # what is assumed of the global mean, in halves of the scale
_USUAL_RATINGS = 3  # a user's bias is drawn to the global mean as if by this many ratings


def length(catalogue: Items) -> int:
    return 2 * len(catalogue.items) + 2


def _middle_and_quarter(catalogue: Items) -> tuple[float, float]:
    return (catalogue.low + catalogue.high) / 2, (catalogue.high - catalogue.low) / 4


def contribution(rated: Positions, ratings: Floats, catalogue: Items) -> Floats:
    """No longer than `BOUND`, and all zeros for a user with no ratings."""
    vector = np.zeros(length(catalogue))
    if len(rated):
        middle, quarter = _middle_and_quarter(catalogue)
        mean, weight = ratings.mean(), 1 / math.sqrt(len(rated))
        deviations = weight * (ratings - mean) / quarter
        vector[rated] = deviations / max(1.0, math.sqrt(deviations @ deviations) / _DEVIATIONS)
        vector[len(catalogue.items) + rated] = WEIGHTS * weight
        vector[-2:] = _MEAN * (mean - middle) / (2 * quarter), _MEAN
    return vector


def estimate(total: Floats, sigma: float, catalogue: Items) -> ItemModel:
    """Each ratio is shrunk by as much as noise of size `sigma` could have made of it."""
    middle, quarter = _middle_and_quarter(catalogue)
    deviations, weights = np.split(total[:-2], 2)
    weights = np.maximum(weights / WEIGHTS, 0)
    doubt = _RATING_NOISE * weights + (sigma / _BIAS_SPREAD) ** 2
    biases = deviations * weights / (weights**2 + doubt)
    means, users = total[-2], max(total[-1], 0)
    mean = means * users / (users**2 + (sigma / _MEAN_SPREAD) ** 2)
    return item_model(middle + 2 * quarter * np.clip(mean, -1, 1), quarter * biases)


def pack_popularity(total: Floats) -> bytes:
    """It comes from the noised sum, as the biases do, so it costs no further privacy."""
    weights = np.split(total[:-2], 2)[1]
    return bytes((weights / (np.abs(weights).max() or 1)).astype("<f2").tobytes())


def unpack_popularity(packed: bytes, catalogue: Items) -> Floats:
    if len(packed) != 2 * len(catalogue.items):
        raise Invalid("the popularity does not fit the catalogue")
    popularity = np.frombuffer(packed, "<f2").astype(np.float64)
    if not np.isfinite(popularity).all():
        raise Invalid("the popularity holds a number that is not finite")
    return popularity


def shrunk_mean(values: Floats, usual: float) -> float:
    return float(values.sum() + _USUAL_RATINGS * usual) / (len(values) + _USUAL_RATINGS)
