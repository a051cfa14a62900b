"""The paper's preference analysis: what forests' branches say of attributes and their values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from veilmesh.protocols.builtin.mpa_frf.records import MOST_VALUES
from veilmesh.protocols.builtin.mpa_frf.tastes.coding import Bits, Coding, Questions
from veilmesh.protocols.builtin.mpa_frf.tastes.forests import UNASKED, Branches
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.ratings import Positions

_SET_BITS = MOST_VALUES + 1


@dataclass(frozen=True)
class Preferences:
    """A row for each user, or each group."""

    weights: Floats  # of attributes; a row sums to 1, or to 0 if its trees never split
    likings: Floats  # of values, from −1 to 1; 0 is the catalogue's average, and a blank

    def take(self, rows: Positions) -> "Preferences":
        return Preferences(self.weights[rows], self.likings[rows])


def read_preferences(
    branches: Branches, likes: Sequence[Positions], coding: Coding, questions: Questions
) -> Preferences:
    weights, liked, cast = tally(branches, len(likes), coding, questions)
    weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1)

    # The paper divides a value's liked votes by its share of all its attribute's votes. That is
    # liked ÷ cast times a constant, which is dropped so that attributes can be added up. One vote
    # at the attribute's usual rate settles a value that no branch names.
    usual = coding.totals(liked) / np.maximum(coding.totals(cast), 1)
    likings = (liked + usual) / (cast + 1) @ coding.nearness.T
    known = coding.shares.copy()
    known[coding.blanks] = 0
    likings -= coding.totals(likings * known) / np.maximum(coding.totals(known), 1e-9)
    likings[:, coding.blanks] = 0

    # A branch can end in "liked" for its other conditions. A value counts in an item's favour only
    # if it is commoner among the likes than in the catalogue, so a reason that names it is true.
    lean = coding.counts(likes) - np.outer([len(own) for own in likes], coding.shares)
    leaning = lean @ coding.nearness.T > 1e-9
    return Preferences(weights, np.where(leaning, likings, np.minimum(likings, 0)))


def tally(
    branches: Branches, forests: int, coding: Coding, questions: Questions
) -> tuple[Floats, Floats, Floats]:
    """For each forest: attributes' scores, and values' votes on liked branches and on all.

    On a branch of length x, the paper scores an attribute at level l as depth − l, and an absent
    one as depth − x − 1. Scores here are what it has above an absent one: x + 1 − l.
    A branch's vote on an attribute is shared among the values that pass all of its questions.
    """
    asked = branches.questions != UNASKED
    attributes = np.where(asked, questions.attribute[branches.questions], UNASKED)
    remaining = questions.remaining[branches.questions, branches.answers.astype(np.intp)]
    first = asked.copy()
    for later in range(1, asked.shape[1]):
        again = attributes[:, :later] == attributes[:, later, None]
        remaining[:, :later] &= np.where(again, remaining[:, later, None], ~np.uint64(0))
        first[:, later] &= ~again.any(axis=1)

    rows, levels = np.nonzero(first)
    forest, attribute = branches.forest[rows], attributes[first]
    shape = (forests, len(coding.attributes))
    scores = sparse.coo_array((asked.sum(axis=1)[rows] - levels, (forest, attribute)), shape)
    kinds, kind = np.unique(
        attribute.astype(np.uint64) << np.uint64(_SET_BITS) | remaining[first], return_inverse=True
    )
    ballots = _ballots(kinds, coding)

    def votes(counted: NDArray[np.bool_]) -> Floats:
        entries = (np.ones(counted.sum()), (forest[counted], kind[counted]))
        total: Floats = (sparse.csr_array(entries, (forests, len(kinds))) @ ballots).toarray()
        return total

    everywhere = np.ones(len(rows), np.bool_)
    return scores.toarray().astype(np.float64), votes(branches.liked[rows]), votes(everywhere)


def _ballots(kinds: Bits, coding: Coding) -> sparse.csr_array:
    """For each attribute and set of its values, one vote shared among them."""
    members = kinds[:, None] >> np.arange(_SET_BITS, dtype=np.uint64) & np.uint64(1)
    kind, code = np.nonzero(members)
    value = coding.starts[kinds >> np.uint64(_SET_BITS)][kind] + code
    shape = (len(kinds), len(coding.shares))
    return sparse.csr_array((1 / members.sum(axis=1)[kind], (kind, value)), shape)
