"""What a terminal can tell about places from its own check-ins and the public catalogue."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from veilmesh.protocols.core.arrays import Floats, Indices
from veilmesh.protocols.core.outputs import Places

_EARTH_KM = 6371
REACH_KM = 0.1  # chosen on places held out of five cities' training rows
_LANDMARKS = 2000  # places that stand for a larger city, to say how crowded a spot is
_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True)
class City:
    """Places are numbered within it."""

    name: str
    items: list[str]
    positions: Indices  # in the catalogue
    points: Floats  # on the unit sphere, so that the date line and the poles are nothing special

    def lift(self, checkins: Mapping[int, int]) -> Floats:
        """Each place's closeness to the user's own, over its closeness to the city at large.

        An own place weighs the root of its check-ins. With none, all places are level.
        """
        if not checkins:
            return np.ones(len(self.items))
        own = sorted(checkins)
        weights = np.sqrt([checkins[place] for place in own])
        return self._closeness(self.points[own], weights) / self._crowding

    @cached_property
    def _crowding(self) -> Floats:
        landmarks = self.points[:: -(-len(self.points) // _LANDMARKS)]
        return self._closeness(landmarks, np.ones(len(landmarks)))

    @cached_property
    def _axes(self) -> Floats:
        return np.ascontiguousarray(self.points.T)

    def _closeness(self, points: Floats, weights: Floats) -> Floats:
        total, step = np.zeros(len(self.items)), max(_BLOCK_CELLS // len(self.items), 1)
        for first in range(0, len(points), step):
            block = slice(first, first + step)
            chords = np.sqrt(((points[block, :, None] - self._axes) ** 2).sum(axis=1))
            total += (weights[block, None] / (1 + chords * (_EARTH_KM / REACH_KM))).sum(axis=0)
        return total


class Resident(NamedTuple):
    city: int
    checkins: dict[int, int]  # how many at each of its places


class Cities:
    """The public catalogue by city."""

    def __init__(self, catalogue: Places) -> None:
        lat, lon = np.radians(catalogue.lat), np.radians(catalogue.lon)
        points = np.column_stack(
            [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)]
        )
        by_name: dict[str, list[int]] = {}
        for index, name in enumerate(catalogue.city):
            by_name.setdefault(name, []).append(index)
        self.cities = [
            City(name, [catalogue.items[at] for at in members], np.array(members), points[members])
            for name, members in sorted(by_name.items())
        ]
        self.largest = max(len(city.items) for city in self.cities)
        self._located = {
            item: (number, place)
            for number, city in enumerate(self.cities)
            for place, item in enumerate(city.items)
        }

    def resident(self, checkins: Iterable[str]) -> Resident:
        """The city with most check-ins; the one with most places for a user who has none.

        Among equals it is the first by name. Places outside the catalogue are left out.
        """
        located = [self._located[item] for item in checkins if item in self._located]
        counts = Counter(city for city, _ in located)
        if not counts:
            counts.update({number: len(city.items) for number, city in enumerate(self.cities)})
        number = max(sorted(counts), key=counts.__getitem__)
        return Resident(number, Counter(place for city, place in located if city == number))
