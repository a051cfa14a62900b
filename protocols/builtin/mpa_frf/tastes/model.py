"""Everything that is learnt from one history: forests for its groups, and on demand its users."""

from collections.abc import Sequence

import numpy as np

from veilmesh.protocols.builtin.mpa_frf.records import Mix
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.builtin.mpa_frf.tastes.coding import Questions
from veilmesh.protocols.builtin.mpa_frf.tastes.forests import Samples, grow, samples_of
from veilmesh.protocols.builtin.mpa_frf.tastes.history import History
from veilmesh.protocols.builtin.mpa_frf.tastes.preferences import Preferences, read_preferences
from veilmesh.protocols.builtin.mpa_frf.tastes.scoring import Mixture, Popularity, Votes, best_items
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Positions

_CHUNK_USERS = 128
_CHUNK_CELLS = 1 << 21  # of scores, or of steps on branches


class Model:
    def __init__(
        self, history: History, groups: Positions, settings: MpaFrfSettings, random: Random
    ) -> None:
        self.history, self.groups = history, groups
        self._settings, self._random = settings, random
        coding, items = history.coding, len(history.coding.items)
        self._questions = Questions(coding, random.child("questions"))
        self._order = random.child("ties").uniform(items)
        self._popularity = Popularity.of(history.liked, groups, items)
        self.of_groups = self._preferences([self._pooled(g) for g in range(groups.max() + 1)])

    def chunks(self, users: int) -> list[range]:
        steps = self._settings.trees * self._settings.depth << self._settings.depth
        size = min(max(_CHUNK_CELLS // max(len(self._order), steps), 1), _CHUNK_USERS)
        return [range(first, min(first + size, users)) for first in range(0, users, size)]

    def mixture(self, users: Sequence[int], mix: Mix) -> Mixture:
        groups = self.groups[list(users)]
        own, theirs = self._preferences(self._own(users)), self.of_groups.take(groups)
        return Mixture(self.history.coding, own, theirs, self._popularity.take(groups), mix)

    def votes(self, users: Sequence[int]) -> Votes:
        branches = grow(self._own(users), self._questions, self._settings)
        return Votes(branches, len(users), self._settings.trees, self._questions)

    def best(self, users: Sequence[int], scorer: Mixture | Votes) -> list[Positions]:
        seen = [self.history.seen(user) for user in users]
        return best_items(scorer.scores(), seen, self._settings.top, self._order)

    def _preferences(self, sets: Sequence[Samples]) -> Preferences:
        branches = grow(sets, self._questions, self._settings)
        return read_preferences(
            branches, [own.liked for own in sets], self.history.coding, self._questions
        )

    def _own(self, users: Sequence[int]) -> list[Samples]:
        history = self.history
        return [
            samples_of(
                history.liked[user],
                history.disliked[user],
                len(history.coding.items),
                self._random.child("user", history.users[user]),
                own=True,
            )
            for user in users
        ]

    def _pooled(self, group: int) -> Samples:
        members = np.flatnonzero(self.groups == group).tolist()
        liked, disliked = (
            np.concatenate([np.empty(0, np.intp), *(rated[user] for user in members)])
            for rated in (self.history.liked, self.history.disliked)
        )
        random = self._random.child("group", group)
        return samples_of(liked, disliked, len(self.history.coding.items), random, own=False)
