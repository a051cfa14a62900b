"""Recommendations with their reasons, once everyone's group is known."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import product

import numpy as np

from veilmesh.protocols.builtin.mpa_frf.records import Advice, Explained, Mix
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.builtin.mpa_frf.tastes.history import History
from veilmesh.protocols.builtin.mpa_frf.tastes.model import Model
from veilmesh.protocols.builtin.mpa_frf.tastes.reasons import explain, profiles
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Positions


class Recommender:
    """Making one, and each `recommend`, is heavy work. `groups` is None if the method has none."""

    def __init__(
        self, history: History, groups: Positions | None, settings: MpaFrfSettings, random: Random
    ) -> None:
        self._settings = settings
        if groups is None or not settings.uses_groups:
            groups = np.zeros(len(history.users), np.intp)
            self._mix = Mix(eta=0.0, gamma=0.0, popularity=0.0)
        else:
            self._mix = Mix(eta=settings.eta, gamma=settings.gamma, popularity=settings.popularity)
        if settings.tune:
            self._mix = tuned(history, groups, self._mix, settings, random.child("tuning"))
        self._model = Model(history, groups, settings, random.child("model"))

    def chunks(self) -> list[range]:
        return self._model.chunks(len(self._model.history.users))

    def recommend(self, chunk: range) -> dict[str, Explained]:
        model, history = self._model, self._model.history
        plain = self._settings.method == "forest"
        by_taste = self._settings.method != "static"
        scorer = model.votes(chunk) if plain else model.mixture(chunk, self._mix)
        return {
            history.users[user]: Explained(
                items=[history.coding.items[at] for at in best],
                why=explain(
                    history.coding,
                    history.liked[user],
                    best,
                    scorer.parts(row, best),
                    by_taste=by_taste,
                ),
            )
            for row, (user, best) in enumerate(zip(chunk, model.best(chunk, scorer), strict=True))
        }

    def advice(self, chunks: Iterable[Mapping[str, Explained]]) -> Advice:
        model = self._model
        found = profiles(model.history.coding, model.of_groups, model.groups)
        return Advice(
            users={user: own for chunk in chunks for user, own in chunk.items()},
            profiles=found if self._settings.uses_groups else [],
            mix=self._mix,
        )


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
