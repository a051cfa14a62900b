"""Made-up ratings and choices, by users who each keep to one course."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.generate.files import GeneratedSplit, write_lines

_COURSES = 4
_FRIENDS = 3


@dataclass(frozen=True)
class GeneratedRatings(GeneratedSplit):
    friends: Path


def ratings(
    folder: Path, *, users: int = 200, items: int = 60, each: int = 16, seed: int = 0
) -> GeneratedRatings:
    """Ratings from 1 to 5: a user's bias, an item's, a liking for one course, and noise.

    Each user rates `each` items in the training file and a quarter as many in the test file,
    and names a few friends who like the same course.
    """
    random = np.random.default_rng(seed)
    chosen = _chosen(random, users, items, each, pull=2)
    liked = chosen % _COURSES == np.arange(users)[:, None] % _COURSES
    exact = 3 + random.normal(0, 0.4, (users, 1)) + random.normal(0, 0.6, items)[chosen] + liked
    stars = np.rint(exact + random.normal(0, 0.3, chosen.shape)).clip(1, 5).astype(int)
    rows = [
        [f"u{user},i{item},{rating}\n" for item, rating in zip(*own, strict=True)]
        for user, own in enumerate(zip(chosen.tolist(), stars.tolist(), strict=True))
    ]
    friends = (
        f"u{user},u{friend}\n"
        for user in range(users)
        for friend in range(user + _COURSES, users, _COURSES)[:_FRIENDS]
    )
    files = _write_split(folder, "user,item,rating", rows, each, items)
    return GeneratedRatings(*files, write_lines(folder, "friends.csv", "user,friend", friends))


def choices(
    folder: Path, *, users: int = 200, items: int = 60, each: int = 8, seed: int = 0
) -> GeneratedSplit:
    """Who has which items, split as in `ratings`. Each user keeps mostly to one course."""
    chosen = _chosen(np.random.default_rng(seed), users, items, each, pull=30)
    rows = [[f"u{user},i{item}\n" for item in own] for user, own in enumerate(chosen.tolist())]
    return GeneratedSplit(*_write_split(folder, "user,item", rows, each, items))


def _chosen(
    random: np.random.Generator, users: int, items: int, each: int, pull: float
) -> NDArray[np.int64]:
    """Each user's distinct items, in no order. Those of their own course have `pull` the odds."""
    count = each + max(each // 4, 1)
    if min(users, each) < 1 or items <= count:
        raise InputError("generated data needs a user, and more items than a user has")
    appeal = random.lognormal(0, 0.6, items)
    courses = np.arange(items) % _COURSES
    odds = [appeal * np.where(courses == course, pull, 1) for course in range(_COURSES)]
    chances = [own / own.sum() for own in odds]
    drawn = [
        random.choice(items, count, replace=False, p=chances[user % _COURSES])
        for user in range(users)
    ]
    return random.permuted(np.array(drawn), axis=1)


def _write_split(
    folder: Path, header: str, rows: list[list[str]], each: int, items: int
) -> tuple[Path, Path, Path]:
    listed = (f"i{item},c{item % _COURSES}\n" for item in range(items))
    return (
        write_lines(folder, "train.csv", header, ("".join(own[:each]) for own in rows)),
        write_lines(folder, "test.csv", header, ("".join(own[each:]) for own in rows)),
        write_lines(folder, "items.csv", "item,course", listed),
    )
