"""The authority's side of a key's life: inviting, certifying, rotating and revoking."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from veilmesh.peers.policy import Policy
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError, listed
from veilmesh.protocols.runtime.folder import NodeConfig, sync_folder
from veilmesh.protocols.runtime.identity import CERTIFICATE_FILE, Identity, read_certificate
from veilmesh.protocols.runtime.wire.plan import RELAYED, Member, users_digest
from veilmesh.sim.cluster.folders import AUTHORITY_FOLDER, in_roster_order
from veilmesh.sim.cluster.keys import install_certificate, make_next_key
from veilmesh.sim.cluster.roles import role_of_process
from veilmesh.sim.deploy.courier import visit
from veilmesh.sim.deploy.papers import Certified, Invitation, Renewal, Request, write_paper
from veilmesh.sim.deploy.records import (
    check_new_name,
    check_register_is_latest,
    folders_beside,
    hold_authority,
    open_authority,
)
from veilmesh.sim.deploy.register import REGISTER_FILE, Invited, Register


@dataclass(frozen=True)
class Delivery:
    """Who has the latest list. Those whom it revokes are left out."""

    sequence: int
    confirmed: list[str]
    filed: list[str]  # it is in their folders, and they have not said that they have read it
    lacking: list[str]
    failed: dict[str, str]  # why each server did not confirm it

    @property
    def reached_nobody(self) -> bool:
        return not self.confirmed and not self.failed.keys() & set(self.filed)


@contextmanager
def open_office(root: Path) -> Iterator["Office"]:
    if not (root / AUTHORITY_FOLDER / REGISTER_FILE).exists():
        raise InputError(
            f"{root} holds no cluster's authority; give --cluster the folder that `init` made"
        )
    with hold_authority(root):
        yield Office(root)


class Office:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.register = Register.read(root / AUTHORITY_FOLDER)
        self._authority = open_authority(root)
        self._known = self._authority.revocations

    def role_of(self, name: str) -> str:
        register = self.register
        if name in register.servers:
            return role_of_process(name)
        if name in register.operators:
            return "operator"
        if name in register.peers:
            return "host"
        names = [*register.servers, *register.operators, *register.peers]
        alive = [each for each in names if each not in self._known.revoked]
        raise InputError(f"the cluster has no {name}; it has {listed(alive, 12)}")

    def invite(
        self, name: str, users: Sequence[str], policy_changes: Mapping[str, Any], out: Path
    ) -> Invitation:
        """It takes the place of any unanswered invitation of that name."""
        check_register_is_latest(self._root, self._known)  # before the invitation is written
        register = self.register
        if name not in register.peers:
            register.invited.pop(name, None)
        check_new_name(name, register, self._known)
        users, holders = in_roster_order(list(set(users or [name]))), register.holders()
        for user in users:
            if (holder := holders.get(user)) is None:
                continue
            if holder not in self._known.revoked:
                raise InputError(f"the user {user} already has a terminal on {holder}")
            if "budget" not in policy_changes:
                raise InputError(
                    f"what {user} has spent is in the ledger of {holder}, which was revoked, and a "
                    "new device starts with none. Give --budget what is left of it"
                )
        usual = {"protocols": list(registry.LOCATIONS), **register.demands()}
        invitation = Invitation(
            name=name,
            nonce=os.urandom(16).hex(),
            authority=self._authority.certificate.decode(),
            users=users,
            node=NodeConfig(
                keyserver=register.keyserver, collector=register.collector, outbound_only=True
            ),
            policy=Policy(**{**usual, **policy_changes}),
        )
        register.invited[name] = Invited(digest=write_paper(out, invitation), users=users)
        self._save_register()
        return invitation

    def certify(self, request: Request, fingerprint: str, out: Path) -> Delivery | None:
        """Returns the delivery of the list, if this is what retires an older key."""
        register, name = self.register, request.name
        key = request.proven_key()
        if not request.has_fingerprint(fingerprint):
            raise InputError(
                "that is not the fingerprint of this request. Check what you typed; if it is what "
                "the device shows, the request was swapped on its way"
            )
        if (invited := register.invited.get(name)) is None:
            raise InputError(f"{name} has no open invitation")
        if invited.digest != request.invitation:
            raise InputError(
                f"the request answers another invitation than the latest to {name}: an older one, "
                "or one that was altered on its way"
            )
        if invited.key not in (b"", request.key):
            raise InputError(f"the invitation to {name} has been used, for another key")
        floor = self._known.floors.get(name, 0)
        if invited.generation < floor:
            raise InputError(f"the key of {name} has been replaced since this invitation")
        role = self.role_of(name) if invited.generation else "host"
        users = register.peers[name].users if name in register.peers else invited.users
        certificate = self._authority.certify(
            key, name, role, users_digest(users), invited.generation
        )
        if role == "host" and name not in register.peers:
            self._take_from_revoked_peers(users)
            register.peers[name] = Member(name=name, address=RELAYED, users=users, datasets={})
            register.own_keys.append(name)
        register.invited[name] = replace(invited, key=request.key)
        self._save_register()  # first, so that no crash leaves a used invitation open
        if is_news := invited.generation > floor:
            self._authority.refuse(floors={name: invited.generation})
        lists = self._known.lists
        write_paper(out, Certified(name=name, certificate=certificate.decode(), revocations=lists))
        return self.deliver() if is_news else None

    def _take_from_revoked_peers(self, users: Sequence[str]) -> None:
        moved, peers = set(users), self.register.peers
        for name in self._known.revoked & peers.keys():
            stay = [user for user in peers[name].users if user not in moved]
            peers[name] = replace(peers[name], users=stay, datasets={})

    def rotate(self, name: str, out: Path, *, at_once: bool) -> tuple[bool, Delivery | None]:
        """Returns whether the folder was at hand. If it was not, `out` is an invitation."""
        role = self.role_of(name)
        self._catch_up()
        if name in self._known.revoked:
            raise InputError(f"{name} was revoked, which is for good; {way_back(role)}")
        folder = self._root / name
        is_at_hand = folder in folders_beside(self._root) and (folder / CERTIFICATE_FILE).exists()
        # From the clock, so that an authority restored from a backup does not use a number twice.
        generation = max(time.time_ns() // 10**6, self._known.floors.get(name, 0) + 1)
        if is_at_hand:
            old = Identity.of(read_certificate(folder / CERTIFICATE_FILE))
            if (old.name, old.role) != (name, role):
                raise InputError(f"{folder} holds the credentials of {old.name}, not of {name}")
            generation = max(generation, old.generation + 1)
            digest = users_digest(self.register.peers[name].users if role == "host" else [])
            if old.users_digest != digest:
                raise InputError(f"{folder} has other users than the authority's register gives it")
            key = make_next_key(folder)
            install_certificate(
                folder, self._authority.certify(key, name, role, digest, generation)
            )
        else:
            authority = self._authority.certificate.decode()
            renewal = Renewal(name=name, nonce=os.urandom(16).hex(), authority=authority)
            digest = write_paper(out, renewal)
            self.register.invited[name] = Invited(digest=digest, generation=generation)
            self._save_register()
            if not at_once:
                return False, None
        self._authority.refuse(floors={name: generation})
        return is_at_hand, self.deliver()

    def revoke(self, name: str) -> Delivery | None:
        """Returns None if there was only an invitation to withdraw."""
        register = self.register
        if (invited := register.invited.get(name)) and not invited.key and not invited.generation:
            del register.invited[name]
            self._save_register()
            return None
        if self.role_of(name) not in ("host", "operator"):
            raise InputError(
                f"{name} is a server, and the cluster cannot do without it; "
                f"`veilmesh rotate {name}` shuts out its present key"
            )
        if name in self._known.revoked:
            raise InputError(
                f"{name} is already revoked; `veilmesh revoke --resend` delivers the list again"
            )
        self._authority.refuse([name])
        self._save_list()  # before any wait
        self._catch_up()
        return self.deliver()

    def _catch_up(self) -> None:
        """The servers may know of lists that a backup of this folder does not."""
        visit(self._authority, self.register.servers)

    def deliver(self) -> Delivery:
        if not self._known.digest:
            raise InputError("nothing has been revoked or rotated, so there is no list to deliver")
        if len(self._known.lists) > 1:
            self._authority.refuse()
        filed = self._save_list()
        sent, visits = self._known.digest, visit(self._authority, self.register.servers)
        if self._known.digest != sent:
            return self.deliver()
        register, confirmed = self.register, {*visits.servers}
        confirmed |= visits.hosts & register.peers.keys()
        everyone = [*register.servers, *register.operators, *register.peers]
        everyone = [name for name in everyone if name not in self._known.revoked]
        return Delivery(
            sequence=self._known.sequence,
            confirmed=[name for name in everyone if name in confirmed],
            filed=[name for name in everyone if name in filed - confirmed],
            lacking=[name for name in everyone if name not in filed | confirmed],
            failed=visits.failed,
        )

    def _save_list(self) -> set[str]:
        """Returns the names of the folders that now have it."""
        self._known.write(self._root / AUTHORITY_FOLDER)
        filed = set()
        for folder in folders_beside(self._root):
            with suppress(OSError):  # it is then reported as lacking
                self._known.write(folder)
                filed.add(folder.name)
        return filed

    def _save_register(self) -> None:
        check_register_is_latest(self._root, self._known)
        for folder in self.register.write_copies(self._root):
            sync_folder(folder)

    def stale_operators(self) -> list[str]:
        """Those whose folders have moved, and so have an older copy of the register."""
        alive = set(self.register.operators) - self._known.revoked
        return sorted(name for name in alive if not (self._root / name).is_dir())


def way_back(role: str) -> str:
    if role == "operator":
        return "`veilmesh init --operator NAME` makes a new operator"
    return "`veilmesh invite NAME --user USER --budget LEFT` lets a user back in on a new device"
