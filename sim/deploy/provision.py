"""Setting up a standing cluster's folders, and adding to them. No store is ever replaced."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from veilmesh.peers.holdings import DATA_FOLDER, USERS_FILE, Users
from veilmesh.peers.policy import POLICY_FILE, Policy
from veilmesh.peers.tables import read_table
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.description import ORGANISATIONS, Noise, Protocol
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.protocols.core.party import KEYSERVER_NAMES
from veilmesh.protocols.core.schemas import ACTIVITY, FEEDBACK
from veilmesh.protocols.core.tables import Schema, Table
from veilmesh.protocols.runtime.folder import NodeConfig, read_toml, sync_folder
from veilmesh.protocols.runtime.identity import CERTIFICATE_FILE
from veilmesh.protocols.runtime.machine import split_address
from veilmesh.protocols.runtime.wire.plan import RELAYED, Member
from veilmesh.sim.cluster.folders import (
    AUTHORITY_FOLDER,
    Issuer,
    in_roster_order,
    write_data,
    write_shards,
    write_toml,
)
from veilmesh.sim.cluster.roles import role_of_process
from veilmesh.sim.deploy.records import (
    check_name,
    check_new_name,
    check_register_is_latest,
    check_unrevoked,
    hold_authority,
    open_authority,
)
from veilmesh.sim.deploy.register import REGISTER_FILE, Dealt, Register
from veilmesh.sim.tasks import SideInputs, find_task
from veilmesh.sim.tasks.base import Task

DEFAULT_KEYSERVER = "127.0.0.1:7401"
DEFAULT_COLLECTOR = "127.0.0.1:7402"
_FURTHER_PORT, _PEER_PORT = 7403, 7411
_RESERVED = (AUTHORITY_FOLDER, "operator")


class Provisioner:
    """Changes are only planned, and nothing is written until `apply`."""

    def __init__(self, root: Path, keyserver: str | None, collector: str | None) -> None:
        self._root = root
        self._founded = (root / AUTHORITY_FOLDER / REGISTER_FILE).exists()
        if self._founded:
            self.register = Register.read(root / AUTHORITY_FOLDER)
            _check_unmoved("keyserver", self.register.keyserver, keyserver)
            _check_unmoved("collector", self.register.collector, collector)
        elif issued := [path.parent for path in root.glob(f"*/{CERTIFICATE_FILE}")]:
            raise InputError(f"{issued[0]} belongs to a cluster whose authority is not in {root}")
        else:
            self.register = Register(
                keyserver=keyserver or DEFAULT_KEYSERVER, collector=collector or DEFAULT_COLLECTOR
            )
        for address in (self.register.keyserver, self.register.collector):
            split_address(address)
        self._register_as_read = msgspec.json.encode(self.register)
        self._authority = open_authority(root) if self._founded else None
        self._known = self._authority.revocations if self._authority else None
        self._revoked = self._known.revoked if self._known else frozenset()
        self._had_operators = list(self.register.operators) if self._founded else []
        self.left_out: list[str] = []  # users whose rows were not dealt
        self._issued = dict(self.register.peers)
        self._had_servers = list(self.register.servers) if self._founded else []
        self._touched: list[str] = []
        self._shards: list[tuple[Any, ...]] = []
        self._whole_tables: list[tuple[Path, str, Table, Schema]] = []

    def set_servers(self, count: int | None, further: Sequence[str], noise: Noise | None) -> None:
        """`further` are the addresses of the second and later key servers, as far as given."""
        register = self.register
        issued = register.more_keyservers
        if count is None:
            count = 1 + max(len(issued), len(further))
        if not 1 <= count <= len(KEYSERVER_NAMES):
            raise InputError(f"--keyservers must be from 1 to {len(KEYSERVER_NAMES)}, not {count}")
        if count <= len(further):
            raise InputError(f"--keyservers is {count}, and {len(further) + 1} addresses are given")
        if count <= len(issued):
            raise InputError(
                f"the cluster has {len(issued) + 1} key servers, and init removes none; to use "
                "fewer, give --keyservers to submit"
            )
        for at, name in enumerate(KEYSERVER_NAMES[1:count]):
            given = further[at] if at < len(further) else None
            if at < len(issued):
                _check_unmoved(name, issued[at], given)
            elif name in map(str.lower, register.peers):
                raise InputError(f"a peer is called {name}, which the key server would be too")
            else:
                issued.append(self._unused(given, _FURTHER_PORT))
        register.noise = noise or register.noise

    def add_operator(self, name: str) -> None:
        check_unrevoked(name, self._known)
        if name not in self.register.operators:
            check_new_name(name, self.register, self._known)
            if (self._root / name / CERTIFICATE_FILE).exists():
                raise InputError(f"{self._root / name} is in use")
            self.register.operators.append(name)

    def operators(self) -> list[str]:
        return [name for name in self.register.operators if name not in self._revoked]

    def _is_out_of_reach(self, name: str) -> bool:
        """Whether a peer is revoked, or made its own key. Nothing is written for either."""
        is_only_invited = name in self.register.invited and name not in self.register.peers
        return name in self._revoked or name in self.register.own_keys or is_only_invited

    def _unused(self, address: str | None, first_port: int) -> str:
        taken = {*self.register.servers.values()}
        taken |= {peer.address for peer in self.register.peers.values()}
        free = (f"127.0.0.1:{port}" for port in range(first_port, 65536))
        address = address or next(local for local in free if local not in taken)
        split_address(address)
        if address in taken:
            raise InputError(f"{address} is already the address of another process")
        return address

    def add_peer(self, name: str, address: str | None, users: Sequence[str] = ()) -> None:
        """With None, a new peer gets the next free port here; with `RELAYED`, no address."""
        if check_name(name, "the peer name").lower() in (*_RESERVED, *self.register.servers):
            raise InputError(f"a peer cannot be called {name}")
        peers = self.register.peers
        check_unrevoked(name, self._known)
        if self._is_out_of_reach(name):
            raise InputError(f"{name} was invited to make its own key, so `init` leaves it alone")
        if name in self.register.operators:
            raise InputError(f"an operator is called {name}")
        if name in peers:
            _check_unmoved(name, peers[name].address, address)
        else:
            address = RELAYED if address == RELAYED else self._unused(address, _PEER_PORT)
            peers[name] = Member(name=name, address=address, users=[], datasets={})
        holder = self.register.holders()
        for user in users:
            if holder.get(user) in self._revoked:
                raise InputError(
                    f"what {user} has spent is in the ledger of {holder[user]}, which was revoked; "
                    "`veilmesh invite --budget` lets the user back in with what is left"
                )
            if holder.get(user, name) != name:
                raise InputError(f"the user {user} already has a terminal on {holder[user]}")
        self._assign(name, users, {})

    def add_usual_peers(self, addresses: Mapping[str, str | None]) -> list[str]:
        """Those that nobody named, so any that is out of reach is passed over. Returns the rest."""
        names = [name for name in addresses if not self._is_out_of_reach(name)]
        for name in names:
            self.add_peer(name, addresses[name])
        return names

    def _assign(self, name: str, users: Sequence[str], datasets: dict[str, list[str]]) -> None:
        check_unrevoked(name, self._known)
        if name in self._issued and not (self._root / name / CERTIFICATE_FILE).exists():
            raise InputError(
                f"{name} was issued before, and its folder is not in {self._root}. Bring it back: "
                "a new one would have an empty ledger"
            )
        peer = self.register.peers[name]
        self.register.peers[name] = msgspec.structs.replace(
            peer,
            users=in_roster_order(list({*peer.users, *users})),
            datasets=peer.datasets | datasets,
        )
        if name not in self._touched:
            self._touched.append(name)

    def deal(
        self,
        dataset: str,
        data: Path | Table,
        protocol: Protocol[Any],
        settings: Any,
        side: SideInputs,
    ) -> Task:
        """Split a table among the peers just added. A known user stays with their ledger."""
        check_name(dataset, "the data set's name")
        if protocol.partner:
            raise InputError(
                f"the tables of {protocol.name} are not dealt. Add the organisations with --peer A "
                "--peer B and no --data, and start each with `veilmesh peer --data DATASET=FILE`"
            )
        table = data if isinstance(data, Table) else read_table(data, protocol.schema)
        task = find_task(protocol)(table, side, settings, None)
        holder, among = self.register.holders(), list(self._touched)
        placement: dict[str, list[str]] = {
            name: []
            for name, peer in self.register.peers.items()
            if name in among or (dataset in peer.datasets and not self._is_out_of_reach(name))
        }
        for user in in_roster_order([user for user in task.users if user in holder]):
            if self._is_out_of_reach(holder[user]):
                self.left_out.append(user)
            else:
                placement.setdefault(holder[user], []).append(user)
        for user in in_roster_order([user for user in task.users if user not in holder]):
            if not among:
                raise InputError(f"no peer is left to take the user {user}; add one with --peer")
            placement[min(among, key=lambda name: len(placement[name]))].append(user)
        for name, users in placement.items():
            self._assign(name, users, {dataset: users})
        owners = protocol.owners(settings)
        is_log = protocol.schema is FEEDBACK and "rating" not in table.columns
        held = ACTIVITY if is_log else protocol.schema.name
        self.register.dealt[dataset] = Dealt(schema=held, owners=owners)
        self._shards.append((dataset, task.table, protocol.schema, owners, placement))
        return task

    def hand_out(self, dataset: str, tables: Sequence[Table], protocol: Protocol[Any]) -> None:
        """Give each organisation's whole table to its own peer, for an experimenter with both."""
        check_name(dataset, "the data set's name")
        holder = self.register.holders()
        taken = {holder[user] for user in ORGANISATIONS if user in holder}
        free = (name for name in self._touched if name not in taken)
        homes = [holder.get(user) or next(free, "") for user in ORGANISATIONS]
        if not all(homes) or len(set(homes)) < len(homes):
            raise InputError(
                f"{protocol.name} needs the users A and B on separate peers, and this cluster "
                "cannot part them; make another"
            )
        for name, peer in self.register.peers.items():
            if dataset in peer.datasets and not self._is_out_of_reach(name):
                self._assign(name, (), {dataset: []})
        for name, user, table in zip(homes, ORGANISATIONS, tables, strict=True):
            self._assign(name, [user], {dataset: [user]})
            self._whole_tables.append((self._root / name, dataset, table, protocol.schema_of(user)))
        self.register.dealt[dataset] = Dealt(schema=protocol.schema.name, owners=())

    def apply(self, policy_changes: Mapping[str, Any]) -> list[str]:
        """Returns the folders that were written."""
        if self._known is None:
            return self._write(policy_changes)
        # Held only now, so that reading a large table does not hold up a revocation.
        with hold_authority(self._root):
            register = msgspec.json.encode(Register.read(self._root / AUTHORITY_FOLDER))
            digest = open_authority(self._root).revocations.digest
            if (register, digest) != (self._register_as_read, self._known.digest):
                raise RunFailed(f"another command has changed {self._root}; run this one again")
            check_register_is_latest(self._root, self._known)
            return self._write(policy_changes)

    def _write(self, policy_changes: Mapping[str, Any]) -> list[str]:
        register = self.register
        config = NodeConfig(keyserver=register.keyserver, collector=register.collector)
        if self._authority:
            issuer = Issuer(self._root, self._authority, config)
        else:
            issuer = Issuer.found_cluster(self._root, config)
            Register(keyserver=config.keyserver, collector=config.collector).write(
                self._root / AUTHORITY_FOLDER
            )
        written = []
        for name, address in (register.servers | dict.fromkeys(self.operators(), "")).items():
            folder, role = self._root / name, role_of_process(name) if address else "operator"
            is_new = name not in (self._had_servers if address else self._had_operators)
            # A folder that is gone has been moved to its machine; an empty one asks to be filled.
            if is_new or (folder.is_dir() and not (folder / CERTIFICATE_FILE).exists()):
                issuer.add(name, role, address)
                written.append(name)
        for name in self._touched:
            self._write_peer(issuer, register.peers[name], policy_changes)
        for shard in self._shards:
            write_shards(self._root, *shard)
        for whole in self._whole_tables:
            write_data(*whole)
        register.write_copies(self._root)
        for name in (AUTHORITY_FOLDER, *written, *self._touched):
            for folder in (self._root / name / DATA_FOLDER, self._root / name):
                if folder.is_dir():
                    sync_folder(folder)
        sync_folder(self._root)
        return written + self._touched

    def new_peers(self) -> list[str]:
        return [name for name in self._touched if name not in self._issued]

    def _write_peer(self, issuer: Issuer, peer: Member, policy_changes: Mapping[str, Any]) -> None:
        folder = self._root / peer.name
        users = Users(users=peer.users, datasets=peer.datasets)
        if peer.name not in self._issued:
            usual = {"protocols": list(registry.LOCATIONS), **self.register.demands()}
            policy = Policy(**{**usual, **policy_changes})
            issuer.add_host(peer.name, users, policy, peer.address)
            return
        if peer.users != self._issued[peer.name].users:
            issuer.authority.issue(folder, peer.name, "host", peer.users)
        write_toml(folder / USERS_FILE, users)
        if policy_changes:
            policy = read_toml(folder / POLICY_FILE, Policy)
            write_toml(folder / POLICY_FILE, msgspec.structs.replace(policy, **policy_changes))


def _check_unmoved(name: str, recorded: str, given: str | None) -> None:
    if given not in (None, recorded):
        place = f"at {recorded}" if recorded else "as outbound-only"
        raise InputError(f"{name} was set up {place}; to move it, edit node.toml instead")
