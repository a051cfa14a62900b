"""A user's home, a city's districts, and the ranking that geography has a say in."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.builtin.cdmf.settings import CdmfSettings
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.learning.geography import Cities, City

_LLOYD_ROUNDS = 50
_RESTARTS = 4
BLEND_FLOOR = 0.01  # what a place is worth when the model says nothing for it


@dataclass(frozen=True)
class Home:
    """One user's view of their city. Places are numbered within it."""

    city: int
    visited: list[int]
    candidates: list[int]  # nearest first
    checkins: Mapping[int, int]  # how many at each visited place

    def positives(self) -> list[int]:
        return sorted(set(self.visited).intersection(self.candidates))

    def unvisited(self) -> list[int]:
        visited = set(self.visited)
        return [place for place in self.candidates if place not in visited]


class Atlas(Cities):
    def home(self, checkins: Sequence[str], candidates: int | None) -> Home:
        number, counts = self.resident(checkins)
        visited = sorted(counts)
        points = self.cities[number].points
        centre = (points[visited] if visited else points).mean(axis=0)
        nearest = np.argsort(_squared_distances(points, centre), kind="stable")
        return Home(number, visited, nearest[:candidates].tolist(), counts)


def best_places(settings: CdmfSettings, city: City, home: Home, scores: Floats) -> list[str]:
    """From the model's scores of `home.unvisited()`. Among equals the nearest comes first."""
    places = np.array(home.unvisited(), np.intp)
    if settings.ranking == "blended":
        scores = (np.maximum(scores, 0) + BLEND_FLOOR) * city.lift(home.checkins)[places]
    best = places[np.argsort(-scores, kind="stable")[: settings.top]]
    return [city.items[place] for place in best]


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
