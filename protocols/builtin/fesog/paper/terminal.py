"""The terminal of the paper's method. It has no state: an upload follows from its question."""

from functools import partial

import numpy as np

from veilmesh.protocols.builtin.fesog import costs
from veilmesh.protocols.builtin.fesog.friends import friends_of
from veilmesh.protocols.builtin.fesog.messages import (
    PaperFinish,
    PaperModel,
    PaperTrain,
    SparseGradient,
)
from veilmesh.protocols.builtin.fesog.paper import gradient
from veilmesh.protocols.builtin.fesog.paper.model import Embeddings
from veilmesh.protocols.builtin.fesog.settings import FesogSettings
from veilmesh.protocols.core.outputs import Items, Profile
from veilmesh.protocols.core.party import Party, Request, on
from veilmesh.protocols.core.ratings import Predictor, own_ratings
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.learning import arrays
from veilmesh.protocols.primitives.learning.costs import scanning
from veilmesh.protocols.primitives.learning.latest import latest
from veilmesh.protocols.primitives.learning.schedule import Schedule
from veilmesh.protocols.primitives.secure_sum.leaks import NON_FINITE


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
        pseudo = gradient.pseudo_items(random, positions, len(model.items), settings.pseudo_items)
        update = gradient.exact_gradient(
            model, self._catalogue, positions, self._ratings, pseudo, self._circle
        )
        party.worked(costs.paper_training(len(update.items) + len(self._circle), settings.factors))
        party.count("examples", len(positions))
        parts = (update.to_network, update.to_items, update.to_users)
        if not all(np.isfinite(part).all() for part in parts):  # such as the root of a zero loss
            party.count(NON_FINITE, 1)
            return SparseGradient()
        noised = [
            gradient.perturbed(random, part, settings.bound, settings.laplace) for part in parts
        ]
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
            factors=gradient.representation(model, self._positions, self._circle),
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
