"""The shared model, as the collector holds it. It is NumPy, so that a collector needs no torch."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.builtin.mirec.settings import MirecSettings
from veilmesh.protocols.core.arrays import Floats, Indices
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.learning import arrays
from veilmesh.protocols.primitives.learning.arrays import Parameters, Singles

WINDOW = 10  # interests are routed from this many of the latest items
_RECENCY = 0.3  # at the start, what each later item takes off an item's routing logit
_POPULARITY = 0.3  # at the start, of the logarithm of an item's degree
_START = 0.3  # of the usual size of a layer's weights


class Layout:
    """Where each named array lies in the one vector of parameters."""

    def __init__(self, settings: MirecSettings, items: int) -> None:
        width, half = settings.factors, settings.factors // 2
        self.items, self.factors = items, width
        self.shapes: dict[str, tuple[int, ...]] = {
            "embeddings": (items, width),
            "biases": (items,),
            "positions": (settings.max_length, width),
            "priors": (settings.interests, WINDOW),
            "attention in": (3 * width, width),
            "attention out": (width, width),
            "feed in": (width, width),
            "feed out": (width, width),
            "mix": (width, width),
        }
        for direction in ("forward", "backward"):
            self.shapes[f"{direction} input"] = (4 * half, width)
            self.shapes[f"{direction} state"] = (4 * half, half)
            self.shapes[f"{direction} bias"] = (4 * half,)
        self._ends = np.cumsum([math.prod(shape) for shape in self.shapes.values()])
        self.size = int(self._ends[-1])

    def named(self, vector: Parameters) -> dict[str, Parameters]:
        """Views, through which the vector can be changed."""
        parts = zip(self.shapes.items(), np.split(vector, self._ends[:-1]), strict=True)
        return {name: part.reshape(shape) for (name, shape), part in parts}

    def embeddings(self, vector: Parameters) -> Parameters:
        return vector[: self.items * self.factors].reshape(self.items, self.factors)


@dataclass(frozen=True)
class Model:
    """What terminals are sent."""

    layout: Layout
    parameters: Singles
    degrees: Singles  # how many users have each item, and at least 1
    graph: Singles | None  # the global term, a row for each item

    @property
    def embeddings(self) -> Singles:
        return self.layout.embeddings(self.parameters)


@dataclass(frozen=True)
class Samples:
    """What all the users of a round have in common, besides the model."""

    negatives: Indices
    neighbours: NDArray[np.int32] | None


def unit_rows(rows: Parameters) -> Parameters:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    scaled: Parameters = rows / np.maximum(lengths, 1e-12)[:, None]
    return scaled


def start(layout: Layout, degrees: Singles, random: Random) -> Floats:
    """Close to a model that scores popular items, and those like the user's latest."""
    vector = arrays.normal(random, layout.size)
    named = layout.named(vector)
    for name, part in named.items():
        if name == "embeddings":
            part[:] = unit_rows(part)
        elif name == "priors":
            part[:] = part.clip(-2, 2) / 2 - _RECENCY * np.arange(WINDOW)
        else:
            part *= _START / math.sqrt(part.shape[-1])
    named["mix"] += np.eye(layout.factors)
    named["biases"][:] = _POPULARITY * np.log(degrees)
    return vector
