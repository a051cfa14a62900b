"""The graph of friends, along which terminals may talk."""

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilmesh.peers.tables import Readable, Source, read_table
from veilmesh.protocols.core.errors import InputError, listed
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.schemas import FRIENDS
from veilmesh.protocols.core.tables import Table

if TYPE_CHECKING:
    import networkx

Points = NDArray[np.float64]

SHAPES = ("complete", "ring", "small-world", "scale-free", "geographic")
MOST_FRIENDS = 200
_USUAL_FRIENDS = {"ring": 2}
_DEFAULT_FRIENDS = 6
_REWIRED = 0.1


class Topology(NamedTuple):
    friends: list[list[int]] | None  # by place in the roster; None is the complete graph
    notes: list[str]


def build_topology(
    wanted: str,
    users: Sequence[str],
    table: Table | None,
    random: Random,
    file: Readable | None = None,
) -> Topology:
    """`users` is in roster order. A named shape is built inside each city.

    `file` is what to read if `wanted` names no shape.
    """
    shape, _, count = wanted.lower().partition(":")
    if shape not in SHAPES:
        file = file or Path(wanted)
        content = file.content if isinstance(file, Source) else file
        if isinstance(content, Path) and not os.path.exists(content):
            raise InputError(f"--topology: {wanted!r} is not {', '.join(SHAPES)} or a file")
        return _from_file(file, users)
    if count and (shape == "complete" or not count.isdecimal() or len(count) > 9):
        raise InputError("--topology: write a shape, or small-world:8 for about 8 friends each")
    if shape == "complete":
        return Topology(None, [])
    degree = int(count) if count else _USUAL_FRIENDS.get(shape, _DEFAULT_FRIENDS)
    if not 2 <= degree <= MOST_FRIENDS:
        raise InputError(f"--topology: a user can have 2 to {MOST_FRIENDS} friends, not {degree}")
    if degree % 2 and shape != "geographic":
        raise InputError(f"--topology: {shape} takes an even number of friends, not {degree}")
    if table is None:
        raise InputError(f"--topology {shape} is for experiments; give a cluster a file of friends")
    if {"user", "lat", "lon"} <= table.columns.keys():
        cities, points = _homes(users, table)
    elif shape == "geographic":
        raise InputError(f"--topology geographic needs user, lat and lon in {table.source}")
    else:
        cities, points = {"": list(range(len(users)))}, np.zeros((len(users), 3))
    friends: list[list[int]] = [[] for _ in users]
    for city, members in cities.items():
        graph = _shaped(shape, degree, points[members], random.child(city).bits(32))
        for at, terminal in enumerate(members):
            friends[terminal] = sorted(members[other] for other in graph[at])
    located = "Friends were chosen by where users check in, so the public plan hints at that."
    return Topology(friends, [located] * (shape == "geographic"))


def social_graph(path: Readable | None, users: Sequence[str]) -> Topology:
    """The graph of `--friends`. Without a file, no one has any."""
    return Topology([[] for _ in users], []) if path is None else _from_file(path, users)


def _homes(users: Sequence[str], table: Table) -> tuple[dict[str, list[int]], Points]:
    """Each city's users, and the centre of each user's check-ins there, on the unit sphere."""
    columns, index = table.columns, {user: at for at, user in enumerate(users)}
    owners = np.array([index[user] for user in columns["user"]])
    row_cities = [city or "" for city in columns.get("city", [""] * len(table))]
    counts: list[Counter[str]] = [Counter() for _ in users]
    for owner, city in zip(owners, row_cities, strict=True):
        counts[owner][city] += 1
    homes = [max(sorted(count), key=count.__getitem__) for count in counts]
    cities = defaultdict(list)
    for terminal, home in enumerate(homes):
        cities[home].append(terminal)
    lat, lon = np.radians(columns["lat"]), np.radians(columns["lon"])
    rows = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
    at_home = np.array(row_cities) == np.array(homes)[owners]
    sums = np.zeros((len(users), 3))
    np.add.at(sums, owners[at_home], rows[at_home])
    return cities, sums / np.bincount(owners[at_home])[:, None]


def _shaped(shape: str, degree: int, points: Points, seed: int) -> "networkx.Graph":
    """A connected graph in which a user has about `degree` friends."""
    import networkx

    size = len(points)
    if size <= degree + 1:
        return networkx.complete_graph(size)
    if shape == "ring":
        return networkx.circulant_graph(size, range(1, degree // 2 + 1))
    if shape == "small-world":
        return networkx.connected_watts_strogatz_graph(size, degree, _REWIRED, 10_000, seed)
    if shape == "scale-free":
        return networkx.barabasi_albert_graph(size, degree // 2, seed)
    return _nearest_neighbours(points, degree)


def _nearest_neighbours(points: Points, degree: int) -> "networkx.Graph":
    import networkx
    from scipy.spatial import KDTree

    graph = networkx.empty_graph(len(points))
    for user, nearest in enumerate(KDTree(points).query(points, degree + 1)[1].tolist()):
        graph.add_edges_from((user, other) for other in nearest if other != user)
    # Join the smallest island to its nearest user outside, until none is left.
    while len(islands := list(networkx.connected_components(graph))) > 1:
        island = min(islands, key=len)
        inside, outside = sorted(island), sorted(set(graph) - island)
        distances, closest = KDTree(points[outside]).query(points[inside])
        shore = int(distances.argmin())
        graph.add_edge(inside[shore], outside[closest[shore]])
    return graph


def _from_file(path: Readable, users: Sequence[str]) -> Topology:
    table = read_table(path, FRIENDS)
    index = {user: terminal for terminal, user in enumerate(users)}
    friends: list[set[int]] = [set() for _ in users]
    unknown: dict[int, None] = {}  # a friendship in a graph comes twice
    ends = table.columns.values()
    for line, one, other in zip(table.lines, *ends, strict=True):
        if one not in index or other not in index:
            unknown[line] = None
        elif one != other:
            friends[index[one]].add(index[other])
            friends[index[other]].add(index[one])
    if not any(friends):
        raise InputError(f"{table.source}: no row joins two of this run's users")
    notes = list(table.notes)
    if unknown:
        notes.append(
            f"{table.source}: rows left out because they name someone who is not in the run: "
            f"{len(unknown):,}, the first on {table.unit} {min(unknown)}."
        )
    if alone := [user for user, own in zip(users, friends, strict=True) if not own]:
        notes.append(f"Users whom no friend can reach: {listed(alone)}.")
    return Topology([sorted(own) for own in friends], notes)
