"""The paper's grid search, on likes held out of A's own rows."""

from dataclasses import replace
from itertools import product

import numpy as np

from veilmesh.protocols.builtin.mpa_frf.records import Mix
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.builtin.mpa_frf.tastes.history import History
from veilmesh.protocols.builtin.mpa_frf.tastes.model import Model
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Positions

_SHARES = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
_POPULARITIES = (0.1, 0.2, 0.35, 0.5, 0.7)
_HELD_OUT = 0.25
_MOST_USERS = 1000


def tuned(
    history: History, groups: Positions, given: Mix, settings: MpaFrfSettings, random: Random
) -> Mix:
    """The mix whose lists find the most held-out likes, and among equals the `given` one.

    A popularity of 0 stays 0. Groups stay as they are, though they were found with every like.
    """
    shuffled = random.child("users").permutation(len(history.users)).tolist()
    users = [user for user in shuffled if len(history.liked[user]) > 1][:_MOST_USERS]
    kept, held = list(history.liked), {}
    for user in users:
        own = kept[user][random.child("likes", history.users[user]).permutation(len(kept[user]))]
        count = max(round(_HELD_OUT * len(own)), 1)
        held[user], kept[user] = set(own[:count].tolist()), np.sort(own[count:])
    model = Model(replace(history, liked=kept), groups, settings, random.child("model"))

    grid = product(_SHARES, _SHARES, _POPULARITIES if given.popularity else [0.0])
    hits = dict.fromkeys([given, *(Mix(eta=e, gamma=g, popularity=p) for e, g, p in grid)], 0)
    for chunk in model.chunks(len(users)):
        some = [users[at] for at in chunk]
        mixture = model.mixture(some, given)
        for mix in hits:
            lists = zip(some, model.best(some, replace(mixture, mix=mix)), strict=True)
            hits[mix] += sum(len(held[user].intersection(best.tolist())) for user, best in lists)
    return max(hits, key=hits.__getitem__)
