"""Gradients, interests and rankings of a batch of users. A terminal's batch is its one user."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from veilmesh.protocols.builtin.mirec.maths import graph, network
from veilmesh.protocols.builtin.mirec.maths.history import (
    History,
    User,
    replaced_positions,
    substitutes,
)
from veilmesh.protocols.builtin.mirec.maths.model import WINDOW, Model, Samples
from veilmesh.protocols.builtin.mirec.settings import MirecSettings
from veilmesh.protocols.core.arrays import Floats, Indices
from veilmesh.protocols.core.outputs import Interests, Items
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import best_unseen
from veilmesh.protocols.primitives.learning.arrays import Singles

Histories = Sequence[History]


class Learner:
    """One model, in torch. It keeps nothing of any user, so a host's terminals can share it."""

    def __init__(self, model: Model, settings: MirecSettings, device: str = "cpu") -> None:
        self._model, self._settings, self._device = model, settings, torch.device(device)
        self._weights = {
            name: self._tensor(part).requires_grad_()
            for name, part in model.layout.named(model.parameters).items()
        }

    def gradient(
        self, histories: Histories, randoms: Sequence[Random], samples: Samples
    ) -> Singles:
        with_examples = [at for at, history in enumerate(histories) if history.examples]
        if not with_examples:
            return np.zeros(self._model.layout.size, np.float32)
        loss = self.loss(
            [histories[at] for at in with_examples], [randoms[at] for at in with_examples], samples
        )
        parts = torch.autograd.grad(loss, list(self._weights.values()))
        return torch.cat([part.reshape(-1) for part in parts]).cpu().numpy()

    def loss(self, histories: Histories, randoms: Sequence[Random], samples: Samples) -> Tensor:
        """Summed over users. One causal pass serves every prefix, and both augmented views."""
        settings, users = self._settings, len(histories)
        lengths = np.array([history.examples for history in histories])
        items = _padded([history.items[:-1] for history in histories])
        owners, ends = np.nonzero(np.arange(items.shape[1]) < lengths[:, None])
        rows = owners
        if settings.contrasts:
            items = np.concatenate([items, *self._views(items, histories, randoms, samples)])
            rows = np.concatenate([rows, np.arange(users, 3 * users)])
            ends = np.concatenate([ends, lengths - 1, lengths - 1])
        kept = self._kept(items.shape, lengths, randoms)
        interests = self._interests(items, histories, rows, ends, kept)
        loss = self._cross_entropy(interests[: len(owners)], histories, owners, samples.negatives)
        if not settings.contrasts:
            return loss
        last = np.concatenate([lengths.cumsum() - 1, np.arange(len(owners), len(rows))])
        views = interests.index_select(0, self._tensor(last)).view(3, users, settings.interests, -1)
        return loss.add(network.contrast(views), alpha=settings.contrast_weight)

    def interests(self, histories: Histories) -> Singles:
        """After each whole history. An empty one has none, which leaves the items' biases."""
        found = np.zeros((len(histories), self._settings.interests, self._settings.factors), "f4")
        known = [at for at, history in enumerate(histories) if len(history.items)]
        if histories := [histories[at] for at in known]:
            items = _padded([history.items for history in histories])
            ends = np.array([history.examples for history in histories])
            with torch.no_grad():
                interests = self._interests(items, histories, np.arange(len(ends)), ends, None)
            found[known] = interests.nan_to_num(0, 0, 0).cpu().numpy()  # if the model overflows
        return found

    def scores(self, interests: Singles) -> Singles:
        """Of every item."""
        with torch.no_grad():
            matches = functional.linear(self._tensor(interests), self._weights["embeddings"])
            return network.scores(matches, self._weights["biases"]).cpu().numpy()

    def _cross_entropy(
        self, interests: Tensor, histories: Histories, owners: Indices, negatives: Indices
    ) -> Tensor:
        """Of each next item, against those of the round's negatives that its user lacks."""
        embeddings, biases = self._weights["embeddings"], self._weights["biases"]
        own = np.zeros((len(histories), len(biases)), bool)
        for user, history in enumerate(histories):
            own[user, history.seen] = True
        barred = self._tensor(_barred(own[:, negatives])[owners])
        targets = self._tensor(np.concatenate([history.items[1:] for history in histories]))
        others = self._tensor(negatives)
        right = network.scores(
            interests.bmm(embeddings.index_select(0, targets).unsqueeze(2)),
            biases.index_select(0, targets).unsqueeze(1),
        )
        wrong = network.scores(
            functional.linear(interests, embeddings.index_select(0, others)),
            biases.index_select(0, others) + barred,
        )
        first = barred.new_zeros(len(owners), dtype=torch.long)
        return functional.cross_entropy(torch.cat([right, wrong], 1), first, reduction="sum")

    def _interests(
        self,
        items: Indices,
        histories: Histories,
        rows: Indices,
        ends: Indices,
        kept: Tensor | None,
    ) -> Tensor:
        """After the prefix of each of `rows` that ends at the matching position of `ends`."""
        length = items.shape[1]
        positions = ends[:, None] - np.arange(min(WINDOW, length))
        windows = self._tensor(rows[:, None] * length + np.maximum(positions, 0))
        padding = self._tensor(_barred(positions < 0)[:, None])
        term = self._graph_term(items, histories)
        encoded = network.encode(self._weights, self._tensor(items), term, kept)
        return network.interests(self._weights, encoded, windows, padding)

    def _graph_term(self, items: Indices, histories: Histories) -> Tensor | None:
        """Less the user's own part in it, which would give away the items to be predicted.

        That part is worked out from the current embeddings, so a little of it remains.
        """
        model = self._model
        if model.graph is None:
            return None
        views = items.reshape(-1, len(histories), items.shape[1])
        with np.errstate(all="ignore"):
            own = [graph.user_vector(model.embeddings, model.degrees, h.items) for h in histories]
            shares = (views == views[0]) * model.degrees[views] ** -0.5
            term = model.graph[views] - shares[..., None] * np.array(own)[:, None]
        return self._tensor(term.reshape(*items.shape, -1))

    def _views(
        self, items: Indices, histories: Histories, randoms: Sequence[Random], samples: Samples
    ) -> Indices:
        places = [
            (user, position)
            for user, (history, random) in enumerate(zip(histories, randoms, strict=True))
            for position in replaced_positions(history.gaps, random).tolist()
        ]
        replaced = np.array([items[place] for place in places])
        embeddings = self._weights["embeddings"].detach()
        alike = functional.linear(embeddings[self._tensor(replaced)], embeddings).cpu().numpy()
        views = np.stack([items, items])
        for (user, position), item, row in zip(places, replaced.tolist(), alike, strict=True):
            views[:, user, position] = substitutes(item, histories[user], row, samples.neighbours)
        return views

    def _kept(self, shape: tuple[int, ...], lengths: Indices, randoms: Sequence[Random]) -> Tensor:
        """Dropout's masks. Each user draws their own, so their batch is immaterial."""
        users, width = len(lengths), self._settings.factors
        views, dropped = shape[0] // users, round(256 * self._settings.unit_dropout)
        draws = np.zeros((2, views, users, shape[1], width), np.uint8)
        for user, (length, random) in enumerate(zip(lengths.tolist(), randoms, strict=True)):
            own = np.frombuffer(random.token(2 * views * length * width), np.uint8)
            draws[:, :, user, :length] = own.reshape(2, views, length, width)
        kept = (draws >= dropped) * np.float32(256 / (256 - dropped))
        return self._tensor(kept.reshape(2, *shape, width))

    def _tensor(self, values: NDArray[Any]) -> Tensor:
        """Always a copy: torch aligns its own memory, and a BLAS result can depend on alignment."""
        return torch.tensor(values, device=self._device)


def _barred(marks: NDArray[np.bool_]) -> Singles:
    """To add to logits, so that a softmax leaves out those marked."""
    return np.where(marks, np.float32(-np.inf), np.float32(0))


def _padded(sequences: Sequence[Indices]) -> Indices:
    padded = np.zeros((len(sequences), max(map(len, sequences))), np.intp)
    for row, sequence in zip(padded, sequences, strict=True):
        row[: len(sequence)] = sequence
    return padded


def validate(learner: Learner, users: Sequence[User]) -> Floats:
    """How many have a validation item, and the sums of their HR@5 and NDCG@10."""
    held = [(user.training, user.validation) for user in users if user.validation is not None]
    scores = learner.scores(learner.interests([history for history, _ in held]))
    totals = np.zeros(3)
    for own, (history, item) in zip(scores, held, strict=True):
        own[history.seen] = -np.inf
        ahead = np.count_nonzero(own[:item] >= own[item]) + np.count_nonzero(own[item:] > own[item])
        totals += np.array([1, ahead < 5, (ahead < 10) / np.log2(ahead + 2)])
    return totals


def recommend(
    learner: Learner, users: Sequence[User], catalogue: Items, top: int
) -> list[Interests]:
    interests = learner.interests([user.whole for user in users])
    return [
        Interests(
            items=best_unseen(scores.astype(np.float64), user.whole.seen, top, catalogue),
            interests=own.tolist(),
        )
        for user, own, scores in zip(users, interests, learner.scores(interests), strict=True)
    ]
