"""A terminal's `Fit`, for many users at once and with no friends.

One at a time, the baseline without noise would take half as long as the run itself.
"""

from collections.abc import Sequence

import numpy as np
import torch

from veilmesh.protocols.builtin.fesog.maths.learning import USER_BIAS_PENALTY
from veilmesh.protocols.builtin.fesog.maths.model import Model
from veilmesh.protocols.builtin.fesog.maths.network import SLOPE, tensor
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.ratings import Positions

_NEVER = -1e30  # as an input to a softmax


class Fits:
    """Each array has a row for each user, whose ratings are padded to the longest."""

    def __init__(
        self, model: Model, owned: Sequence[tuple[Positions, Floats]], own: Floats, penalty: float
    ) -> None:
        layout = self._layout = model.layout
        counts = np.array([len(rated) for rated, _ in owned])
        rated = np.arange(counts.max()) < counts[:, None]
        positions, centred = np.zeros(rated.shape, np.intp), np.zeros(rated.shape)
        positions[rated], centred[rated] = map(np.concatenate, zip(*owned, strict=True))
        self._biases = layout.bias_of[positions]
        self._rows = np.where(rated, layout.row_of[positions], -1)
        items = np.vstack([model.embeddings, np.zeros(layout.factors)])[self._rows]
        self._items = tensor(items, learned=True)
        self._weights = tensor(np.tile(model.network, (len(own), 1)), learned=True)
        self._mixed, share = self._represent(tensor(own))

        pooled = self._mixed.detach().numpy() - share * own
        unexplained = rated * (centred - model.mean - model.biases[self._biases])
        unexplained = unexplained[..., None] - items @ pooled[..., None]
        design = np.concatenate([items, rated[..., None]], axis=2)
        across, penalties = design.swapaxes(1, 2), [penalty] * layout.factors + [USER_BIAS_PENALTY]
        solution = np.linalg.solve(across @ design + np.diag(penalties), across @ unexplained)
        self.embeddings, self.biases = solution[:, :-1, 0] / share, solution[:, -1, 0]
        self.representations = pooled + solution[:, :-1, 0]
        self._errors = (design @ solution - unexplained)[..., 0]

    def _represent(self, own: torch.Tensor) -> tuple[torch.Tensor, Floats]:
        users, factors = own.shape
        parts = self._weights.view(users, -1, factors).split_with_sizes(
            [factors] * 3 + [2, 2, 1, 1, 3], dim=1
        )
        _, item_map, hidden_map, _, item_attention, c_hidden, c_kind, kinds = parts
        to_own, to_item = (item_attention @ item_map).split_with_sizes([1, 1], dim=1)
        scores = to_own @ own[..., None] + to_item @ self._items.mT
        unlinked = torch.tensor(self._rows < 0)
        scores = torch.nn.functional.leaky_relu(scores, SLOPE).masked_fill(
            unlinked[:, None], _NEVER
        )
        hidden = torch.cat([own[:, None], scores.softmax(2) @ self._items @ hidden_map.mT], dim=1)
        absent = unlinked.all(1, keepdim=True) & torch.tensor([False, True])
        fits = (hidden * c_hidden + kinds[:, ::2] * c_kind).sum(2)
        shares = fits.masked_fill(absent, _NEVER).softmax(1)
        return (shares[..., None] * hidden).sum(1), shares.detach().numpy()[:, :1]

    def gradients(self) -> Floats:
        layout, errors = self._layout, self._errors
        to_mixed = tensor(errors[:, None] @ self._items.detach().numpy())[:, 0]
        scalar = (self._mixed * to_mixed).sum()
        to_network, to_items = torch.autograd.grad(scalar, (self._weights, self._items))
        users = np.arange(len(errors))[:, None]
        biases = np.zeros((len(errors), len(layout.biased) + 1))
        np.add.at(biases, (users, self._biases), errors)
        # Items with no embedding share a spare last row.
        embeddings = np.zeros((len(errors), len(layout.embedded) + 1, layout.factors))
        direct = errors[..., None] * self.representations[:, None]
        embeddings[users, self._rows] = direct + to_items.numpy()
        flat = embeddings[:, :-1].reshape(len(errors), -1)
        return np.column_stack([errors.sum(axis=1), to_network.numpy(), biases, flat])
