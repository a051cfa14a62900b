"""The network of Zhao et al., equations 2 to 23, on a batch of sequences."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

Weights = Mapping[str, Tensor]

_HEADS = 2
_ROUTINGS = 2  # before the last, which passes the gradient
_POSITION_WEIGHT = 0.3
SHARPNESS = 8.0  # inner products lie within ±1, and attention shares them among the interests


def encode(weights: Weights, items: Tensor, graph: Tensor | None, kept: Tensor | None) -> Tensor:
    """z = W(local + global), where no position has seen a later one.

    `kept` is dropout's two masks, on the way in and on the way out.
    """
    (count, length), width = items.shape, weights["mix"].shape[0]
    hidden = functional.embedding(items, weights["embeddings"])
    hidden = hidden.add(weights["positions"][:length], alpha=_POSITION_WEIGHT)
    if kept is not None:
        hidden = hidden * kept[0]
    heads = functional.linear(functional.layer_norm(hidden, (width,)), weights["attention in"])
    query, key, value = heads.view(count, length, 3, _HEADS, -1).permute(2, 0, 3, 1, 4).unbind()
    attended = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
    attended = attended.transpose(1, 2).reshape(count, length, width)
    hidden = hidden.add(functional.linear(attended, weights["attention out"]), alpha=width**-0.5)
    inner = functional.linear(functional.layer_norm(hidden, (width,)), weights["feed in"]).relu()
    hidden = hidden.add(functional.linear(inner, weights["feed out"]), alpha=width**-0.5)
    if graph is not None:
        hidden = hidden + graph
    if kept is not None:
        hidden = hidden * kept[1]
    return functional.linear(hidden, weights["mix"])


def interests(weights: Weights, encoded: Tensor, windows: Tensor, padding: Tensor) -> Tensor:
    """The interests after each of some prefixes: prefixes × interests × factors.

    A row of `windows` numbers a prefix's positions in the batch, latest first. So the backward
    LSTM starts at that prefix's end, and never sees the item that is to be predicted.
    """
    width, span = encoded.shape[-1], windows.shape[1]
    both = torch.cat([encoded, _lstm(weights, "forward", encoded)], 2).flatten(0, 1)
    recent, forward = functional.embedding(windows, both).split_with_sizes([width, width // 2], 2)
    recent = recent + torch.cat([forward, _lstm(weights, "backward", recent)], 2)
    logits = weights["priors"][:, :span] + padding
    with torch.no_grad():
        agreed = torch.zeros_like(logits)
        for _ in range(_ROUTINGS):
            agreed.baddbmm_(_squash((logits + agreed).softmax(2).bmm(recent)), recent.mT)
    return _squash((logits + agreed).softmax(2).bmm(recent))


def scores(matches: Tensor, biases: Tensor) -> Tensor:
    """Each item's best interest, after attention to it. `matches` has interests along axis 1."""
    best = (matches.softmax(1) * matches).amax(1)
    return biases.add(best, alpha=SHARPNESS * matches.shape[1])


def contrast(views: Tensor) -> Tensor:
    """Summed over users, for three views of each: 3 × users × interests × factors."""
    count = views.shape[2]
    alike = views[[0, 0, 1]] @ views[[1, 2, 2]].mT
    others = alike + torch.full((count,), -math.inf, device=views.device).diag()
    return (others.logsumexp(3) - alike.diagonal(0, 2, 3)).sum() / (3 * count)


def _squash(vectors: Tensor) -> Tensor:
    lengths = torch.linalg.vector_norm(vectors, dim=2, keepdim=True)
    squashed: Tensor = vectors * (lengths / (1 + lengths * lengths))
    return squashed


def _lstm(weights: Weights, direction: str, inputs: Tensor) -> Tensor:
    bias = weights[f"{direction} bias"]
    rest = inputs.new_zeros(1, len(inputs), len(bias) // 4)
    flat = [weights[f"{direction} input"], weights[f"{direction} state"], bias, bias]
    outputs, _, _ = torch.lstm(
        inputs, (rest, rest), flat, has_biases=True, num_layers=1, dropout=0.0,
        train=torch.is_grad_enabled(), bidirectional=False, batch_first=True,
    )  # fmt: skip
    return outputs
