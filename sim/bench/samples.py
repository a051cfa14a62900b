"""Tables of a chosen number of users, for benchmarks."""

import tempfile
from pathlib import Path
from typing import Any

from veilmesh.peers.tables import read_table
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.tables import Table
from veilmesh.sim.tasks import find_task

_USER_COLUMNS = ("user", "source", "target")
_FEWEST, _MOST = 8, 1_000_000


def check_size(users: int, fewest: int = _FEWEST) -> None:
    if not fewest <= users <= _MOST:
        raise InputError(f"generated data has {fewest} to {_MOST:,} users, not {users:,}")


def generated(protocol: Protocol[Any], users: int, folder: Path) -> dict[str, Path]:
    check_size(users)
    return find_task(protocol).sample(folder, users)


def generated_table(protocol: Protocol[Any], users: int) -> Table:
    with tempfile.TemporaryDirectory(prefix="veilmesh-bench-") as folder:
        return read_table(generated(protocol, users, Path(folder))["data"], protocol.schema)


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
