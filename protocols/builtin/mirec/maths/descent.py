"""The collector's steps: Adam, with embeddings kept at unit length, and a running average."""

import numpy as np

from veilmesh.protocols.builtin.mirec.maths.model import Layout, unit_rows
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.primitives.learning.adam import Adam
from veilmesh.protocols.primitives.learning.arrays import Parameters

_NETWORK_PACE = 0.3  # of the rate: every user moves the network, and few move any one item
_FLOOR = 1e-3  # Adam's ε: above the rounding of a sum
_FORGETTING = 0.1  # of the average, each round


class Descent:
    def __init__(self, layout: Layout, parameters: Parameters, rate: float, rounds: int) -> None:
        self._layout = layout
        self.parameters: Floats = parameters.astype(np.float64)
        self.average = self.parameters.copy()
        rates = np.full(layout.size, _NETWORK_PACE * rate)
        for name in ("embeddings", "biases", "priors"):
            layout.named(rates)[name][:] = rate
        self._adam = Adam(rates, rounds)

    def take(self, gradient: Floats) -> None:
        embeddings, pulls = map(self._layout.embeddings, (self.parameters, gradient))
        pulls -= embeddings * np.einsum("ij,ij->i", pulls, embeddings)[:, None]
        self.parameters += self._adam.change(gradient, _FLOOR)
        embeddings[:] = unit_rows(embeddings)
        self.average += _FORGETTING * (self.parameters - self.average)

    def state(self) -> bytes:
        parts = [self.parameters, self.average, self._adam.state()]
        return np.concatenate(parts).astype("<f8").tobytes()

    def resume(self, state: bytes) -> None:
        size = self._layout.size
        self.parameters[:], self.average[:], adam = np.split(
            np.frombuffer(state, "<f8"), [size, 2 * size]
        )
        self._adam.resume(adam)
