"""Made-up sequences whose order matters, for tests and benchmarks."""

from pathlib import Path

import numpy as np

from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.generate.files import GeneratedSplit, write_lines

_COURSES = 4
_SWITCHING, _SKIPPING = 0.25, 0.15
_START, _HOUR, _MONTH = 1_600_000_000, 3600, 30 * 86_400


def sequences(
    folder: Path, *, users: int = 200, items: int = 60, each: int = 8, seed: int = 0
) -> GeneratedSplit:
    """Learners who follow two courses lesson by lesson, and pause before they switch.

    Each has `each` items in the training file, and the next one in the test file.
    """
    lessons = items // _COURSES
    if min(users, each) < 1 or lessons < 1 or _COURSES * lessons <= each:
        raise InputError("generated sequences need a user, and more items than a user has")
    random = np.random.default_rng(seed)
    train, test = [], []
    for user in range(users):
        courses = [
            np.roll(np.arange(lessons), random.integers(lessons)) * _COURSES + course
            for course in random.permutation(_COURSES)
        ]
        left, time, rows = [course.tolist() for course in courses], _START, []
        for _ in range(each + 1):
            left = [course for course in left if course]
            if len(left) > 1 and random.random() < _SWITCHING:
                left[:2], time = left[1::-1], time + _MONTH
            skips = len(left[0]) > 1 and random.random() < _SKIPPING
            if skips:
                left[0].append(left[0].pop(0))
            time += _HOUR * int(random.integers(3))
            rows.append(f"u{user},i{left[0].pop(0)},{time}\n")
        train += rows[:-1]
        test.append(rows[-1])
    return GeneratedSplit(
        train=write_lines(folder, "train.csv", "user,item,time", train),
        test=write_lines(folder, "test.csv", "user,item,time", test),
        items=write_lines(folder, "items.csv", "item", (f"i{item}\n" for item in range(items))),
    )
