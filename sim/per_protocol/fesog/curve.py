"""`fesog`'s predictions after each epoch, from its roles' snapshots."""

import numpy as np

from veilmesh.protocols.builtin.fesog.messages import PaperModel
from veilmesh.protocols.builtin.fesog.settings import FesogSettings
from veilmesh.protocols.core.codec import decode
from veilmesh.protocols.core.outputs import ItemModel
from veilmesh.protocols.core.ratings import Predictor
from veilmesh.protocols.primitives.learning.mf import Side
from veilmesh.sim.tasks.base import History
from veilmesh.sim.tasks.rating_baselines import Ratings
from veilmesh.sim.tasks.rating_curves import Predictions, collector_states, predict_all


def predictions(
    settings: FesogSettings, history: History, known: Ratings, test: Ratings
) -> Predictions:
    if settings.method == "paper":
        return _of_paper(settings, history, known, test)
    return _of_default(history, test)


def _of_default(history: History, test: Ratings) -> Predictions:
    """The shared model at an epoch's end, with each user's part as they last fitted it."""
    latest: dict[int, list[float]] = {}
    for epoch, state in collector_states(history):
        for each in history.snapshots:
            if each.epoch == epoch and each.party >= 0:
                latest[each.party] = decode(each.state, list[float])
        shared = Predictor(decode(state, ItemModel), test.catalogue)
        own = np.zeros((test.user_count, 2 + shared.factors.shape[1]))
        own[:, :2] = shared.usual
        for terminal, part in latest.items():
            if np.isfinite(part).all():
                own[terminal] = part
        predicted = predict_all(shared, Side(own[:, 0], own[:, 2:]), own[:, 1], test)
        yield epoch, "the model in training", predicted


def _of_paper(
    settings: FesogSettings, history: History, known: Ratings, test: Ratings
) -> Predictions:
    """Each user's part is worked out here, so that it adds nothing to their device's CPU."""
    from veilmesh.protocols.builtin.fesog.paper.model import Embeddings
    from veilmesh.protocols.builtin.fesog.paper.terminal import representation  # these import torch

    count, items = known.user_count, len(known.catalogue.items)
    owned = [rated for rated, _ in known.by_user()]
    for epoch, state in collector_states(history):
        model = Embeddings.unpack(decode(state, PaperModel), settings.factors, items, count)
        shared = Predictor(model.exported(known.catalogue), known.catalogue)
        users = Side(np.zeros(count), np.zeros((count, settings.factors)))
        for user in np.unique(test.users[test.users >= 0]).tolist():
            circle = np.array([user, *(history.friends[user] if history.friends else ())])
            users.factors[user] = representation(model, owned[user], circle)
        usual = np.full(count, shared.usual)
        yield epoch, "the model in training", predict_all(shared, users, usual, test)
