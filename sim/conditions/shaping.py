"""Each terminal's own link and faults, played by its host.

Every draw is keyed by the terminal and the message, so none depends on the order of arrival, on
the engine or on the number of hosts.
"""

import hashlib
import math
import struct
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.party import COLLECTOR
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.runtime.probes.last_mile import LastMile, Leg
from veilmesh.protocols.runtime.probes.trace import Span
from veilmesh.sim.conditions.links import Device, Links

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.session import Session

PACKET_BYTES = 1448
HEADER_BYTES = 52  # IP and TCP, in each packet
RETRANSMISSION_S = 0.2  # Linux's least timeout, for a loss that no later packet reveals
_PACKETS_THAT_REVEAL_A_LOSS = 4
_DRAWS = struct.Struct("<16I")


class LinkConditions(msgspec.Struct, frozen=True, kw_only=True):
    """All that a host needs to play the conditions."""

    key: bytes
    links: Links | None = None
    dropout: float = 0.0
    churn: float = 0.0
    outage: float = 5.0


class Shaper(LastMile):
    def __init__(self, link_conditions: LinkConditions, session: "Session") -> None:
        self._weather, self._session, self._machine = link_conditions, session, session.node.machine
        self._links = link_conditions.links or Links(name="", devices={"": Device()})
        self._devices = list(self._links.devices.values())
        shares = np.cumsum([device.share for device in self._devices])
        self._class = np.searchsorted(shares / shares[-1], self._ranks("devices"))
        self._straggles = self._ranks("stragglers") < self._links.stragglers.share
        self._doomed = self._ranks("dropout") < link_conditions.dropout
        self._questions = session.protocol.questions(session.settings)
        self._asked: dict[int, set[tuple[int, str]]] = {}
        self._gone_at: dict[int, float] = {}
        self._busy_until: dict[tuple[int, bool], float] = {}
        self._began: float | None = None

    def _ranks(self, purpose: str) -> "np.ndarray[tuple[int], np.dtype[np.float64]]":
        """Evenly spread over (0, 1) in a random order, so that shares come out exact."""
        terminals = len(self._session.plan.users)
        return (Random(self._weather.key).child(purpose).permutation(terminals) + 0.5) / terminals

    def _uniforms(self, *labels: object) -> list[float]:
        digest = hashlib.blake2b(encode(labels), key=self._weather.key).digest()
        return [(word + 0.5) / 2**32 for word in _DRAWS.unpack(digest)]

    def carry(self, leg: Leg, arrive: Callable[[], None], lose: Callable[[str], None]) -> None:
        now, patience = self._machine.now(), self._session.plan.limits.patience
        if self._has_dropped_out(leg, now):
            noticed = self._gone_at[leg.terminal] + patience
            self._after(noticed - now, partial(lose, "it dropped out"))
            return
        left, back = self._outage(leg.terminal, now, patience)
        if back - left > patience:
            self._after(left + patience - now, partial(lose, f"it was offline for {patience:g} s"))
            return
        arrival = self._arrival(leg, back)
        if tracer := self._session.tracer:
            tracer.spans.append(Span("wire", leg.terminal, leg.call, now, arrival, leg.size))
        self._after(arrival - now, arrive)

    def _after(self, seconds: float, callback: Callable[[], None]) -> None:
        session = self._session

        def unless_over() -> None:
            if not (session.node.stopped or session.ended.is_set()):
                callback()

        self._machine.later(max(seconds, 0.0), unless_over)

    def _has_dropped_out(self, leg: Leg, now: float) -> bool:
        terminal, call = leg.terminal, leg.call
        if self._doomed[terminal] and call.asker == COLLECTOR and not leg.leaving:
            asked = self._asked.setdefault(terminal, set())
            asked.add((call.round, call.step))
            if len(asked) > self._questions * self._uniforms("dropout", terminal)[0]:
                self._gone_at.setdefault(terminal, now)
        return terminal in self._gone_at

    def _outage(self, terminal: int, now: float, patience: float) -> tuple[float, float]:
        """When the terminal went offline and will be back; both are `now` if it is online.

        Its time is cut into spells of `outage` seconds, and each is offline with chance `churn`.
        """
        churn, spell = self._weather.churn, self._weather.outage
        if not churn:
            return now, now
        if self._began is None:
            self._began = now
        origin = self._began - spell * self._uniforms("phase", terminal)[0]

        def offline(number: int) -> bool:
            return self._uniforms("churn", terminal, number)[0] < churn

        first = last = int((now - origin) // spell)
        if not offline(first):
            return now, now
        while first > 0 and offline(first - 1):
            first -= 1
        while (last - first) * spell <= patience and offline(last + 1):
            last += 1
        return max(origin + first * spell, self._began), origin + (last + 1) * spell

    def _device(self, terminal: int) -> tuple[Device, float]:
        slowdown = self._links.stragglers.slowdown if self._straggles[terminal] else 1.0
        return self._devices[self._class[terminal]], slowdown

    def _delay(self, terminal: int, other: int) -> float:
        """One way: that of the slower end, and the distance between their regions."""
        device, slowdown = self._device(terminal)
        delay, region = device.delay_ms * slowdown, self._links.servers
        if other >= 0:
            theirs, their_slowdown = self._device(other)
            delay, region = max(delay, theirs.delay_ms * their_slowdown), theirs.region
        return (delay + (self._links.distance_ms(device.region, region) or 0.0)) / 1000

    def _arrival(self, leg: Leg, start: float) -> float:
        call, terminal, leaving, size = leg
        other = call.recipient if terminal == call.asker else call.asker
        if self._session.is_relayed(other):
            other = COLLECTOR  # each end plays its own hop
        device, slowdown = self._device(terminal)
        packets = -(-size // PACKET_BYTES)
        bits = 8 * (size + packets * HEADER_BYTES) / (1 - device.loss)
        rate = 1e6 * (device.up_mbps if leaving else device.down_mbps) / slowdown
        # A device's messages queue behind each other on its link.
        sent = max(start, self._busy_until.get((terminal, leaving), start)) + bits / rate
        self._busy_until[terminal, leaving] = sent

        delay = self._delay(terminal, other)
        # Between two terminals, the receiver's host plays the way from one to the other.
        arrival = sent if leaving and other >= 0 else sent + delay
        jitter, *tries = self._uniforms(call[:3], call.recipient, terminal, leaving)
        arrival -= math.log(jitter) * device.jitter_ms * slowdown / 1000
        for draw in tries:
            if draw < (1 - device.loss) ** packets:
                break
            arrival += 2 * delay + RETRANSMISSION_S * (packets < _PACKETS_THAT_REVEAL_A_LOSS)
            packets = max(1, round(packets * device.loss))
        return arrival
