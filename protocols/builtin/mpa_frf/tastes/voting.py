"""The plain forest that the paper starts from: an item scores the mean of its trees' leaves."""

import numpy as np

from veilmesh.protocols.builtin.mpa_frf.tastes.coding import Questions
from veilmesh.protocols.builtin.mpa_frf.tastes.forests import UNASKED, Branches
from veilmesh.protocols.builtin.mpa_frf.tastes.scoring import Fans, Parts
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.ratings import Positions


class Votes:
    """Scores are what the leaves' share of likes has above the roots'."""

    def __init__(self, branches: Branches, users: int, trees: int, questions: Questions) -> None:
        self._questions, self._trees = questions, trees
        ends = np.searchsorted(branches.forest, np.arange(users + 1))
        self._forests = [branches.take(slice(ends[at], ends[at + 1])) for at in range(users)]
        # The items that give each answer to each question, as bits. All pass an unasked one.
        passing = np.stack([~questions.answers.T, questions.answers.T], axis=1)
        self._passing = np.packbits(np.concatenate([passing, passing[:1] | True]), axis=-1)

    def scores(self) -> Floats:
        return np.array([self._scores(forest) for forest in self._forests]) / self._trees

    def parts(self, user: int, items: Positions) -> Parts:
        """Each step down a tree changes the share of likes; its attribute gets the credit."""
        forest, questions = self._forests[user], self._questions
        answers = questions.answers[items][:, forest.questions]
        reached = ((answers == forest.answers) | (forest.questions == UNASKED)).all(axis=2)
        credit = np.zeros((len(forest.forest), questions.attribute[-1] + 1))
        where = (np.arange(len(credit))[:, None], questions.attribute[forest.questions])
        np.add.at(credit, where, np.diff(forest.shares))
        own = reached @ credit / self._trees
        return Parts(own, np.zeros_like(own), np.zeros(len(items)), np.full(len(items), Fans.FEW))

    def _scores(self, forest: Branches) -> Floats:
        steps = self._passing[forest.questions, forest.answers.astype(np.intp)]
        items = len(self._questions.answers)
        reached = np.unpackbits(np.bitwise_and.reduce(steps, axis=1), axis=1, count=items)
        rises = forest.shares[:, -1] - forest.shares[:, 0]
        scores: Floats = np.einsum("b,bi->i", rises, reached)
        return scores
