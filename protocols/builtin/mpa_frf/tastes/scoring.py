"""How an item's score is made up. The paper's own formula is lost; this is a reconstruction."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from veilmesh.protocols.builtin.mpa_frf.records import Mix
from veilmesh.protocols.builtin.mpa_frf.tastes.coding import Coding, Questions
from veilmesh.protocols.builtin.mpa_frf.tastes.forests import UNASKED, Branches
from veilmesh.protocols.builtin.mpa_frf.tastes.preferences import Preferences
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.ratings import Positions

_PRIOR_USERS = 300  # a group's rate of likes leans on everyone's, as if on this many more members


class Fans(IntEnum):
    FEW = 0  # one user at most
    EVERYONE = 1
    GROUP = 2  # whose members like the item more often than everyone does


@dataclass(frozen=True)
class Parts:
    """Some items' scores for one user, taken apart. They add up to the scores."""

    own: Floats  # items × attributes: from the user's liking
    group: Floats  # the same, from their group's
    popular: Floats  # for each item, from its popularity
    fans: Positions  # and the `Fans` to whom that is owed


@dataclass(frozen=True)
class Popularity:
    """Groups × items. Scores span at most 1, and the catalogue's average is 0."""

    scores: Floats
    fans: Positions

    @classmethod
    def of(cls, liked: Sequence[Positions], groups: Positions, items: int) -> "Popularity":
        likes = np.zeros((groups.max() + 1, items))
        for group, own in zip(groups, liked, strict=True):
            likes[group, own] += 1
        overall = likes.sum(axis=0) / len(liked)
        smoothed = likes + _PRIOR_USERS * overall
        scores = np.sqrt(smoothed / np.maximum(smoothed.max(axis=1, keepdims=True), 1))
        in_group = likes > np.maximum(np.bincount(groups)[:, None] * overall, 1)
        fans = np.select([in_group, likes.sum(axis=0) > 1], [Fans.GROUP, Fans.EVERYONE], Fans.FEW)
        return cls(scores - scores.mean(axis=1, keepdims=True), fans)

    def take(self, rows: Positions) -> "Popularity":
        return Popularity(self.scores[rows], self.fans[rows])


@dataclass(frozen=True)
class Mixture:
    """(1 − β) Σ (η W + (1 − η) w) (γ L + (1 − γ) l) + β P, summed over an item's attributes.

    w and l are the user's weight and liking. W, L and the popularity P are their group's.
    """

    coding: Coding
    own: Preferences
    group: Preferences  # a row for each user, as is `popularity`
    popularity: Popularity
    mix: Mix

    def scores(self) -> Floats:
        own, group = self._by_value(slice(None))
        tastes: Floats = (self.coding.has @ (own + group).T).T
        return tastes + self.mix.popularity * self.popularity.scores

    def parts(self, user: int, items: Positions) -> Parts:
        own, group = self._by_value(user)
        values = self.coding.values[items]
        popular = self.mix.popularity * self.popularity.scores[user, items]
        return Parts(own[values], group[values], popular, self.popularity.fans[user, items])

    def _by_value(self, users: int | slice) -> tuple[Floats, Floats]:
        eta, gamma = self.mix.eta, self.mix.gamma
        weights = eta * self.group.weights[users] + (1 - eta) * self.own.weights[users]
        weights = (1 - self.mix.popularity) * weights[..., self.coding.attribute_of]
        own, group = self.own.likings[users], self.group.likings[users]
        return weights * (1 - gamma) * own, weights * gamma * group


def best_items(
    scores: Floats, seen: Sequence[Positions], top: int, order: Floats
) -> list[Positions]:
    """Each row's best unseen items. Among equals, `order`, from 0 to 1, decides."""
    scores = np.ascontiguousarray(scores + 1e-12 * order)
    scores[np.repeat(np.arange(len(seen)), list(map(len, seen))), np.concatenate(seen)] = -np.inf
    top = min(top, scores.shape[1])
    leaders = np.argpartition(-scores, top - 1, axis=1)[:, :top]
    leading = np.take_along_axis(scores, leaders, axis=1)
    ranked = np.take_along_axis(leaders, np.lexsort((leaders, -leading)), axis=1)
    return [
        row[:count] for row, count in zip(ranked, np.isfinite(leading).sum(axis=1), strict=True)
    ]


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
