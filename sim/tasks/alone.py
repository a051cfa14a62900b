"""What a device can recommend from its own rows and the public catalogue, sharing nothing."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain

import numpy as np
from scipy.spatial.distance import cdist

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.outputs import Items, Places
from veilmesh.sim.tasks.popularity import Owned
from veilmesh.sim.tasks.ranking import first_unseen

_EARTH_KM = 6371
_REACH_KM = 0.1  # chosen on places held out of five cities' training rows
_LANDMARKS = 2000  # places that stand for a larger city, to say how crowded a spot is


class City:
    """One city's places, on the unit sphere."""

    def __init__(self, catalogue: Places, members: Sequence[int]) -> None:
        self._items = [catalogue.items[at] for at in members]
        self._number = {item: at for at, item in enumerate(self._items)}
        lat, lon = (np.radians(np.take(axis, members)) for axis in (catalogue.lat, catalogue.lon))
        self._points = np.column_stack(
            [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
        )
        landmarks = self._points[:: -(-len(members) // _LANDMARKS)]
        blocks = np.array_split(landmarks, -(-len(landmarks) // 64))
        self._crowding = sum(self._closeness(block).sum(axis=0) for block in blocks)

    def _closeness(self, points: Floats) -> Floats:
        return np.asarray(1 / (1 + cdist(points, self._points) * (_EARTH_KM / _REACH_KM)))

    def nearest(self, checkins: Mapping[str, int], top: int) -> list[str]:
        """The places closest to the centre of the user's own."""
        centre = self._points[self._own(checkins)].mean(axis=0)
        return self._best(-((self._points - centre) ** 2).sum(axis=1), checkins, top)

    def own_area(self, checkins: Mapping[str, int], top: int) -> list[str]:
        """Closeness to the user's own places, over closeness to the city's places at large."""
        own = self._own(checkins)
        weights = np.sqrt([checkins[self._items[at]] for at in own])
        closeness = (weights[:, None] * self._closeness(self._points[own])).sum(axis=0)
        return self._best(closeness / self._crowding, checkins, top)

    def _own(self, checkins: Mapping[str, int]) -> list[int]:
        return sorted(self._number[item] for item in checkins if item in self._number)

    def _best(self, scores: Floats, checkins: Mapping[str, int], top: int) -> list[str]:
        ranked = map(self._items.__getitem__, np.argsort(-scores, kind="stable"))
        return first_unseen(ranked, checkins.keys(), top)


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
