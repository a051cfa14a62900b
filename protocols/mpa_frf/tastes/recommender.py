"""Recommendations with their reasons, once everyone's group is known."""

from collections.abc import Iterable, Mapping

import numpy as np

from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Positions
from veilmesh.protocols.mpa_frf.records import Advice, Explained, Mix
from veilmesh.protocols.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.mpa_frf.tastes.history import History

_CHUNK = 256


class Recommender:
    """Making one, and each `recommend`, is heavy work. `groups` is None if the method has none."""

    def __init__(
        self, history: History, groups: Positions | None, settings: MpaFrfSettings, random: Random
    ) -> None:
        self._history, self._top = history, settings.top
        self._groups = np.zeros(len(history.users), np.intp) if groups is None else groups
        self._likes = np.zeros((self._groups.max() + 1, len(history.coding.items)))
        for group, liked in zip(self._groups, history.liked, strict=True):
            self._likes[group, liked] += 1

    def chunks(self) -> list[range]:
        users = range(len(self._history.users))
        return [users[first : first + _CHUNK] for first in users[::_CHUNK]]

    def recommend(self, chunk: range) -> dict[str, Explained]:
        history, lists = self._history, {}
        for user in chunk:
            ranked = np.argsort(-self._likes[self._groups[user]], kind="stable")
            best = ranked[~np.isin(ranked, history.seen(user))][: self._top]
            lists[history.users[user]] = Explained(
                items=[history.coding.items[at] for at in best],
                why=["Popular among people with tastes like yours"] * len(best),
            )
        return lists

    def advice(self, chunks: Iterable[Mapping[str, Explained]]) -> Advice:
        users = {user: own for chunk in chunks for user, own in chunk.items()}
        return Advice(users=users, profiles=[], mix=Mix(eta=1, gamma=1, popularity=1))
