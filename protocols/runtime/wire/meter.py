"""What a run cost one process. The sender counts each message, as it is written."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import msgspec

from veilmesh.protocols.core.party import COLLECTOR, KEYSERVERS, role_of

K = TypeVar("K")

REJECTION_KINDS = 32
INVALID_ANSWER = "their answers were invalid"
FAILED_PROOF = "their proofs failed"
INVALID_REQUEST = "their requests were invalid"

_ROLES = (0, *reversed(KEYSERVERS), COLLECTOR)  # in this order, each is its own index
_LINKS = [[f"{role_of(sender)}>{role_of(to)}" for to in _ROLES] for sender in _ROLES]


class Meter(msgspec.Struct, kw_only=True):
    """All but `wire_bytes` count as if each terminal were its own device."""

    wire_bytes: int = 0
    messages: int = 0
    by_link: dict[str, int] = {}
    by_type: dict[str, int] = {}
    by_terminal: dict[int, int] = {}  # sent and received
    link_overhead: dict[int, int] = {}  # by terminal: TLS records, links to others, heartbeats
    work: dict[str, int] = {}
    cpu_s: float = 0.0
    restarts: int = 0
    rejected: dict[str, int] = {}  # what it threw out, such as links cut for one cause
    set_aside: dict[str, set[int]] = {}  # the terminals that it disbelieved or barred, by reason

    def put_aside(self, parties: Iterable[int], why: str) -> None:
        if terminals := {int(party) for party in parties if party >= 0}:
            self.set_aside.setdefault(why, set()).update(terminals)

    def reject(self, what: str) -> None:
        """Others choose what there is to reject, so the kinds are bounded in number."""
        if what not in self.rejected and len(self.rejected) >= REJECTION_KINDS:
            what = "others"
        self.rejected[what] = self.rejected.get(what, 0) + 1

    def count(self, senders: Sequence[int], to: Sequence[int], kind: str, size: int) -> None:
        """A message of `size` bytes from each sender to each recipient. Each side has one role."""
        messages, link = len(senders) * len(to), _LINKS[min(senders[0], 0)][min(to[0], 0)]
        self.messages += messages
        self.by_link[link] = self.by_link.get(link, 0) + size * messages
        self.by_type[kind] = self.by_type.get(kind, 0) + size * messages
        add_to_terminals(self.by_terminal, senders, to, size)

    def add(self, other: "Meter") -> None:
        self.wire_bytes += other.wire_bytes
        self.messages += other.messages
        self.cpu_s += other.cpu_s
        self.restarts += other.restarts
        _add_counts(self.by_link, other.by_link)
        _add_counts(self.by_type, other.by_type)
        _add_counts(self.by_terminal, other.by_terminal)
        _add_counts(self.link_overhead, other.link_overhead)
        _add_counts(self.work, other.work)
        _add_counts(self.rejected, other.rejected)
        for why, terminals in other.set_aside.items():
            self.put_aside(terminals, why)


def add_to_terminals(
    totals: dict[int, int], senders: Sequence[int], recipients: Sequence[int], size: int
) -> None:
    """`size` bytes from each sender to each recipient, at whichever ends are terminals."""
    for parties, amount in ((senders, size * len(recipients)), (recipients, size * len(senders))):
        for terminal in parties if parties[0] >= 0 else ():
            totals[terminal] = totals.get(terminal, 0) + amount


def _add_counts(totals: dict[K, int], more: Mapping[K, int]) -> None:
    for key, amount in more.items():
        totals[key] = totals.get(key, 0) + amount
