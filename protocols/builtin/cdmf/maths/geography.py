"""Cities, their districts, and what a user's check-ins say about where they live."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.outputs import Places
from veilmesh.protocols.core.randomness import Random

_LLOYD_ROUNDS = 50
_RESTARTS = 4


@dataclass(frozen=True)
class City:
    name: str
    items: list[str]
    points: Floats  # on the unit sphere, so that the date line and the poles are nothing special


@dataclass(frozen=True)
class Home:
    """One user's view of their city. Places are numbered within it."""

    city: int
    visited: list[int]
    candidates: list[int]  # nearest first

    def positives(self) -> list[int]:
        return sorted(set(self.visited).intersection(self.candidates))

    def unvisited(self) -> list[int]:
        visited = set(self.visited)
        return [place for place in self.candidates if place not in visited]


class Atlas:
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
            City(name, [catalogue.items[index] for index in indices], points[indices])
            for name, indices in sorted(by_name.items())
        ]
        self.largest = max(len(city.items) for city in self.cities)
        self._located = {
            item: (number, place)
            for number, city in enumerate(self.cities)
            for place, item in enumerate(city.items)
        }

    def home(self, checkins: Sequence[str], candidates: int | None) -> Home:
        """The city with most check-ins; the one with most places for a user who has none."""
        located = [self._located[item] for item in checkins if item in self._located]
        counts = Counter(city for city, _ in located)
        if not counts:
            counts.update({number: len(city.items) for number, city in enumerate(self.cities)})
        number = max(sorted(counts), key=counts.__getitem__)
        visited = sorted({place for city, place in located if city == number})
        points = self.cities[number].points
        centre = (points[visited] if visited else points).mean(axis=0)
        nearest = np.argsort(_squared_distances(points, centre), kind="stable")
        return Home(number, visited, nearest[:candidates].tolist())


def districts(points: Floats, count: int) -> NDArray[np.intp]:
    """Each place's cell under k-means. It depends on the catalogue alone, so all agree on it."""
    random = Random.from_seed(0, "districts")
    return min((_lloyd(points, count, random) for _ in range(_RESTARTS)), key=lambda r: r[0])[1]


def district_profile(cells: NDArray[np.intp], visited: Sequence[int], count: int) -> Floats:
    """The user's distinct places in each cell, scaled to length 1; all cells alike if none."""
    counts = np.bincount(cells[list(visited)], minlength=count) if visited else np.ones(count)
    profile: Floats = counts / np.sqrt((counts**2).sum())
    return profile


def _squared_distances(points: Floats, to: Floats) -> Floats:
    distances: Floats = ((points - to) ** 2).sum(axis=-1)
    return distances


def _lloyd(points: Floats, count: int, random: Random) -> tuple[float, NDArray[np.intp]]:
    centres = points[[random.below(len(points))]]
    for draw in random.uniform(count - 1):  # k-means++
        weights = _squared_distances(points[:, None], centres).min(axis=1).cumsum()
        centres = np.vstack([centres, points[np.searchsorted(weights, draw * weights[-1])]])
    cells = np.full(len(points), -1, np.intp)
    for _ in range(_LLOYD_ROUNDS):
        previous, cells = cells, _squared_distances(points[:, None], centres).argmin(axis=1)
        if np.array_equal(cells, previous):
            break
        for cell in np.unique(cells):
            centres[cell] = points[cells == cell].mean(axis=0)
    return float(_squared_distances(points, centres[cells]).sum()), cells
