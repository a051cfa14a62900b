"""A run's plan. The operator signs it, so the collector that relays it cannot change a word."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Annotated

import msgspec

from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.party import KEYSERVER_NAMES
from veilmesh.protocols.core.records import Record

# Both become file names on a host.
RunId = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{16}\Z")]
NAME_PATTERN = r"\A[A-Za-z0-9][A-Za-z0-9_-]{0,62}\Z"
Name = Annotated[str, msgspec.Meta(pattern=NAME_PATTERN)]

RELAYED = ""  # the address of a host that only calls out

TERMINALS_A_SECOND = 1000  # a host answers about ten times as many, if their work is light


def users_digest(users: Iterable[str]) -> str:
    """What a host's certificate holds in place of its, possibly very long, list of users."""
    return hashlib.sha256(encode(sorted(users))).hexdigest()


class Member(Record, frozen=True, kw_only=True):
    """A host as the key server enrolled it."""

    name: Name
    address: str
    users: list[str]  # all that its certificate names
    datasets: dict[str, list[str]]  # those it holds, each with the users who are in it


class Placement(Record, frozen=True, kw_only=True):
    name: Name
    address: str
    terminals: list[int]
    others: list[str] = []  # users that its certificate names and this run leaves out


class Limits(Record, frozen=True, kw_only=True):
    quorum: float = 0.5
    deadline: float = 120.0  # seconds for any answer, besides the allowance for slow work
    patience: float = 15.0  # seconds of silence after which a process counts as lost
    timeout: float = 86_400.0  # seconds for the whole run


class Plan(Record, frozen=True, kw_only=True):
    """On a host that was sent only its part, `users`, `hosts` and `friends` are incomplete."""

    id: RunId
    protocol: str
    dataset: Name
    settings: bytes
    catalogue: bytes
    users: Sequence[str]
    hosts: list[Placement]
    limits: Limits
    expires: float  # on the operator's clock; so that a plan cannot be held back and run later
    friends: Sequence[Sequence[int]] | None = None
    more_keyservers: list[str] = []  # the addresses of the second and later ones
    # The settings of its scoring. Left out when unset, so that an older plan's parts cut alike.
    holdout: bytes | msgspec.UnsetType = msgspec.UNSET

    @property
    def further_servers(self) -> dict[str, str]:
        """Their addresses by name. Every process knows where the first key server is."""
        return dict(zip(KEYSERVER_NAMES[1:], self.more_keyservers, strict=False))

    @property
    def keyservers(self) -> list[str]:
        return [KEYSERVER_NAMES[0], *self.further_servers]

    @property
    def deadline(self) -> float:
        """Seconds for any answer. A host's terminals answer in turn, so a full one gets longer."""
        fullest = max((len(host.terminals) for host in self.hosts), default=0)
        return self.limits.deadline + fullest // TERMINALS_A_SECOND

    @property
    def issued(self) -> float:
        return self.expires - self.limits.timeout

    def certified_digest(self, host: Placement) -> str:
        """What a host's certificate must hold, if it may speak for the terminals placed on it."""
        return users_digest([*(self.users[terminal] for terminal in host.terminals), *host.others])


class SignedPlan(Record, frozen=True, kw_only=True):
    plan: bytes
    certificate: bytes
    signature: bytes
    part: bytes = b""  # one host's own; `plan` is then what all the parts have in common
