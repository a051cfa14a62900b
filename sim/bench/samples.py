"""Tables of a chosen number of users, for benchmarks."""

import tempfile
from pathlib import Path
from typing import Any

from veilmesh.peers.tables import read_table
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.tables import Table
from veilmesh.sim import generate
from veilmesh.sim.generate import cars, sequences

SMALL_SIZES = {
    "clustering": (300, 1200),
    "places": (10, 30),
    "ratings": (100, 400),
    "sequences": (20, 60),
    "top-n": (100, 400),
}
_USER_COLUMNS = ("user", "source", "target")
_FEWEST, _MOST = 8, 1_000_000


def generated(protocol: Protocol[Any], users: int, folder: Path) -> Path:
    if not _FEWEST <= users <= _MOST:
        raise InputError(f"generated data has {_FEWEST} to {_MOST:,} users, not {users:,}")
    if protocol.task == "clustering":
        return generate.graph(folder, nodes=users, communities=min(6, users // 4)).edges
    if protocol.task == "ratings":
        return generate.ratings(folder, users=users).train
    if protocol.task == "top-n":
        return generate.choices(folder, users=users).train
    if protocol.task == "explained":  # with as many rows a user as its paper has
        return cars.tastes(folder, users=users, rows=users * 82 // 22).train
    if protocol.task == "sequences":
        return sequences(folder, users=users).train
    return generate.checkins(folder, users=users, places=150).train


def side_files(protocol: Protocol[Any], data: Path) -> dict[str, Path]:
    """By option, those that a run on `generated` data cannot do without."""
    names = ("items", "partner") if protocol.partner else ()
    return {name: data.with_name(f"{name}.csv") for name in names}


def generated_table(protocol: Protocol[Any], users: int) -> Table:
    with tempfile.TemporaryDirectory(prefix="veilmesh-bench-") as folder:
        return read_table(generated(protocol, users, Path(folder)), protocol.schema)


def users_of(table: Table) -> list[str]:
    return sorted({user for name in _USER_COLUMNS for user in table.columns.get(name, ())})


def sampled(table: Table, users: int, seed: int) -> Table:
    """The rows that name only a random `users` of the table's. Some of these may have no rows."""
    everyone = users_of(table)
    if not 0 < users <= len(everyone):
        raise InputError(f"{table.source} has {len(everyone):,} users; --sizes asks for {users:,}")
    order = Random.from_seed(seed, "sample").permutation(len(everyone))
    chosen = {everyone[at] for at in order[:users]}
    named = zip(*(table.columns[n] for n in _USER_COLUMNS if n in table.columns), strict=True)
    rows = [row for row, names in enumerate(named) if chosen.issuperset(names)]
    if not rows:
        raise InputError(f"{table.source}: a sample of {users:,} users has no rows; try more")
    return table.take(rows)
