"""A host's own part of a plan, so that a device does not download the whole roster.

A part has what is common to all hosts, and the entries of this host and of those that carry its
terminals' friends. The operator signs each part together with its host's name. The collector cuts
the same parts from the whole plan and hands them out, so it can neither change one nor give one to
another host. A host knows no terminal outside its part, and takes no request from one.
"""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.runtime.wire.index import Index, PackedIndex, pack_index
from veilmesh.protocols.runtime.wire.plan import Placement, Plan, SignedPlan

T = TypeVar("T")


class PartSignatures(msgspec.Struct, frozen=True, array_like=True):
    """What the collector needs to hand out parts. A host that is not named gets the whole plan."""

    by_host: dict[str, bytes] = {}
    indexed: bool = False  # whether terminals can look up any user's place


class _Common(msgspec.Struct, frozen=True, array_like=True):
    plan: Plan  # without its users, hosts and friends
    size: int
    index: PackedIndex | None


class _Host(msgspec.Struct, frozen=True, array_like=True, gc=False):
    name: str
    address: str
    users: dict[int, str]
    others: list[str]


class _Own(msgspec.Struct, frozen=True, array_like=True, gc=False):
    hosts: list[_Host]
    friends: dict[int, Sequence[int]] | None


class Parts:
    """Cuts a plan. The operator and the collector must get the same bytes."""

    def __init__(self, plan: Plan, *, indexed: bool) -> None:
        bare = msgspec.structs.replace(plan, users=[], hosts=[], friends=None)
        index = pack_index(plan.users) if indexed else None
        self.common = encode(_Common(bare, len(plan.users), index))
        self._plan = plan

    @cached_property
    def _host_of(self) -> dict[int, Placement]:
        return {terminal: host for host in self._plan.hosts for terminal in host.terminals}

    def own(self, host: Placement) -> bytes:
        plan, known, friends = self._plan, {host.name: host}, None
        if plan.friends is not None:
            friends = {terminal: plan.friends[terminal] for terminal in host.terminals}
            others = (self._host_of[friend] for each in friends.values() for friend in each)
            known |= {other.name: other for other in others}
        hosts = [
            _Host(each.name, each.address, {t: plan.users[t] for t in each.terminals}, each.others)
            for each in known.values()
        ]
        return encode(_Own(hosts, friends))


def part_to_sign(host: str, common_digest: bytes, own: bytes) -> bytes:
    return encode((host, common_digest, own))


def common_digest(common: bytes) -> bytes:
    """Signed in place of the common bytes, which hold the catalogue and are hashed only once."""
    return hashlib.sha256(common).digest()


class _Excerpt(Sequence[T]):
    """A list of which only some entries are known."""

    def __init__(self, known: Mapping[int, T], size: int) -> None:
        self._known, self._size = known, size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, terminal: Any) -> Any:
        if terminal not in self._known:
            raise unknown_terminal(terminal)
        return self._known[terminal]


class _Roster(_Excerpt[str]):
    places: Mapping[str, int]


def unknown_terminal(terminal: int) -> Refused:
    return Refused(f"terminal number {terminal} is not in this process's part of the plan")


def open_part(signed: SignedPlan) -> Plan:
    """The plan as far as this host knows it. The caller has checked the signature."""
    common, own = decode(signed.plan, _Common), decode(signed.part, _Own)
    known = {terminal: user for host in own.hosts for terminal, user in host.users.items()}
    users = _Roster(known, common.size)
    if common.index is None:
        users.places = {user: terminal for terminal, user in known.items()}
    else:
        users.places = Index(common.index, common.size)
    hosts = [
        Placement(name=host.name, address=host.address, terminals=[*host.users], others=host.others)
        for host in own.hosts
    ]
    friends: Sequence[Sequence[int]] | None
    friends = None if own.friends is None else _Excerpt(own.friends, common.size)
    return msgspec.structs.replace(common.plan, users=users, hosts=hosts, friends=friends)


def places_of(plan: Plan) -> Mapping[str, int]:
    """The inverse of its `users`."""
    if isinstance(plan.users, _Roster):
        return plan.users.places
    return {user: terminal for terminal, user in enumerate(plan.users)}
