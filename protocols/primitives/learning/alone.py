"""What a device can guess from its own rows and the public catalogue, sharing nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.ratings import best_unseen
from veilmesh.protocols.primitives.learning.geography import Cities, City

N = TypeVar("N", float, Floats)

# People rate high: a guess at a share of the scale, worth this many ratings. Both were chosen on
# the validation files of FilmTrust and Ciao.
_LIKELY_SHARE, _LIKELY_WEIGHT = 0.75, 3


def shrunk_mean(total: N, count: N, scale: Items) -> N:
    """A mean rating that trusts few ratings less."""
    guess = scale.low + _LIKELY_SHARE * (scale.high - scale.low)
    return (total + _LIKELY_WEIGHT * guess) / (count + _LIKELY_WEIGHT)


def first_unseen(ranked: Iterable[str], seen: Set[str], top: int) -> list[str]:
    return list(islice((item for item in ranked if item not in seen), top))


def nearest(city: City, checkins: Mapping[int, int]) -> Floats:
    """Scores by closeness to the centre of the user's own places. With none, all are level."""
    if not checkins:
        return np.zeros(len(city.items))
    centre = city.points[sorted(checkins)].mean(axis=0)
    return np.asarray(-((city.points - centre) ** 2).sum(axis=1))


def by_geography(cities: Cities, checkins: Iterable[str], top: int) -> dict[str, list[str]]:
    """Two rankings of the user's city, by the baseline's name."""
    number, own = cities.resident(checkins)
    city, seen = cities.cities[number], np.array(list(own), np.intp)
    scores = {"nearest": nearest(city, own), "own-area": city.lift(own)}
    return {name: best_unseen(each, seen, top, city) for name, each in scores.items()}


class Courses:
    def __init__(self, catalogue: Items, shuffled: Sequence[str]) -> None:
        self._course_of = dict(zip(catalogue.items, catalogue.courses, strict=True))
        self._shuffled = shuffled
        self._items_of: dict[str, list[str]] = defaultdict(list)
        for item in shuffled:
            self._items_of[self._course_of[item]].append(item)

    def rank(self, liked: Set[str], seen: Set[str], top: int) -> list[str]:
        """The rest of the courses of which the user has the largest share, and then any items."""
        course_of, items_of = self._course_of, self._items_of
        had = Counter(course_of[item] for item in liked if item in course_of)
        courses = sorted(had, key=lambda course: (-had[course] / len(items_of[course]), course))
        others = (item for item in self._shuffled if course_of[item] not in had)
        return first_unseen(chain(*map(items_of.__getitem__, courses), others), seen, top)
