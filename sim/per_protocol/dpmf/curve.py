"""`dp-mf`'s predictions after each epoch, from its collector's snapshots."""

from dataclasses import replace

import numpy as np

from veilmesh.protocols.builtin.dpmf.settings import DpmfSettings
from veilmesh.protocols.core.codec import decode
from veilmesh.protocols.core.ratings import Predictor
from veilmesh.protocols.primitives.learning.mf import Model, Pairs, StoredModel
from veilmesh.protocols.primitives.learning.ridge import Ridge
from veilmesh.sim.tasks.base import History
from veilmesh.sim.tasks.rating_baselines import Ratings
from veilmesh.sim.tasks.rating_curves import Predictions, collector_states, predict_all


def predictions(
    settings: DpmfSettings, history: History, known: Ratings, test: Ratings
) -> Predictions:
    # A refit would need the negatives too, which the snapshots do not hold.
    refits = settings.refit and settings.negatives == "none"
    for epoch, state in collector_states(history):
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
            yield epoch, name, predict_all(shared, users, usual, test)
