"""Unseen items to count as lowest ratings. Only who has which item is used, never a value."""

from collections.abc import Mapping, Sequence

import numpy as np

from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Positions


def draw_negatives(
    owned: Mapping[int, Positions], courses: Sequence[str], thompson: bool, random: Random
) -> dict[int, Positions]:
    """In each course, as many unseen items as a user has there, or all that are left.

    Thompson sampling takes the highest draws from Beta(1 + holders, 1 + the course's other users).
    """
    course_of = np.unique(courses, return_inverse=True)[1]
    members = np.split(np.argsort(course_of, kind="stable"), np.cumsum(np.bincount(course_of))[:-1])
    holders, learners = np.zeros(len(courses)), np.zeros(len(members))
    for items in owned.values():
        holders[items] += 1
        learners[np.unique(course_of[items])] += 1
    generator = np.random.default_rng(random.bits(128))  # no guarantee rests on these draws
    negatives = {}
    for user, items in owned.items():
        drawn = [np.empty(0, np.intp)]
        for course, count in zip(*np.unique(course_of[items], return_counts=True), strict=True):
            unseen = np.setdiff1d(members[course], items, assume_unique=True)
            if count >= len(unseen):
                drawn.append(unseen)
            elif thompson:
                draws = generator.beta(1 + holders[unseen], 1 + learners[course] - holders[unseen])
                drawn.append(unseen[np.argpartition(-draws, count)[:count]])
            else:
                drawn.append(generator.choice(unseen, count, replace=False))
        negatives[user] = np.sort(np.concatenate(drawn))
    return negatives
