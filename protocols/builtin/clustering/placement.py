"""What the collector believes about every user's cluster, as answers come in."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from veilmesh.protocols.builtin.clustering import evidence, screening
from veilmesh.protocols.builtin.clustering.core import Core
from veilmesh.protocols.builtin.clustering.degrees import Degrees
from veilmesh.protocols.builtin.clustering.queries import Arcs, Counts, Grouping
from veilmesh.protocols.core.arrays import Floats, Integers, Mask
from veilmesh.protocols.primitives.learning.labels import softmax

COHESION_RANGE = (0.5, 0.85)  # the core is small and unusual, so its estimate is kept in bounds
FITTING_STEPS = 2
PRIOR_GROUP_ARCS, PRIOR_ARCS = 5, 10  # hold a group's rates, and one cluster's, to the model


@dataclass
class _Answers:
    """One query's answers, with what they have added to the beliefs, to be taken back."""

    users: Integers
    rows: evidence.NoisyRows
    credible: Mask
    group_of: NDArray[np.int16]  # for every user; -1 if it was not a column
    fit: Floats  # each cluster's rate into each group, over the model's
    evidence: NDArray[np.float32]
    degree: Floats  # added to the shape and to the rate of each user's gamma distribution


class Placement:
    """Answers are kept, and can be read again once their groups are better known."""

    def __init__(self, core: Core, degrees: Degrees, screen: bool) -> None:
        self._screen, self._claimed = screen, degrees.mean
        self.clusters, users = core.beliefs.shape[1], len(degrees.mean)
        self.has_signal = core.has_signal
        self._cohesion = float(np.clip(core.cohesion, *COHESION_RANGE))
        self._gamma = np.stack([degrees.shape, degrees.shape / degrees.mean])
        self._prior = (core.beliefs.sum(axis=0) + 1) / (len(core.users) + self.clusters)
        self._answers: list[_Answers] = []
        self._evidence = np.zeros((users, self.clusters))
        self.beliefs = np.tile(self._prior, (users, 1))
        self.likeliest = np.full(users, self._prior.argmax())
        self.sureness = np.zeros(users)  # from 0, at the prior, to 1
        self.heard = np.zeros(users, np.bool_)  # of whom any answer has told
        self._add(core.users, np.log(core.beliefs / self._prior))

    @property
    def degree(self) -> Floats:
        mean: Floats = self._gamma[0] / self._gamma[1]
        return mean

    def grouping(self, users: Integers, columns: Mask) -> Grouping:
        """Asks `users` how many of their arcs into `columns` go to each cluster."""
        ids = np.flatnonzero(columns)
        return Grouping(np.sort(users), ids, self.likeliest[ids], self.clusters)

    def learn_counts(self, rounds: list[tuple[Grouping, Counts]], epsilon: float) -> list[int]:
        """Returns those whose counts were not allowed to bear on anyone else."""
        wild: list[int] = []
        for grouping, answers in rounds:
            users = answers.users
            if not len(users):
                continue
            credible = screening.credible_counts(answers.counts, self._claimed[users], epsilon)
            credible |= not self._screen
            wild += users[~credible].tolist()
            group_of = np.full(len(self.heard), -1, np.int16)
            group_of[grouping.columns] = grouping.group_of
            kept = _Answers(
                users,
                evidence.NoisyRows.of(answers.counts, epsilon),
                credible,
                group_of,
                fit=np.ones((self.clusters, self.clusters)),
                evidence=np.zeros(answers.counts.shape, np.float32),
                degree=np.zeros((2, len(users))),
            )
            self._answers.append(kept)
            self._read(kept)
        self._prior = (self.heard @ self.beliefs + 1) / (self.heard.sum() + self.clusters)
        return wild

    def read_again(self) -> None:
        for answers in self._answers:
            self._read(answers)

    def learn_in_arcs(self, arcs: Arcs, about: Mask) -> None:
        """Place those of the report's columns that are in `about`, by who named them."""
        wanted = about[arcs.columns]
        if not wanted.any() or not len(arcs.users):
            return
        relevant, degree = wanted[arcs.heads], self.degree
        found = evidence.from_in_arcs(
            arcs.tails[relevant],
            (np.cumsum(wanted) - 1)[arcs.heads[relevant]],
            degree[arcs.columns[wanted]] + 2,  # even those who send nothing are named
            degree[arcs.users],
            self.beliefs[arcs.users],
            self._cohesion,
            arcs.false_chance,
        )
        self._add(arcs.columns[wanted], found)

    def _read(self, answers: _Answers) -> None:
        """Replace what the answers said before. EM fits degrees and rates as it goes."""
        users, rows, model = answers.users, answers.rows, self._rates(answers.group_of)
        for _ in range(FITTING_STEPS):
            rate, degree = model * answers.fit, self._gamma[0, users] / self._gamma[1, users]
            reading = evidence.CountReading(rows, degree, rate)
            found = reading.evidence.astype(np.float32)
            self._add(users, found.astype(np.float64) - answers.evidence)
            believed = self.beliefs[users] * answers.credible[:, None]
            arcs = reading.true_arcs(believed) / rows.shrink
            learned = np.stack([arcs, believed @ rate.sum(axis=1)])
            self._gamma[:, users] += learned - answers.degree

            seen = reading.true_links(believed)
            expected = ((degree * rows.shrink) @ believed)[:, None] * model
            usual = (seen.sum(axis=0) + PRIOR_GROUP_ARCS) / (
                expected.sum(axis=0) + PRIOR_GROUP_ARCS
            )
            answers.fit = (seen + PRIOR_ARCS) / (expected + PRIOR_ARCS / usual)
            answers.evidence, answers.degree = found, learned

    def _rates(self, group_of: NDArray[np.int16]) -> Floats:
        """The share of each cluster's arcs that end in each group, if a share `cohesion` of arcs
        stay in their cluster and the rest go anywhere."""
        degree, size = self.degree, len(group_of)
        members = sparse.csc_array(
            (degree / degree.sum(), group_of + 1, np.arange(size + 1)), (self.clusters + 1, size)
        )
        arriving = members @ self.beliefs
        reach, volume = arriving[1:], arriving.sum(axis=0) + 1e-12
        anywhere = (1 - self._cohesion) * reach.sum(axis=1) + 1e-7
        rates: Floats = anywhere + self._cohesion * (reach / volume).T
        return rates

    def _add(self, users: Integers, found: Floats) -> None:
        self._evidence[users] += found
        beliefs = self.beliefs[users] = softmax(self._evidence[users] + np.log(self._prior))
        likeliest = self.likeliest[users] = beliefs.argmax(axis=1)
        prior = self._prior[likeliest]
        self.sureness[users] = (beliefs.max(axis=1) - prior + 1e-12) / (1 - prior + 1e-12)
        self.heard[users] = True
