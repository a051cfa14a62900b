"""Many small forests grown at once, a level at a time.

A node is the set of its samples, held as bits, and so is each question's set of "yes" answers.
Counting a split is then an AND and a population count, for all nodes of all forests together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.builtin.mpa_frf.tastes.coding import Bits, Questions, packed
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Positions

WORD = 64  # samples are bits of a word, so any count costs as much as the next multiple of this

_MOST_RATED = 2048


@dataclass(frozen=True)
class Samples:
    liked: Positions
    others: Positions
    random: Random  # of the forest that is grown on them

    @property
    def words(self) -> int:
        return max(-(-(len(self.liked) + len(self.others)) // WORD), 1)


def samples_of(
    liked: Positions, disliked: Positions, items: int, random: Random, *, own: bool
) -> Samples:
    """At least one item is drawn for each like. A user's `own` draws avoid what they rated.

    A group's do not, since between them its members may have rated everything.
    """
    rated = np.concatenate([liked, disliked])
    pool = np.delete(np.arange(items), rated if own else [])
    if len(rated) > _MOST_RATED:
        kept = np.sort(random.permutation(len(rated))[:_MOST_RATED])
        liked, disliked = np.split(rated[kept], [np.searchsorted(kept, len(liked))])
    wanted = len(liked) + -(2 * len(liked) + len(disliked)) % WORD if len(pool) else 0
    drawn = pool[(random.uniform(wanted) * len(pool)).astype(np.intp)]
    return Samples(liked, np.concatenate([disliked, drawn]), random)


UNASKED = -1

_IN_BAG = 162  # of 256: the share of distinct samples in a bootstrap, 1 − 1/e
_OFFERED = 0.8  # of the attributes; with fewer, one that only goes with the true one gains weight
_LEAVES_OF_LIKES = 4  # a sparse user's leaves shrink until their likes could fill this many
_MOST_CELLS = 1 << 16  # words counted at once; few enough for the processor's cache


@dataclass(frozen=True)
class Branches:
    """A row for each path from a root to a leaf, and a column for each level."""

    forest: Positions
    questions: Positions  # `UNASKED` below the leaf
    answers: NDArray[np.bool_]
    shares: Floats  # of likes at each node from the root on; the leaf's is repeated to the end

    @property
    def liked(self) -> NDArray[np.bool_]:
        """The leaf's verdict, with likes and other samples weighing the same in all."""
        return self.shares[:, -1] > self.shares[:, 0]

    def take(self, rows: Positions | NDArray[np.bool_] | slice) -> "Branches":
        return Branches(
            self.forest[rows], self.questions[rows], self.answers[rows], self.shares[rows]
        )


def grow(sets: Sequence[Samples], questions: Questions, settings: MpaFrfSettings) -> Branches:
    """A forest for each set, in order. None depends on which others are grown with it."""
    parts = [
        part
        for batch in _batches(sets, questions, settings)
        for part in _grow(sets, batch, questions, settings)
    ]
    names = [field.name for field in fields(Branches)]
    branches = Branches(*(np.concatenate([getattr(p, name) for p in parts]) for name in names))
    return branches.take(np.argsort(branches.forest, kind="stable"))


def smallest_leaf(samples: Samples, settings: MpaFrfSettings) -> int:
    return max(1, min(settings.leaf, len(samples.liked) // _LEAVES_OF_LIKES))


def dice(samples: Samples, settings: MpaFrfSettings) -> tuple[NDArray[np.bool_], Bits]:
    """Each tree's bag of samples, and a salt for each node. Node n has children 2n and 2n + 1."""
    trees, count = settings.trees, len(samples.liked) + len(samples.others)
    bags = np.frombuffer(samples.random.child("bags").token(trees * count), np.uint8) < _IN_BAG
    salts = samples.random.child("salts").words(trees << settings.depth)
    return bags.reshape(trees, count), salts.reshape(trees, -1)


def precedence(salts: Bits, questions: Questions) -> Floats:
    """What is added to each question's gain, which is below 1, at each node.

    The attributes that a node is offered come first, and the rest only if none of those can split
    it. A far smaller term breaks ties, which would otherwise all favour the earlier column.
    """
    draws = (salts[:, None] * questions.scramblers >> np.uint64(48)) / 65536
    return (draws[:, questions.first_of_attribute] < _OFFERED) + 1e-9 * draws


def _batches(
    sets: Sequence[Samples], questions: Questions, settings: MpaFrfSettings
) -> Iterator[Positions]:
    words = np.array([samples.words for samples in sets])
    for width in np.unique(words):
        at_roots = settings.trees * len(questions) * width
        yield from _pieces(np.flatnonzero(words == width), _MOST_CELLS // at_roots)


def _pieces(rows: Positions, size: int) -> list[Positions]:
    step = max(size, 1)
    return np.split(rows, range(step, len(rows), step))


def _grow(
    sets: Sequence[Samples], batch: Positions, questions: Questions, settings: MpaFrfSettings
) -> Iterator[Branches]:
    """The branches that end at each level, for sets of one width."""
    trees, depth, width = settings.trees, settings.depth, sets[batch[0]].words * WORD
    items = np.zeros((len(batch), width), np.intp)
    bags = np.zeros((len(batch), trees, width), np.bool_)
    salts = np.empty((len(batch), trees, 1 << depth), np.uint64)
    for at, index in enumerate(batch):
        own = np.concatenate([sets[index].liked, sets[index].others])
        items[at, : len(own)] = own
        bags[at, :, : len(own)], salts[at] = dice(sets[index], settings)
    likes = packed(
        np.arange(width) < np.array([len(sets[index].liked) for index in batch])[:, None]
    )
    yeses = packed(questions.answers[items].transpose(0, 2, 1))
    least = np.array([smallest_leaf(sets[index], settings) for index in batch])

    nodes = packed(bags).reshape(len(batch) * trees, -1)
    forest, tree = np.divmod(np.arange(len(nodes)), trees)
    place = np.ones(len(nodes), np.intp)
    shape = (len(nodes), depth)
    paths = Branches(
        batch[forest],
        np.full(shape, UNASKED),
        np.zeros(shape, np.bool_),
        np.zeros((len(nodes), depth + 1)),
    )
    for level in range(depth + 1):
        liked_nodes = nodes & likes[forest]
        size, liked = _count(nodes), _count(liked_nodes)
        paths.shares[:, level:] = (liked / np.maximum(size, 1))[:, None]
        if level == depth:
            yield paths
            return
        mixed = np.flatnonzero((liked > 0) & (liked < size) & (size >= 2 * least[forest]))
        chosen = np.full(len(nodes), UNASKED)
        for some in _pieces(mixed, _MOST_CELLS // yeses[0].size):
            answers = yeses[forest[some]]
            gains = _gains(
                size[some, None],
                liked[some, None],
                _count(answers & nodes[some, None]),
                _count(answers & liked_nodes[some, None]),
                least[forest[some], None],
            )
            merits = gains + precedence(salts[forest[some], tree[some], place[some]], questions)
            useful = gains > 0
            chosen[some] = np.where(useful.any(axis=1), (merits * useful).argmax(axis=1), UNASKED)
        yield paths.take(chosen == UNASKED)

        parents = np.repeat(np.flatnonzero(chosen != UNASKED), 2)
        best, answer = chosen[parents], np.arange(len(parents)) % 2 == 1
        forest, tree, place = forest[parents], tree[parents], 2 * place[parents] + answer
        yes = yeses[forest, best]
        nodes = nodes[parents] & np.where(answer[:, None], yes, ~yes)
        paths = paths.take(parents)
        paths.questions[:, level], paths.answers[:, level] = best, answer


def _count(sets: Bits) -> Floats:
    counts: Floats = np.bitwise_count(sets).sum(axis=-1, dtype=np.float64)
    return counts


def _gains(size: Floats, liked: Floats, yes: Floats, liked_yes: Floats, least: Positions) -> Floats:
    """The fall in Gini impurity, or 0 where a side would be too small."""
    no = size - yes
    fall = 2 * (liked_yes * size - liked * yes) ** 2 / (size**2 * np.maximum(yes * no, 1))
    gains: Floats = fall * (np.minimum(yes, no) >= least)
    return gains
