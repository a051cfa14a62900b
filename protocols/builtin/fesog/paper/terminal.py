"""The terminal of the paper's method (equations 9 to 13).

It has no state: an upload follows from its question.
"""

from functools import partial

import numpy as np
import torch

from veilmesh.protocols.builtin.fesog import costs
from veilmesh.protocols.builtin.fesog.friends import friends_of
from veilmesh.protocols.builtin.fesog.maths.network import represent, tensor
from veilmesh.protocols.builtin.fesog.messages import (
    PaperFinish,
    PaperModel,
    PaperTrain,
    SparseGradient,
)
from veilmesh.protocols.builtin.fesog.paper.model import Embeddings, Update
from veilmesh.protocols.builtin.fesog.settings import FesogSettings
from veilmesh.protocols.core.arrays import Floats, Indices
from veilmesh.protocols.core.outputs import Items, Profile
from veilmesh.protocols.core.party import Party, Request, on
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Predictor, own_ratings
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.learning import arrays
from veilmesh.protocols.primitives.learning.schedule import Schedule, latest, scanning
from veilmesh.protocols.primitives.secure_sum.settings import NON_FINITE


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


class PaperTerminal:
    def __init__(self, party: Party, settings: FesogSettings, catalogue: Items, rows: Rows) -> None:
        self._party, self._settings, self._catalogue = party, settings, catalogue
        self._schedule = Schedule(settings, len(party.run.users))
        self._positions, self._ratings = own_ratings(party, catalogue, rows)
        self._circle = np.array([party.me, *friends_of(party, party.me)])

    async def serve(self) -> None:
        await self._party.serve(
            on(PaperTrain, "collector", self._train), on(PaperFinish, "collector", self._finish)
        )

    def _train(self, request: Request[PaperTrain]) -> SparseGradient:
        party, settings, positions = self._party, self._settings, self._positions
        self._schedule.check(request.step)
        model = self._model(request.digest, request.message.model)
        if not len(positions):
            return SparseGradient()
        random = party.random("upload", request.step.round)
        pseudo = pseudo_items(random, positions, len(model.items), settings.pseudo_items)
        update = exact_gradient(
            model, self._catalogue, positions, self._ratings, pseudo, self._circle
        )
        party.worked(costs.paper_training(len(update.items) + len(self._circle), settings.factors))
        party.count("examples", len(positions))
        parts = (update.to_network, update.to_items, update.to_users)
        if not all(np.isfinite(part).all() for part in parts):  # such as the root of a zero loss
            party.count(NON_FINITE, 1)
            return SparseGradient()
        noised = [perturbed(random, part, settings.bound, settings.laplace) for part in parts]
        return SparseGradient(
            arrays.pack_indices(update.items), arrays.pack(np.concatenate(noised))
        )

    async def _finish(self, request: Request[PaperFinish]) -> Done:
        party, catalogue = self._party, self._catalogue
        model = self._model(request.digest, request.message.model)
        predictor = latest(
            party,
            "predictor",
            request.digest,
            lambda: Predictor(model.exported(catalogue), catalogue),
        )
        rank = partial(
            predictor.profile,
            bias=0.0,
            factors=representation(model, self._positions, self._circle),
            usual=predictor.usual,
            seen=self._positions,
            top=self._settings.top,
        )
        rows = len(self._positions) + len(self._circle)
        party.worked(costs.fitting(rows, self._settings.factors))
        profile = await party.offload(rank, scanning(model.items.size))
        party.once("profile", Profile, lambda: profile)
        return Done()

    def _model(self, digest: bytes, packed: PaperModel) -> Embeddings:
        shape = (self._settings.factors, len(self._catalogue.items), len(self._party.run.users))
        return latest(self._party, "model", digest, lambda: Embeddings.unpack(packed, *shape))
