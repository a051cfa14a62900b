"""One terminal's step in the secure method."""

from dataclasses import dataclass

import numpy as np
import torch

from veilmesh.protocols.builtin.fesog.maths.model import Model
from veilmesh.protocols.builtin.fesog.maths.network import represent, tensor
from veilmesh.protocols.core.arrays import Floats, Indices
from veilmesh.protocols.primitives.learning.arrays import Singles

USER_BIAS_PENALTY = 5.0


@dataclass(frozen=True, slots=True)
class Graph:
    """All that a user's terminal knows."""

    positions: Indices
    centred: Floats
    own: Singles
    friends: Singles


class Fit:
    """The user's embedding and bias under a model, and the gradient that is left.

    A terminal gets only a few rounds, so it solves for its own parameters rather than descend:
    with the attention held as it is, they are a ridge regression. The penalty is on the embedding
    times its share, or the network would learn to escape it. A step that overflows gives NaN.
    """

    def __init__(self, model: Model, graph: Graph, penalty: float, *, learn: bool) -> None:
        layout = self._layout = model.layout
        self._biases, rows = layout.bias_of[graph.positions], layout.row_of[graph.positions]
        self._linked = (rows >= 0).nonzero()[0]
        self._rows = rows[self._linked]
        self._weights = tensor(model.network, learned=learn)
        self._items = tensor(model.embeddings[self._rows], learned=learn)
        own, items = tensor(graph.own), self._items.detach().numpy()
        self._mixed, share = represent(self._weights, own, tensor(graph.friends), self._items)
        with np.errstate(all="ignore"):
            pooled = self._mixed.detach().numpy() - share * own.numpy()
            unexplained = graph.centred - model.mean - model.biases[self._biases]
            unexplained[self._linked] -= items @ pooled
            design = np.zeros((len(rows), layout.factors + 1))
            design[self._linked, :-1], design[:, -1] = items, 1
            solution = _ridge(design, unexplained, penalty)
            self.embedding, self.bias = solution[:-1] / share, float(solution[-1])
            self.representation = pooled + solution[:-1]
            self._errors = design @ solution - unexplained

    def gradient(self) -> Floats:
        """Of half the summed squared error, in the model's layout."""
        gradient, errors = Model.zeros(self._layout), self._errors
        with np.errstate(all="ignore"):
            gradient.parameters[0] = errors.sum()
            np.add.at(gradient.biases, self._biases, errors)
            if len(self._rows):
                # The last layer is a product, so torch is needed only behind the representation.
                linked = errors[self._linked]
                to_mixed = tensor(linked @ self._items.detach().numpy())
                # As a scalar: given `grad_outputs`, torch imports SymPy on every host.
                scalar = self._mixed.dot(to_mixed)
                to_network, to_items = torch.autograd.grad(scalar, (self._weights, self._items))
                gradient.network[:] = to_network.numpy()
                direct = linked[:, None] * self.representation
                gradient.embeddings[self._rows] = direct + to_items.numpy()
        return gradient.parameters


def _ridge(design: Floats, targets: Floats, penalty: float) -> Floats:
    """The last column is the bias."""
    normal = design.T @ design
    normal.flat[: -1 : len(normal) + 1] += penalty
    normal[-1, -1] += USER_BIAS_PENALTY
    try:
        return np.linalg.solve(normal, targets @ design).astype(np.float64, copy=False)
    except np.linalg.LinAlgError:  # entries so large that the penalty was lost in rounding
        return np.full(len(normal), np.nan)
