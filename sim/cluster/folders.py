"""Making a cluster's folders: one for each process, with only its own secrets and data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from veilmesh.peers.holdings import DATA_FOLDER, USERS_FILE, Users
from veilmesh.peers.policy import POLICY_FILE, Policy
from veilmesh.peers.shards import rows_by_owner
from veilmesh.peers.tables import SHARD_SUFFIX, write_shard
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.tables import Schema, Table
from veilmesh.protocols.runtime.folder import CONFIG_FILE, NodeConfig, write_private
from veilmesh.protocols.runtime.store import create_store
from veilmesh.sim.cluster.authority import Authority

AUTHORITY_FOLDER = "authority"
MOST_USERS_A_HOST = 500_000  # its costs take four values for each, and must fit in one frame


def in_roster_order(users: Sequence[str]) -> list[str]:
    """One order for any file or placement. It sorts plain numbers by value."""
    return sorted(users, key=lambda user: (len(user), user))


def fewest_hosts(users: int) -> int:
    return -(-users // MOST_USERS_A_HOST)


def deal(users: Sequence[str], hosts: int) -> dict[str, list[str]]:
    if hosts < (fewest := fewest_hosts(len(users))):
        raise InputError(
            f"a host carries at most {MOST_USERS_A_HOST:,} users, so {len(users):,} need {fewest} "
            f"hosts, not {hosts}"
        )
    ordered = in_roster_order(users)
    return {f"host-{n + 1}": ordered[n::hosts] for n in range(min(hosts, len(ordered)))}


@dataclass(frozen=True)
class Issuer:
    root: Path
    authority: Authority
    config: NodeConfig  # what every process's own is made from

    @classmethod
    def found_cluster(cls, root: Path, config: NodeConfig) -> "Issuer":
        return cls(root, Authority.create(_private_folder(root / AUTHORITY_FOLDER)), config)

    def add(self, name: str, role: str, listen: str = "", users: Sequence[str] = ()) -> Path:
        folder = self.root / name
        make_folder(folder, role, msgspec.structs.replace(self.config, listen=listen))
        self.authority.issue(folder, name, role, list(users))
        return folder

    def add_host(self, name: str, users: Users, policy: Policy, listen: str) -> None:
        write_host_files(self.add(name, "host", listen, users.users), users, policy)


def make_folder(folder: Path, role: str, config: NodeConfig) -> None:
    _private_folder(folder)
    if role != "operator":
        create_store(folder)
    write_toml(folder / CONFIG_FILE, config)


def write_host_files(folder: Path, users: Users, policy: Policy) -> None:
    write_toml(folder / USERS_FILE, users)
    write_toml(folder / POLICY_FILE, policy)
    _private_folder(folder / DATA_FOLDER)


def write_toml(path: Path, value: object) -> None:
    write_private(path, msgspec.toml.encode(value))


def write_shards(
    root: Path,
    dataset: str,
    table: Table,
    schema: Schema,
    owner_columns: Sequence[str],
    placement: Mapping[str, Sequence[str]],
) -> None:
    """Give each host the rows of its own users, and no others."""
    host_of = {user: name for name, users in placement.items() for user in users}
    hosts = {column: list(map(host_of.get, table.columns[column])) for column in owner_columns}
    for name, rows in rows_by_owner(
        replace(table, columns=hosts), owner_columns, placement
    ).items():
        write_data(root / name, dataset, table.take(rows), schema)


def write_data(folder: Path, dataset: str, table: Table, schema: Schema) -> None:
    path = folder / DATA_FOLDER / f"{dataset}{SHARD_SUFFIX}"
    write_shard(path, table, schema)
    path.with_suffix(".csv").unlink(missing_ok=True)  # an earlier deal's, which this one replaces


def _private_folder(path: Path) -> Path:
    path.mkdir(parents=True, exist_ok=True)
    path.chmod(0o700)
    return path
