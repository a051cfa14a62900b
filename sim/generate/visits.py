"""Made-up check-ins, by neighbourhood and taste."""

from pathlib import Path

import numpy as np

from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.generate.files import GeneratedSplit, write_lines

_PLACES_A_NEIGHBOURHOOD = 10
_TASTES = 2


def checkins(
    folder: Path,
    *,
    users: int = 12,
    places: int = 60,
    cities: int = 1,
    visits: int = 12,
    held_out: int = 3,
    seed: int = 0,
) -> GeneratedSplit:
    """Residents who keep mostly to two neighbourhoods, home and work, and to their own taste.

    Users and places are shared out among the cities. Each user has `visits` distinct places in
    the training file and `held_out` others in the test file, or fewer in a city too small.
    """
    if min(users, cities, visits) < 1 or held_out < 0 or places < 3 * cities:
        raise InputError("generated check-ins need a user, a visit, and three places for each city")
    random = np.random.default_rng(seed)
    described = [""] * places
    train: list[str] = []
    test: list[str] = []
    for city in range(cities):
        own = np.arange(city, places, cities)
        areas = max(len(own) // _PLACES_A_NEIGHBOURHOOD, 1)
        area = np.arange(len(own)) * areas // len(own)
        starts = np.searchsorted(area, np.arange(areas + 1))
        taste = random.integers(_TASTES, size=len(own))
        appeal = random.lognormal(0, 0.6, len(own))
        centre = random.uniform((-50, -170), (60, 170))
        bearing = 2 * np.pi * area / areas  # neighbourhoods ring the centre
        spots = centre + 0.04 * np.column_stack([np.cos(bearing), np.sin(bearing)])
        spots += random.normal(0, 0.004, spots.shape)
        for place, (lat, lon) in zip(own.tolist(), spots.tolist(), strict=True):
            described[place] = f"p{place},{lat:.6f},{lon:.6f},city{city}"

        for resident, user in enumerate(range(city, users, cities)):
            home, liking = resident % areas, resident // areas % _TASTES
            work = (home + areas // 2) % areas  # across town
            haunts = [np.arange(starts[at], starts[at + 1]) for at in (home, work)]
            # A bounded choice keeps a user's cost independent of the city's size.
            abroad = random.choice(len(own), min(len(own), 3 * (visits + held_out)), replace=False)
            known = np.union1d(np.concatenate(haunts), abroad)
            pull = appeal[known] * np.where((area[known] == home) | (area[known] == work), 30, 1)
            pull *= np.where(taste[known] == liking, 4, 1)
            count = min(visits + held_out, len(own) - 1)
            chosen = random.choice(known, count, replace=False, p=pull / pull.sum())
            kept = count - min(held_out, count // 2)
            for index, place in enumerate(own[random.permutation(chosen)].tolist()):
                row = f"u{user},{described[place]}\n"
                (train if index < kept else test).append(row * int(random.geometric(0.6)))
    header = "item,lat,lon,city"
    return GeneratedSplit(
        train=write_lines(folder, "train.csv", f"user,{header}", train),
        test=write_lines(folder, "test.csv", f"user,{header}", test),
        items=write_lines(folder, "places.csv", header, (f"{place}\n" for place in described)),
    )
