"""Made-up data with a known structure, for the demo, tests and benchmarks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.core.errors import InputError

_PLACES_A_NEIGHBOURHOOD = 10
_TASTES = 2
_COURSES = 4
_FRIENDS = 3
_CHUNK = 1 << 16


@dataclass(frozen=True)
class GeneratedGraph:
    edges: Path
    labels: Path


@dataclass(frozen=True)
class GeneratedSplit:
    train: Path
    test: Path
    items: Path


@dataclass(frozen=True)
class GeneratedRatings(GeneratedSplit):
    friends: Path


def graph(
    folder: Path,
    *,
    nodes: int = 600,
    communities: int = 6,
    seed: int = 0,
    degree: float = 24.0,
    mixing: float = 0.15,
) -> GeneratedGraph:
    """A directed planted partition with heavy-tailed degrees, in which every node sends an arc.

    A node draws `degree` arcs on average, and a share `mixing` of them without regard to
    community. Repeats are dropped, so small graphs come out a little sparser.
    """
    if communities < 1 or nodes < 2 * communities:
        raise InputError("a generated graph needs a community, and two nodes for each community")
    if not (degree >= 1 and 0 <= mixing <= 1):
        raise InputError("the degree must be at least 1, and the mixing between 0 and 1")
    random = np.random.default_rng(seed)
    # Nodes are numbered community by community here, and renamed at random on the way out.
    community = np.arange(nodes) * communities // nodes
    starts = np.searchsorted(community, np.arange(communities + 1))
    weight = np.minimum(1 + random.pareto(2.5, nodes), np.sqrt(nodes))
    sources = np.repeat(np.arange(nodes), 1 + random.poisson((degree - 1) * weight / weight.mean()))

    # A node holds tickets in proportion to its weight, so drawing a target takes constant time.
    tickets = np.repeat(np.arange(nodes), np.rint(4 * weight).astype(np.intp))
    first_ticket = np.searchsorted(tickets, starts)
    anywhere = random.random(len(sources)) < mixing
    low = np.where(anywhere, 0, first_ticket[community[sources]])
    high = np.where(anywhere, len(tickets), first_ticket[community[sources] + 1])
    targets = tickets[random.integers(low, high)]
    loops = np.flatnonzero(sources == targets)
    is_first = sources[loops] == starts[community[sources[loops]]]
    targets[loops] += np.where(is_first, 1, -1)

    name = random.permutation(nodes)
    arcs = np.sort(name[sources] * nodes + name[targets])
    arcs = arcs[np.diff(arcs, prepend=-1) > 0]
    labels = community[np.argsort(name)]
    return GeneratedGraph(
        edges=write_lines(folder, "edges.csv", "source,target", _pairs(*np.divmod(arcs, nodes))),
        labels=write_lines(folder, "labels.csv", "node,label", _pairs(np.arange(nodes), labels)),
    )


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


def _pairs(left: NDArray[np.integer], right: NDArray[np.integer]) -> Iterator[str]:
    for start in range(0, len(left), _CHUNK):
        part = slice(start, start + _CHUNK)
        yield "".join(map("{},{}\n".format, left[part].tolist(), right[part].tolist()))


def write_lines(folder: Path, name: str, header: str, lines: Iterable[str]) -> Path:
    path = Path(folder, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(f"{header}\n")
        file.writelines(lines)
    return path
