"""The shared model of the secure method, and the census that it starts from.

The census is the first sum. It says which items are worth learning, and the first global mean.
"""

import math

import numpy as np

from veilmesh.protocols.builtin.fesog.messages import PackedModel
from veilmesh.protocols.core.arrays import Floats, Indices
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.outputs import ItemModel, Items
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import item_model
from veilmesh.protocols.primitives.learning import arrays
from veilmesh.protocols.primitives.learning.arrays import Parameters

REACH = 2.0  # ratings are mapped to ±REACH, so that one set of defaults suits every scale
_START = 0.05


def network_size(factors: int) -> int:
    """Three square matrices, three attention vectors of two halves, and three relations."""
    return 3 * factors * factors + 9 * factors


class Scale:
    __slots__ = ("middle", "unit")

    def __init__(self, catalogue: Items) -> None:
        self.middle = (catalogue.low + catalogue.high) / 2
        self.unit = (catalogue.high - catalogue.low) / (2 * REACH)

    def centred(self, ratings: Floats) -> Floats:
        return (ratings - self.middle) / self.unit

    def rating(self, centred: float) -> float:
        return self.middle + self.unit * centred


class Layout:
    """Which items have a bias of their own, and which have an embedding.

    A few ratings are enough to learn a bias, so many more items have one. All the others share one
    last bias. An item with no embedding is no part of its users' graphs.
    """

    def __init__(self, factors: int, catalogue: int, biased: Indices, embedded: Indices) -> None:
        self.factors, self.biased, self.embedded = factors, biased, embedded
        self.bias_of = np.full(catalogue, len(biased))
        self.bias_of[biased] = np.arange(len(biased))
        self.row_of = np.full(catalogue, -1)
        self.row_of[embedded] = np.arange(len(embedded))
        self.network = slice(1, 1 + network_size(factors))
        self.biases = slice(self.network.stop, self.network.stop + len(biased) + 1)
        self.size = self.biases.stop + len(embedded) * factors


class Model:
    """One vector: the global mean, the network, items' biases, and items' embeddings."""

    __slots__ = ("biases", "embeddings", "layout", "network", "parameters")

    def __init__(self, layout: Layout, parameters: Parameters) -> None:
        self.layout, self.parameters = layout, parameters
        self.network, self.biases = parameters[layout.network], parameters[layout.biases]
        self.embeddings = parameters[layout.biases.stop :].reshape(-1, layout.factors)

    @classmethod
    def zeros(cls, layout: Layout) -> "Model":
        """To hold a gradient, a rate or a penalty for each parameter."""
        return cls(layout, np.zeros(layout.size))

    @classmethod
    def start(cls, layout: Layout, mean: float, random: Random) -> "Model":
        model = cls(layout, _START * arrays.normal(random, layout.size))
        model.parameters[0], model.biases[:] = mean, 0
        return model

    @classmethod
    def unpack(cls, packed: PackedModel, factors: int, catalogue: int) -> "Model":
        biased, embedded = (_marked(bits, catalogue) for bits in (packed.biased, packed.embedded))
        layout = Layout(factors, catalogue, biased, embedded)
        return cls(layout, arrays.unpack(packed.parameters, layout.size, "the model"))

    def pack(self) -> PackedModel:
        layout = self.layout
        return PackedModel(
            np.packbits(layout.bias_of < len(layout.biased)).tobytes(),
            np.packbits(layout.row_of >= 0).tobytes(),
            arrays.pack(self.parameters),
        )

    @property
    def mean(self) -> float:
        return float(self.parameters[0])

    def exported(self, catalogue: Items) -> ItemModel:
        layout, scale = self.layout, Scale(catalogue)
        factors = np.zeros((len(catalogue.items), layout.factors))
        factors[layout.embedded] = self.embeddings
        biases = self.biases[layout.bias_of].astype(np.float64)
        return item_model(scale.rating(self.mean), scale.unit * biases, scale.unit * factors)


def _marked(bits: bytes, catalogue: int) -> Indices:
    if len(bits) != -(-catalogue // 8):
        raise Invalid("the model must have a bit for each item of the catalogue")
    return np.flatnonzero(np.unpackbits(np.frombuffer(bits, np.uint8), count=catalogue))


CENSUS_SHARE = 0.2
_ITEMS_LENGTH = 0.95  # under noise; with the two last entries, a reply is shorter than 1
_MEAN_WEIGHT = 0.2


def census_bound(catalogue: int, *, noised: bool) -> float:
    return 1.0 if noised else math.sqrt(catalogue) / _ITEMS_LENGTH


def census_reply(catalogue: int, positions: Indices, centred: Floats, *, noised: bool) -> Floats:
    """A mark on each item, then the user's mean, and a weight to divide the means by.

    Without noise a mark is 1: one that shrank with the number of ratings would link a user's items.
    The weight then grows with the bound, or a few liars within it could set the mean.
    """
    vector = np.zeros(catalogue + 2)
    if len(positions):
        vector[positions] = _ITEMS_LENGTH / math.sqrt(len(positions)) if noised else 1
        weight = _MEAN_WEIGHT * (1 if noised else math.sqrt(catalogue))
        vector[-2:] = weight * centred.mean() / REACH, weight
    return vector


def read_census(total: Floats, sigma: float, fewest_raters: int) -> tuple[Indices, float]:
    """The items that can be learned, most popular first, and the mean.

    Noise alone rarely lifts any of n items past σ·√(2 ln n).
    """
    popularity, (means, weight) = total[:-2], total[-2:]
    floor = sigma * math.sqrt(2 * math.log(len(total))) if sigma else fewest_raters - 0.5
    best = np.argsort(-popularity, kind="stable")
    mean = REACH * means / max(weight, sigma, _MEAN_WEIGHT)
    return best[popularity[best] > floor], float(np.clip(mean, -REACH, REACH))
