"""Next items, scored from a public model and the sequences that the experimenter holds."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from veilmesh.protocols.builtin.transitions.sums import Scorer, Transitions
from veilmesh.protocols.core.ratings import positions_of
from veilmesh.sim.tasks.sequences import NextItemTask

if TYPE_CHECKING:
    from veilmesh.sim.tasks import central


class TransitionsTask(NextItemTask):
    published = Transitions

    def _scorer(
        self, seen: "central.Interactions", published: Any, delivered: Mapping[str, Any]
    ) -> "central.Scorer":
        position = positions_of(self.catalogue)
        model = Scorer(published, len(position))

        def scores(user: str) -> np.ndarray:
            if user not in delivered:
                return np.full(len(position), -np.inf)
            return model.scores(np.array([position[i] for i in self._sequences[user]], np.intp))

        return lambda rows: np.array([scores(seen.users[row]) for row in rows])
