"""The attention network of Liu et al. (2022), equations 1 to 8, on one user's graph."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

SLOPE = 0.2


def tensor(values: NDArray[Any], *, learned: bool = False) -> Tensor:
    """Always a copy: torch aligns its own memory, and a BLAS result can depend on alignment."""
    return torch.tensor(values, dtype=torch.float64, requires_grad=learned)


def represent(weights: Tensor, own: Tensor, friends: Tensor, items: Tensor) -> tuple[Tensor, float]:
    """A user's representation e*, and the share that their own embedding has in it.

    `weights` is W1, W2, Wh, a, b, c, and then v for oneself, friends and items, flattened.
    A relation with no neighbours is left out of the mix.
    """
    factors = len(own)
    rows = weights.view(-1, factors).split_with_sizes([factors] * 3 + [2, 2, 1, 1, 3])
    friend_map, item_map, hidden_map, friend_attention, item_attention, c_hidden, c_kind, kinds = (
        rows
    )
    hidden, present = [own], [0]
    if len(friends):
        hidden.append(hidden_map.mv(_pool(friend_attention.mm(friend_map), own, friends)))
        present.append(1)
    if len(items):
        hidden.append(hidden_map.mv(_pool(item_attention.mm(item_map), own, items)))
        present.append(2)
    stacked = torch.stack(hidden)
    kinds = kinds if len(present) == 3 else kinds[present]
    shares = (stacked * c_hidden + kinds * c_kind).sum(1).softmax(0)
    return stacked.t().mv(shares), float(shares.detach()[0])


def _pool(attention: Tensor, own: Tensor, neighbours: Tensor) -> Tensor:
    """aᵀ[W·own ‖ W·neighbour] is linear, so the map has been folded into `attention`."""
    to_own, to_neighbour = attention.unbind()
    scores = torch.addmv(to_own.dot(own), neighbours, to_neighbour)
    return neighbours.t().mv(torch.nn.functional.leaky_relu(scores, SLOPE).softmax(0))
