"""One terminal's upload in the paper's method (equations 9 to 13)."""

import numpy as np
import torch

from veilmesh.protocols.builtin.fesog.maths.network import represent, tensor
from veilmesh.protocols.builtin.fesog.paper.model import Embeddings, Update
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.learning.arrays import Indices


def representation(model: Embeddings, positions: Indices, circle: Indices) -> Floats:
    """`circle` is the user and then their friends."""
    users, items = tensor(model.users[circle]), tensor(model.items[positions])
    mixed: Floats = represent(tensor(model.network), users[0], users[1:], items)[0].numpy()
    return mixed


def pseudo_items(random: Random, positions: Indices, catalogue: int, count: int) -> Indices:
    """Distinct unrated items, uniformly, in a time that does not grow with the catalogue."""
    unrated = catalogue - len(positions)
    ranks: set[int] = set()
    for last in range(max(unrated - count, 0), unrated):  # Floyd's algorithm
        rank = random.below(last + 1)
        ranks.add(last if rank in ranks else rank)
    chosen = np.array(sorted(ranks), np.intp)
    return chosen + (positions - np.arange(len(positions))).searchsorted(chosen, "right")


def exact_gradient(
    model: Embeddings,
    catalogue: Items,
    positions: Indices,
    ratings: Floats,
    pseudo: Indices,
    circle: Indices,
) -> Update:
    """Of the RMSE. A pseudo-item's label is its own prediction, rounded."""
    named, real = np.concatenate([positions, pseudo]), len(positions)
    network = tensor(model.network, learned=True)
    items = tensor(model.items[named], learned=True)
    users = tensor(model.users[circle], learned=True)
    predictions = items.mv(represent(network, users[0], users[1:], items[:real])[0])
    labels = predictions.detach().numpy().clip(catalogue.low, catalogue.high).round()
    labels[:real] = ratings
    loss = torch.nn.functional.mse_loss(predictions, tensor(labels)).sqrt()
    to_network, to_items, to_users = (
        part.numpy() for part in torch.autograd.grad(loss, (network, items, users))
    )
    order = named.argsort()  # or the pseudo-items would be the last ones
    return Update(named[order], circle, to_network, to_items[order], to_users)


def perturbed(random: Random, gradient: Floats, clip: float, share: float) -> Floats:
    """Floating-point noise, as published. It is no mechanism, and nothing is claimed for it."""
    clipped = gradient.ravel().clip(-clip, clip)
    exponentials = -np.log1p(-random.uniform(2 * len(clipped))).reshape(2, -1)
    noised: Floats = clipped + share * np.abs(clipped).mean() * (exponentials[0] - exponentials[1])
    return noised
