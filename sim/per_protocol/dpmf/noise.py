"""What `dp-mf`'s noise costs: the method without it, and the users that it takes."""

import msgspec
import numpy as np

from veilmesh.protocols.builtin.dpmf.collector import draw_negatives, pairs_of
from veilmesh.protocols.builtin.dpmf.settings import DpmfSettings
from veilmesh.protocols.builtin.dpmf.training import Training
from veilmesh.protocols.core.arrays import Floats, Integers
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Predictor
from veilmesh.protocols.primitives.learning.mf import Side
from veilmesh.protocols.primitives.learning.ridge import ITEM_PENALTY, SPREAD, Ridge
from veilmesh.protocols.primitives.privacy.bounded import STEPS, BoundedLaplace
from veilmesh.sim.tasks.crowd import Crowd, whole
from veilmesh.sim.tasks.rating_baselines import Ratings
from veilmesh.sim.tasks.rating_curves import predict_all

_SHARPEST = 1e6  # an epsilon at which the collector expects no noise


def without(settings: DpmfSettings, known: Ratings, test: Ratings, random: Random) -> Floats:
    catalogue, span = known.catalogue, known.catalogue.high - known.catalogue.low
    settings = msgspec.structs.replace(settings, epsilon=_SHARPEST)
    owned, ratings = zip(*known.by_user(), strict=True)
    rated, values, negatives = dict(enumerate(owned)), np.concatenate(ratings), {}
    if settings.negatives != "none":
        thompson = settings.negatives == "thompson"
        negatives = draw_negatives(rated, catalogue.courses, thompson, random.child("negatives"))
    training = Training(
        settings, catalogue, known.user_count, pairs_of(rated), pairs_of(negatives), random
    )
    if settings.perturb == "input":
        training.learn_ratings(_exactly((values - catalogue.low) / span))
    else:
        for _ in range(settings.epochs):
            shares = 0.5 + (values - training.predictions()) / (2 * settings.clip * span)
            training.learn_errors(np.arange(len(values)), _exactly(shares))
    model, targets = training.model, np.full(len(training.pairs), catalogue.low)
    targets[: len(values)] = values
    if settings.refit:
        model.users = Ridge(catalogue).fit_users(model, training.pairs, targets)
    users = Side(model.offset + model.users.biases, model.users.factors)
    usual = users.biases if model.biased else np.full(known.user_count, model.usual)
    return predict_all(Predictor(model.exported(), catalogue), users, usual, test)


def _exactly(shares: Floats) -> Integers:
    return np.asarray(np.rint(shares.clip(0, 1) * STEPS), np.int64)


def crowd(settings: DpmfSettings, catalogue: int) -> Crowd:
    """The raters at which noise alone makes ridge regression halve an item's bias."""
    return Crowd(ITEM_PENALTY * BoundedLaplace(settings.epsilon).variance / SPREAD**2, whole)
