"""What the collector believes about every user's cluster, as answers come in."""

import numpy as np

from veilmesh.protocols.builtin.clustering import evidence, screening
from veilmesh.protocols.builtin.clustering.core import Core
from veilmesh.protocols.builtin.clustering.queries import Arcs, Counts, Grouping
from veilmesh.protocols.core.arrays import Floats, Integers, Mask
from veilmesh.protocols.core.outputs import Clustering
from veilmesh.protocols.primitives.learning.labels import renumber, softmax, totals

PLACED_LIFT = 0.2  # of the way from a cluster's prior probability to certainty
COHESION_RANGE = (0.5, 0.85)  # the core is small and unusual, so its estimate is kept in bounds


class Placement:
    def __init__(self, core: Core, screen: bool) -> None:
        self._screen = screen
        self.clusters = core.beliefs.shape[1]
        self._degree = core.degree
        self.has_signal = core.has_signal
        self._cohesion = float(np.clip(core.cohesion, *COHESION_RANGE))
        self._prior = (core.beliefs.sum(axis=0) + 1) / (len(core.users) + self.clusters)
        self._evidence = np.zeros((len(core.degree), self.clusters))
        self._evidence[core.users] = np.log(core.beliefs / self._prior)
        self._beliefs = softmax(self._evidence + np.log(self._prior))

    def placed(self) -> Mask:
        """Users about whom enough is known for an arc to them to say something."""
        prior = self._prior[self._beliefs.argmax(axis=1)]
        placed: Mask = self._beliefs.max(axis=1) - prior > PLACED_LIFT * (1 - prior)
        return placed

    def grouping(self, users: Integers, columns: Mask) -> Grouping:
        """Asks `users` how many of their arcs into `columns` go to each cluster."""
        ids = np.flatnonzero(columns)
        return Grouping(np.sort(users), ids, self._beliefs[ids].argmax(axis=1), self.clusters)

    def learn_counts(self, rounds: list[tuple[Grouping, Counts]], epsilon: float) -> list[int]:
        """Returns those whose counts were not allowed to bear on anyone else."""
        wild: list[int] = []
        arriving = self._beliefs * (self._degree / self._degree.sum())[:, None]
        volume = arriving.sum(axis=0)
        for grouping, answers in rounds:
            reach = totals(grouping.group_of, arriving[grouping.columns], self.clusters)
            degree = self._degree[answers.users]
            credible = screening.credible_counts(answers.counts, degree, epsilon)
            credible |= not self._screen
            wild += answers.users[~credible].tolist()
            found = evidence.from_counts(
                answers.counts,
                degree,
                credible,
                reach,
                volume,
                self._cohesion,
                epsilon,
            )
            self._add(answers.users, found)
        return wild

    def learn_in_arcs(self, arcs: Arcs, about: Mask) -> None:
        """Place those of the report's columns that are in `about`, by who named them."""
        wanted = about[arcs.columns]
        if not wanted.any() or not len(arcs.users):
            return
        relevant = wanted[arcs.heads]
        found = evidence.from_in_arcs(
            arcs.tails[relevant],
            (np.cumsum(wanted) - 1)[arcs.heads[relevant]],
            int(wanted.sum()),
            self._degree[arcs.users],
            self._beliefs[arcs.users],
            self._cohesion,
            arcs.epsilon,
        )
        self._add(arcs.columns[wanted], found)

    def clustering(self) -> Clustering:
        """Without a signal the clusters are a guess, and no confidence is claimed."""
        confidence = self._beliefs.max(axis=1) * self.has_signal
        return Clustering(
            clusters=renumber(self._beliefs.argmax(axis=1)).tolist(),
            confidence=confidence.round(3).tolist(),
        )

    def _add(self, users: Integers, found: Floats) -> None:
        self._evidence[users] += found
        self._beliefs[users] = softmax(self._evidence[users] + np.log(self._prior))
