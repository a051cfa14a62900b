"""Made-up cars, ratings and partner features, with planted tastes, for `mpa-frf`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.generate.files import GeneratedSplit, write_lines

TASTES = ("Electric", "SUV", "Japan", "price")  # user `u7` has taste 7 % 4
BYSTANDER = "Sunroof"  # which nobody cares for, but which goes with Electric

_BODIES = ("Estate", "Hatchback", "Saloon", "SUV")
_ORIGINS = ("China", "France", "Germany", "Japan")
_EXTRAS = ("Alloy wheels", "Heated seats", "Tow bar")
_INTERESTS = (
    "gadgets",
    "outdoors",
    "travel",
    "finance",
    "dining",
    "games",
    "music",
    "sport",
)
_PULL = 12  # the odds of choosing a car to one's taste
_ACTIVE_ROWS = 7
_TEST_ROWS = 2


@dataclass(frozen=True)
class GeneratedTastes(GeneratedSplit):
    partner: Path


def tastes(
    folder: Path, *, users: int = 400, rows: int = 2400, items: int = 300, seed: int = 0
) -> GeneratedTastes:
    """The paper's size is 22,000 users and 82,000 rows.

    Most users have one to three rows, and active ones share the rest. The partner knows nine in
    ten of them, and some strangers. Four of its ten columns show taste, and `age` hints at it.
    """
    if users < 8 or rows < 3 * users or items < 50:
        raise InputError("generated tastes need 8 users, 3 rows for each, and 50 items")
    random = np.random.default_rng(seed)
    cars, suits = _cars(random, items)
    odds = random.lognormal(0, 0.6, items) * np.where(suits, _PULL, 1)
    train, test = [], []
    for user, count in enumerate(_row_counts(random, users, rows, items // 4).tolist()):
        taste = user % len(TASTES)
        chances = odds[taste] / odds[taste].sum()
        chosen = random.permutation(random.choice(items, count + _TEST_ROWS, False, chances))
        exact = np.where(suits[taste, chosen], 4.5, 2.5) + random.normal(0, 0.7, len(chosen))
        stars = np.rint(exact).clip(1, 5)
        lines = [f"u{user},c{car},{star:g}\n" for car, star in zip(chosen, stars, strict=True)]
        train += lines[:count]
        test += lines[count:]
    return GeneratedTastes(
        train=write_lines(folder, "train.csv", "user,item,rating", train),
        test=write_lines(folder, "test.csv", "user,item,rating", test),
        items=write_lines(
            folder, "items.csv", f"item,name,{BYSTANDER},Electric,body,origin,price,extras", cars
        ),
        partner=write_lines(
            folder,
            "partner.csv",
            f"user,{','.join(_INTERESTS)},age,household",
            _partner(random, users),
        ),
    )


def _cars(random: np.random.Generator, count: int) -> tuple[list[str], NDArray[np.bool_]]:
    """The item table's lines, and which cars suit each taste."""
    electric = random.random(count) < 0.25
    sunroof = electric ^ (random.random(count) < 0.1)
    body, origin = random.choice(_BODIES, count), random.choice(_ORIGINS, count)
    price = 100 * np.rint(random.lognormal(5.6, 0.4, count)).astype(int)
    extras = random.random((count, len(_EXTRAS))) < 0.5
    flags = np.where([sunroof, electric], "yes", "no")
    lines = [
        f"c{car},Model {car},{','.join(flags[:, car])},{body[car]},{origin[car]},{price[car]},"
        f"{'|'.join(np.compress(extras[car], _EXTRAS))}\n"
        for car in range(count)
    ]
    dear = price > np.quantile(price, 0.75)
    return lines, np.array([electric, body == "SUV", origin == "Japan", dear])


def _row_counts(random: np.random.Generator, users: int, rows: int, most: int) -> NDArray[np.int64]:
    counts = random.integers(1, 4, users)
    active = random.permutation(users)[: (rows - 2 * users) // (2 * _ACTIVE_ROWS)]
    counts[active] = _ACTIVE_ROWS
    if len(active) and (spare := rows - counts.sum()) > 0:
        appetite = random.lognormal(0, 0.7, len(active))
        counts[active] += random.multinomial(spare, appetite / appetite.sum())
    return counts.clip(max=most)


def _partner(random: np.random.Generator, users: int) -> list[str]:
    known = np.flatnonzero(random.random(users + users // 10) < 0.9)
    taste = known % len(TASTES)
    signs = random.normal(0, 1, (len(known), len(_INTERESTS)))
    signs[np.arange(len(known)), taste] += 2
    interests = 1 / (1 + np.exp(1 - signs))
    ages = np.rint(random.normal(35 + 4 * taste, 10)).clip(18, 90)
    households = random.integers(1, 6, len(known))
    return [
        f"u{user},{','.join(f'{share:.3f}' for share in shares)},{age:g},{household}\n"
        for user, shares, age, household in zip(known, interests, ages, households, strict=True)
    ]
