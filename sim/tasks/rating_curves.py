"""Learning curves of the rating protocols: the experimenter scores the roles' snapshots."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from veilmesh.protocols.core.outputs import ItemModel
from veilmesh.protocols.core.party import COLLECTOR
from veilmesh.protocols.core.ratings import Floats, Predictor
from veilmesh.protocols.dpmf.model import Model, Pairs, Side, StoredModel
from veilmesh.protocols.dpmf.ridge import Ridge
from veilmesh.protocols.dpmf.settings import DpmfSettings
from veilmesh.protocols.fesog.messages import PaperModel
from veilmesh.protocols.fesog.settings import FesogSettings
from veilmesh.protocols.wire.codec import decode
from veilmesh.sim.pictures import Curve, Series
from veilmesh.sim.tasks.base import History
from veilmesh.sim.tasks.rating_baselines import Ratings

# An epoch, a series' name, and its prediction for each test row.
Predictions = Iterator[tuple[int, str, Floats]]

_SOURCE = (
    "Roles saved their models to their own folders, and the experimenter scored them on the test "
    "data afterwards. Nothing more was sent, and no role saw a test row."
)


def rating_curve(settings: object, history: History, known: Ratings, test: Ratings) -> Curve | None:
    """Users are numbered as in the roster. None for a protocol that saves nothing."""
    if isinstance(settings, DpmfSettings):
        predicted = _dp_mf(settings, history, known, test)
    elif isinstance(settings, FesogSettings):
        paper = settings.method == "paper"
        predicted = _fesog_paper(settings, history, known, test) if paper else _fesog(history, test)
    else:
        return None
    points = defaultdict(list)
    for epoch, name, predictions in predicted:
        errors = predictions.clip(test.catalogue.low, test.catalogue.high) - test.values
        points[name].append((epoch, float(np.sqrt(np.mean(errors**2)))))
    series = [Series(name=name, points=values) for name, values in points.items()]
    return Curve(measure="rmse", series=series, source=_SOURCE, on_test_data=True)


def _collectors(history: History) -> Iterator[tuple[int, bytes]]:
    return ((each.epoch, each.state) for each in history.snapshots if each.party == COLLECTOR)


def _predict(shared: Predictor, users: Side, usual: Floats, test: Ratings) -> Floats:
    """`Predictor.predict` for all users at once. `usual` is theirs for an unlisted item."""
    stranger, at = test.users < 0, test.items
    dots = np.einsum("ij,ij->i", users.factors[test.users], shared.factors[at])
    own = np.where(stranger, shared.usual, users.biases[test.users] + dots)
    return np.where(
        at < 0, np.where(stranger, shared.usual, usual[test.users]), own + shared.biases[at]
    )


def _dp_mf(settings: DpmfSettings, history: History, known: Ratings, test: Ratings) -> Predictions:
    # A refit would need the negatives too, which the snapshots do not hold.
    refits = settings.refit and settings.negatives == "none"
    for epoch, state in _collectors(history):
        model = Model.load(decode(state, StoredModel))
        shared = Predictor(model.exported(), known.catalogue)
        sides = {"the collector's model": model.users}
        if refits:
            pairs = Pairs(known.users, known.items)
            refitted = Ridge(known.catalogue).fit_users(model, pairs, known.values)
            sides = {"refitted to each user's own ratings": refitted} | sides
        for name, side in sides.items():
            users = replace(side, biases=model.offset + side.biases)
            usual = users.biases if settings.bias else np.full(known.user_count, model.usual)
            yield epoch, name, _predict(shared, users, usual, test)


def _fesog(history: History, test: Ratings) -> Predictions:
    """The shared model at an epoch's end, with each user's part as they last fitted it."""
    latest: dict[int, list[float]] = {}
    for epoch, state in _collectors(history):
        for each in history.snapshots:
            if each.epoch == epoch and each.party >= 0:
                latest[each.party] = decode(each.state, list[float])
        shared = Predictor(decode(state, ItemModel), test.catalogue)
        own = np.zeros((test.user_count, 2 + shared.factors.shape[1]))
        own[:, :2] = shared.usual
        for terminal, part in latest.items():
            if np.isfinite(part).all():
                own[terminal] = part
        predictions = _predict(shared, Side(own[:, 0], own[:, 2:]), own[:, 1], test)
        yield epoch, "the model in training", predictions


def _fesog_paper(
    settings: FesogSettings, history: History, known: Ratings, test: Ratings
) -> Predictions:
    """Each user's part is worked out here, so that it adds nothing to their device's CPU."""
    from veilmesh.protocols.fesog.paper.gradient import representation  # these import torch
    from veilmesh.protocols.fesog.paper.model import Embeddings

    count, items = known.user_count, len(known.catalogue.items)
    order = np.lexsort((known.items, known.users))
    owned = np.split(known.items[order], np.cumsum(np.bincount(known.users, minlength=count))[:-1])
    for epoch, state in _collectors(history):
        model = Embeddings.unpack(decode(state, PaperModel), settings.factors, items, count)
        shared = Predictor(model.exported(known.catalogue), known.catalogue)
        users = Side(np.zeros(count), np.zeros((count, settings.factors)))
        for user in np.unique(test.users[test.users >= 0]).tolist():
            circle = np.array([user, *(history.friends[user] if history.friends else ())])
            users.factors[user] = representation(model, owned[user], circle)
        usual = np.full(count, shared.usual)
        yield epoch, "the model in training", _predict(shared, users, usual, test)
