"""What links would add to each terminal's messages, if it were a device with links of its own.

A device keeps a link to each server, and dials each terminal that it asks or waits for. Every
frame fills TLS records of its own. Each end of a link sends a heartbeat in every period in which it
sent nothing else. So a host charges its terminals for all their heartbeats, and whoever sends a
message takes one off. The operator adds up what all processes counted, and the set-up.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from veilmesh.protocols.runtime.wire.frames import WIRE_VERSION, Beat, Hello, Sealed
from veilmesh.protocols.runtime.wire.framing import record_overhead, wire_size

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.session import Session

_BEAT = wire_size(Beat())
_SEALED_BEAT = wire_size(Sealed(bytes(8), bytes(18)))
_SEALING_HELLO = wire_size(Hello(WIRE_VERSION, bytes(32), bytes(64)))


class DeviceLinks:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._beats = 0  # since the meter was last brought up to date
        self._dialled: set[tuple[int, int]] = set()
        self._links: Counter[int] = Counter()  # to and from other terminals
        self._spoke: defaultdict[int, set[int]] = defaultdict(set)  # in this period, by sender

    def sent(self, sender: int, recipients: Sequence[int], size: int) -> None:
        self._spoke[sender].update(recipients)
        self._add(sender, recipients, record_overhead(size))

    def dial(self, caller: int, other: int) -> None:
        if caller >= 0 and other >= 0 and (caller, other) not in self._dialled:
            self._dialled.add((caller, other))
            self._links.update((caller, other))
            opening = self._session.node.handshake_bytes + 2 * _SEALING_HELLO
            self._add(caller, (other,), opening - 2 * _SEALED_BEAT * self._beats)

    def beat(self) -> None:
        self._beats += 1
        for sender, recipients in self._spoke.items():
            for recipient in recipients:
                sealed = sender >= 0 and recipient >= 0
                self._add(sender, (recipient,), -(_SEALED_BEAT if sealed else _BEAT))
        self._spoke.clear()

    def update_meter(self) -> None:
        beats, self._beats = self._beats, 0
        counts = self._session.meter.link_overhead
        ends = 2 * (len(self._session.plan.keyservers) + 1)  # of its links to the servers
        for terminal in self._session.parties:
            if terminal >= 0:
                counts[terminal] = counts.get(terminal, 0) + beats * ends * _BEAT
        for terminal, links in self._links.items():
            counts[terminal] += beats * links * 2 * _SEALED_BEAT

    def _add(self, sender: int, recipients: Sequence[int], size: int) -> None:
        counts = self._session.meter.link_overhead
        if sender >= 0:
            counts[sender] = counts.get(sender, 0) + size * len(recipients)
        if recipients[0] >= 0:
            for terminal in recipients:
                counts[terminal] = counts.get(terminal, 0) + size
