"""What a device can recommend from its own rows and the public catalogue, sharing nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import numpy as np

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.outputs import Items, Places
from veilmesh.protocols.core.ratings import best_unseen
from veilmesh.protocols.primitives.learning.geography import Cities, City
from veilmesh.sim.tasks.popularity import Owned
from veilmesh.sim.tasks.ranking import first_unseen


def nearest(city: City, checkins: Mapping[int, int]) -> Floats:
    """Scores by closeness to the centre of the user's own places."""
    centre = city.points[sorted(checkins)].mean(axis=0)
    return np.asarray(-((city.points - centre) ** 2).sum(axis=1))


def by_geography(
    catalogue: Places, checkins: Mapping[str, Sequence[str]], top: int
) -> dict[str, dict[str, list[str]]]:
    """Two rankings of each user's city, by the baseline's name."""
    cities = Cities(catalogue)
    rankings: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for user, items in checkins.items():
        number, own = cities.resident(items)
        city, seen = cities.cities[number], np.array(list(own), np.intp)
        for name, scores in (("nearest", nearest(city, own)), ("own-area", city.lift(own))):
            rankings[name][user] = best_unseen(scores, seen, top, city)
    return dict(rankings)


def own_courses(
    catalogue: Items,
    shuffled: Sequence[str],
    liked: Owned,
    owned: Owned,
    users: Iterable[str],
    top: int,
) -> dict[str, list[str]]:
    """The rest of the courses of which the user has the largest share, and then any items."""
    course_of, items_of = (
        dict(zip(catalogue.items, catalogue.courses, strict=True)),
        defaultdict(list),
    )
    for item in shuffled:
        items_of[course_of[item]].append(item)
    rankings = {}
    for user in users:
        had = Counter(course_of[item] for item in liked[user])
        courses = sorted(had, key=lambda course: (-had[course] / len(items_of[course]), course))
        others = (item for item in shuffled if course_of[item] not in had)
        ranked = chain(*map(items_of.__getitem__, courses), others)
        rankings[user] = first_unseen(ranked, owned[user], top)
    return rankings
