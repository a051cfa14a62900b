from collections import Counter

import numpy as np
import pytest

from tests.protocols.builtin.mpa_frf.tastes import slow
from veilmesh.protocols.builtin.mpa_frf.records import Attribute, Catalogue
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.builtin.mpa_frf.tastes.coding import Coding, Questions
from veilmesh.protocols.builtin.mpa_frf.tastes.forests import UNASKED, grow, samples_of
from veilmesh.protocols.builtin.mpa_frf.tastes.preferences import read_preferences, tally
from veilmesh.protocols.builtin.mpa_frf.tastes.scoring import Votes
from veilmesh.protocols.core.randomness import Random

ITEMS = 200
SETTINGS = MpaFrfSettings(trees=4)
RANDOM = Random.from_seed(0)


def attribute(kind, count, seed):
    codes = np.random.default_rng(seed).integers(count + 1, size=ITEMS)  # blanks too
    values = [str(value) for value in range(count)]
    return Attribute(name=f"a{seed}", kind=kind, values=values, codes=bytes(codes.tolist()))


KINDS = [("flag", 2), ("number", 8), ("category", 4), ("flag", 2), ("number", 3)]
CODING = Coding(
    Catalogue(
        items=[str(item) for item in range(ITEMS)],
        attributes=[attribute(*kind, seed) for seed, kind in enumerate(KINDS)],
    )
)
QUESTIONS = Questions(CODING, RANDOM.child("questions"))


def samples(likes, dislikes):
    random = RANDOM.child(likes, dislikes)
    liked, disliked, _ = np.split(random.permutation(ITEMS), [likes, likes + dislikes])
    return samples_of(liked, disliked, ITEMS, random, own=True)


@pytest.fixture(scope="module")
def forests():
    sets = [samples(*size) for size in [(70, 30), (3, 0), (0, 4), (1, 1), (20, 9), (ITEMS, 0)]]
    expected = [list(slow.branches(own, QUESTIONS, SETTINGS)) for own in sets]
    return grow(sets, QUESTIONS, SETTINGS), expected


def test_forests_grown_together_equal_those_grown_by_recursion(forests):
    grown, expected = forests
    found = [Counter() for _ in expected]
    for row, forest in enumerate(grown.forest):
        length = (grown.questions[row] != UNASKED).sum()
        steps = zip(grown.questions[row, :length], grown.answers[row, :length], strict=True)
        found[forest][tuple(steps), tuple(grown.shares[row, : length + 1])] += 1
    assert found == [Counter(leaves) for leaves in expected]
    assert max(len(steps) for steps, _ in expected[0]) == SETTINGS.depth


def test_the_tally_is_the_papers(forests):
    grown, expected = forests
    scores, liked, cast = tally(grown, len(expected), CODING, QUESTIONS)
    values = range(len(CODING.shares))
    for at, leaves in enumerate(expected):
        paper, paper_liked, paper_cast = slow.paper_sums(leaves, CODING, QUESTIONS, SETTINGS.depth)
        assert list(scores[at]) == [paper[k] - paper[None] for k in range(len(KINDS))]
        assert liked[at] == pytest.approx([paper_liked[value] for value in values])
        assert cast[at] == pytest.approx([paper_cast[value] for value in values])


def test_the_plain_forest_scores_the_mean_leaf_and_its_parts_add_up(forests):
    grown, expected = forests
    votes = Votes(grown, len(expected), SETTINGS.trees, QUESTIONS)
    for user, (leaves, scores) in enumerate(zip(expected, votes.scores(), strict=True)):
        rises = [
            sum(
                shares[-1] - shares[0]
                for steps, shares in leaves
                if all(answers[question] == answer for question, answer in steps)
            )
            for answers in QUESTIONS.answers
        ]
        assert scores * SETTINGS.trees == pytest.approx(rises)
        assert votes.parts(user, np.arange(ITEMS)).own.sum(axis=1) == pytest.approx(scores)


def test_near_bins_count_in_part_and_other_categories_do_not():
    def likings(at, code):
        liked = np.flatnonzero(CODING.codes[:, at] == code)
        sets = [samples_of(liked, liked[:0], ITEMS, RANDOM, own=True)]
        read = read_preferences(grow(sets, QUESTIONS, MpaFrfSettings()), [liked], CODING, QUESTIONS)
        assert read.weights[0].argmax() == at
        return read.likings[0, CODING.starts[at] : CODING.blanks[at] + 1]

    bins, categories = likings(1, 3), likings(2, 1)
    assert bins[3] > bins[2] > bins[1] + 0.1
    assert bins[3] > bins[4] > bins[5] + 0.1
    assert list(np.sign(categories)) == [-1, 1, -1, -1, 0]


def test_samples_avoid_what_a_user_rated_and_a_large_group_is_thinned():
    own = samples(150, 40)
    assert len(own.others) >= 150 + 40
    assert not set(own.liked) & set(own.others)
    group = samples_of(np.zeros(9000, int), np.ones(3000, int), ITEMS, RANDOM, own=False)
    assert set(group.liked) == {0}
    assert len(group.liked) == pytest.approx(0.75 * 2048, rel=0.05)
