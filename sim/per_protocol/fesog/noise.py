"""What `fesog`'s noise costs under an epsilon: the method without it, and the users it takes."""

from collections.abc import Iterator

import numpy as np

from veilmesh.protocols.builtin.fesog.collector import ONE_RATING, rates_and_penalties
from veilmesh.protocols.builtin.fesog.maths import model as maths
from veilmesh.protocols.builtin.fesog.maths.model import Layout, Model, Scale
from veilmesh.protocols.builtin.fesog.settings import FesogSettings
from veilmesh.protocols.core.arrays import Floats, Integers
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Predictor
from veilmesh.protocols.primitives.learning.adam import Adam
from veilmesh.protocols.primitives.learning.mf import Side
from veilmesh.protocols.primitives.learning.schedule import Schedule
from veilmesh.sim.tasks.crowd import Crowd
from veilmesh.sim.tasks.rating_baselines import Ratings
from veilmesh.sim.tasks.rating_curves import predict_all

_BLOCK = 64  # users who are fitted at once


def without(
    settings: FesogSettings, known: Ratings, test: Ratings, random: Random
) -> Floats | None:
    """With the clip and the rounds of the run, and like it with no friends."""
    if settings.epsilon is None:
        return None
    from veilmesh.protocols.primitives.learning.threads import use_one_thread  # these import torch
    from veilmesh.sim.per_protocol.fesog.together import Fits

    use_one_thread()
    scale, count = Scale(known.catalogue), known.user_count
    owned = [(rated, scale.centred(ratings)) for rated, ratings in known.by_user()]
    items = len(known.catalogue.items)
    census = sum((maths.census_reply(items, *own, noised=False) for own in owned), np.zeros(1))
    popular, mean = maths.read_census(census, 0.0, settings.min_raters)
    biased = popular[: settings.max_items]
    layout = Layout(
        settings.factors, items, np.sort(biased), np.sort(biased[: settings.max_embeddings])
    )
    model, schedule = Model.start(layout, mean, random.child("start")), Schedule(settings, count)
    rates, penalty = rates_and_penalties(layout, settings)
    adam, embeddings = Adam(rates, schedule.rounds), np.zeros((count, settings.factors))

    def fitted(users: Integers) -> Iterator[tuple[list[int], Fits]]:
        by_size = sorted(users.tolist(), key=lambda user: len(owned[user][0]))  # for less padding
        for first in range(0, len(by_size), _BLOCK):
            block = by_size[first : first + _BLOCK]
            rows = [owned[user] for user in block]
            yield block, Fits(model, rows, embeddings[block], settings.user_penalty)

    for epoch in range(settings.epochs):
        order = random.child("cohorts", epoch).permutation(count)
        for cohort in np.array_split(order, schedule.rounds_an_epoch):
            total = len(cohort) / count * penalty * model.parameters
            for block, fits in fitted(cohort):
                gradients, embeddings[block] = fits.gradients(), fits.embeddings
                lengths = np.linalg.norm(gradients, axis=1).clip(settings.bound)
                total += settings.bound / lengths @ gradients
            model.parameters[:] += adam.change(total, ONE_RATING)
            if not np.isfinite(model.parameters).all():
                raise RunFailed("its training diverged")

    users = Side(np.zeros(count), np.zeros((count, settings.factors)))
    for block, fits in fitted(np.arange(count)):
        users.biases[block] = scale.rating(model.mean) + scale.unit * fits.biases
        users.factors[block] = fits.representations
    shared = Predictor(model.exported(known.catalogue), known.catalogue)
    return predict_all(shared, users, users.biases + scale.unit * model.biases[-1], test)


def crowd(settings: FesogSettings, catalogue: int) -> Crowd | None:
    if settings.epsilon is None:
        return None
    return Crowd.of_sum(settings, catalogue, maths.CENSUS_SHARE)
