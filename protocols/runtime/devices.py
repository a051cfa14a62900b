"""What links would add to each terminal's messages, if it were a device with links of its own.

A device keeps a link to each server, and dials each terminal that it asks or waits for. Every
frame fills TLS records of its own. Each end of a link sends a heartbeat in every period in which it
sent nothing else. So a host charges its terminals for all their heartbeats, and whoever sends a
message takes one off. The operator adds up what all processes counted, and the set-up.

A relayed link has no heartbeats. Its records are framed again for the link to the collector.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING

from veilmesh.protocols.core.party import COLLECTOR
from veilmesh.protocols.runtime.wire.frames import (
    WIRE_VERSION,
    Beat,
    Carry,
    Close,
    Hello,
    Open,
    Sealed,
)
from veilmesh.protocols.runtime.wire.framing import (
    CARRY_BYTES,
    record_overhead,
    stream_size,
    wire_size,
)
from veilmesh.protocols.runtime.wire.meter import add_to_terminals

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.session import Session

_BEAT = wire_size(Beat())
_SEALED_BEAT = wire_size(Sealed(bytes(8), bytes(18)))
_SEALING_HELLO = wire_size(Hello(WIRE_VERSION, bytes(32), bytes(64)))
_CARRY_HEADER = stream_size(Carry(0, b""))
_WRITES_TO_OPEN = 4  # the handshake's three flights and the two greetings, of which two go together
_CIRCUIT = (
    wire_size(Open(0, "host-1", False))
    + _WRITES_TO_OPEN * wire_size(Carry(0, b""))
    + wire_size(Close(0))
)

_End = int | None  # of a route: one party, or None for any of some terminals


class DeviceLinks:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._beats = 0  # since the meter was last brought up to date
        self._dialled: set[tuple[int, int]] = set()
        self._links: Counter[int] = Counter()  # to and from other terminals
        # Both list the terminals of each route. Messages are metered in bulk, which is quicker.
        self._unmetered: defaultdict[tuple[_End, _End, str, int], list[int]] = defaultdict(list)
        self._spoke: defaultdict[tuple[_End, _End], set[int]] = defaultdict(set)  # in this period

    def sent(self, sender: int, recipient: int, kind: str, size: int) -> None:
        if recipient >= 0:
            self._unmetered[sender, None, kind, size].append(recipient)
        elif sender >= 0:
            self._unmetered[None, recipient, kind, size].append(sender)
        else:
            self._session.meter.count([sender], [recipient], kind, size)

    def broadcast(self, sender: int, terminals: Iterable[int], kind: str, size: int) -> None:
        self._unmetered[sender, None, kind, size] += terminals

    def _meter_messages(self) -> None:
        for (sender, recipient, kind, size), terminals in self._unmetered.items():
            ends = _ends(sender, recipient, terminals)
            self._session.meter.count(*ends, kind, size)
            self._add(*ends, record_overhead(size))
            if sender is not None and sender >= 0:
                relayed = [*filter(self._session.is_relayed, terminals)]
                terminals = [each for each in terminals if not self._session.is_relayed(each)]
                if relayed:
                    self._add([sender], relayed, _carrying(size))
                    self._spoke[None, COLLECTOR].add(sender)
            if terminals:
                self._spoke[sender, recipient].update(terminals)
        self._unmetered.clear()

    def dial(self, caller: int, other: int) -> None:
        if caller >= 0 and other >= 0 and (caller, other) not in self._dialled:
            self._dialled.add((caller, other))
            opening = self._session.node.handshake_bytes + 2 * _SEALING_HELLO
            if self._session.is_relayed(other):
                self._add([caller], [other], opening + _CIRCUIT)
                return
            self._links.update((caller, other))
            self._add([caller], [other], opening - 2 * _SEALED_BEAT * self._beats)

    def beat(self) -> None:
        self._beats += 1
        self._meter_messages()
        for (sender, recipient), terminals in self._spoke.items():
            sealed = sender is not None and sender >= 0
            self._add(*_ends(sender, recipient, [*terminals]), -(_SEALED_BEAT if sealed else _BEAT))
        self._spoke.clear()

    def update_meter(self) -> None:
        self._meter_messages()
        beats, self._beats = self._beats, 0
        counts = self._session.meter.link_overhead
        ends = 2 * (len(self._session.plan.keyservers) + 1)  # of its links to the servers
        for terminal in self._session.parties:
            if terminal >= 0:
                counts[terminal] = counts.get(terminal, 0) + beats * ends * _BEAT
        for terminal, links in self._links.items():
            counts[terminal] += beats * links * 2 * _SEALED_BEAT

    def _add(self, senders: list[int], recipients: list[int], size: int) -> None:
        add_to_terminals(self._session.meter.link_overhead, senders, recipients, size)


def _carrying(size: int) -> int:
    """What a circuit adds to a frame, on each of its two hops."""
    records = size + record_overhead(size)
    headers = -(-records // CARRY_BYTES) * _CARRY_HEADER
    return headers + record_overhead(records + headers)


def _ends(sender: _End, recipient: _End, terminals: list[int]) -> tuple[list[int], list[int]]:
    return (
        terminals if sender is None else [sender],
        terminals if recipient is None else [recipient],
    )
