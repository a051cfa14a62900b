"""A process's ends of circuits: byte streams that the relay carries over its link to the collector.

An ordinary `Link` runs inside each, so the relay is trusted no more than a network. Such a link has
no heartbeats of its own. The relay says when the far end falls quiet, so that a loop which is held
up, at either end or at the relay, loses nothing. If it lies, the wait ends at its deadline.
"""

import asyncio
from collections import deque
from itertools import count
from typing import TYPE_CHECKING

from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.wire.frames import Carry, CircuitFrame, Close, Credit, Open, Quiet
from veilmesh.protocols.runtime.wire.framing import CARRY_BYTES, WINDOW_BYTES

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.endpoint import Endpoint

RELAY = "collector"
QUIET_BEATS = 3  # a live process is heard more often


class Circuit(asyncio.Transport):
    def __init__(self, owner: "Circuits", trunk: Link, opening: Open, link: Link) -> None:
        super().__init__()
        self.link = link
        self.is_quiet = False
        self.beats = 0
        self._owner, self._trunk = owner, trunk
        self._number, self._is_metered = opening.circuit, not opening.by_operator
        self._unsent: deque[memoryview] = deque()
        self._unsent_bytes = self._high_water = 0
        self._credit = WINDOW_BYTES
        self._closed = self._paused = False
        link.is_relayed = True

    def write(self, data: bytes | bytearray | memoryview) -> None:
        self._unsent.append(memoryview(data))
        self._unsent_bytes += len(data)
        self.grant(0)

    def grant(self, credit: int) -> None:
        self._credit = min(self._credit + credit, WINDOW_BYTES)
        while self._unsent and self._credit:
            first = self._unsent.popleft()
            size = min(len(first), self._credit, CARRY_BYTES)
            if size < len(first):
                self._unsent.appendleft(first[size:])
            self._credit -= size
            self._unsent_bytes -= size
            self._trunk.send_metered(Carry(self._number, bytes(first[:size])), self._is_metered)
        if not self._paused and self._unsent_bytes > self._high_water:
            self._paused = True
            self.link.pause_writing()
        elif self._paused and self._unsent_bytes <= self._high_water // 4:
            self._paused = False
            self.link.resume_writing()

    def abort(self) -> None:
        if not self._closed:
            self._trunk.send_metered(Close(self._number), self._is_metered)
            self.end()

    def end(self) -> None:
        if not self._closed:
            self._closed = True
            self._unsent.clear()
            self._unsent_bytes = 0
            del self._owner.open[self._number]
            self.link.connection_lost(None)

    def pause_reading(self) -> None:
        """It has no socket of its own. The link that carries it is read in turns with others."""

    def resume_reading(self) -> None:
        pass

    def is_closing(self) -> bool:
        return self._closed

    def get_write_buffer_size(self) -> int:
        return self._unsent_bytes

    def set_write_buffer_limits(self, high: int | None = None, low: int | None = None) -> None:
        self._high_water = high or 0


class Circuits:
    def __init__(self, endpoint: "Endpoint") -> None:
        self.open: dict[int, Circuit] = {}
        self._endpoint = endpoint
        self._trunk: Link | None = None
        self._has_trunk = asyncio.Event()
        self._numbers = count(0, 2)  # the relay's are odd

    def link_up(self, link: Link) -> None:
        if link.dialled == RELAY:
            self._lose_trunk()
            self._trunk = link
            self._has_trunk.set()

    def link_down(self, link: Link) -> None:
        if link is self._trunk:
            self._lose_trunk()

    def _lose_trunk(self) -> None:
        self._trunk = None
        self._has_trunk.clear()
        for circuit in list(self.open.values()):
            circuit.end()

    async def dial(self, name: str, link: Link) -> None:
        while self._trunk is None:
            await self._has_trunk.wait()
        by_operator = self._endpoint.credentials.identity.role == "operator"
        opening = Open(next(self._numbers), name, by_operator)
        self._trunk.send(opening)
        self._begin(self._trunk, opening, link)

    def _begin(self, trunk: Link, opening: Open, link: Link) -> None:
        circuit = self.open[opening.circuit] = Circuit(self, trunk, opening, link)
        link.connection_made(circuit)

    def on_frame(self, link: Link, frame: CircuitFrame) -> None:
        endpoint = self._endpoint
        if link is not self._trunk:
            raise Invalid(f"a {link.remote.role} may not send {type(frame).__name__}")
        circuit = self.open.get(frame.circuit)
        if isinstance(frame, Open):
            if circuit or frame.circuit % 2 == 0 or endpoint.credentials.identity.role != "host":
                raise Invalid("the relay opened a circuit that it may not")
            self._begin(link, frame, endpoint.machine.instruments.link(endpoint))
        elif circuit is None:
            return  # it crossed this end's Close
        elif isinstance(frame, Carry):
            circuit.link.data_received(frame.data)
        elif isinstance(frame, Credit):
            circuit.grant(frame.size)
        elif isinstance(frame, Quiet):
            circuit.is_quiet = frame.is_quiet
        elif isinstance(frame, Close):
            if circuit.link.dialled and frame.reason:
                endpoint.contact(circuit.link.dialled).trouble = f"the relay says {frame.reason}"
            circuit.end()

    def beat(self) -> None:
        if self._trunk is None or self._trunk.silent_beats >= QUIET_BEATS:
            return
        for circuit in self.open.values():
            circuit.beats += 1
            link = circuit.link
            if circuit.is_quiet:
                continue
            if link.greeted:
                link.heard()
            elif link.dialled and circuit.beats > QUIET_BEATS:  # a refusal would have come by now
                self._endpoint.contact(link.dialled).silent_beats = 0

    def drop_hosts(self) -> None:
        """At a run's end, so that the relay cannot save up a host's words to look like a flood."""
        for circuit in list(self.open.values()):
            if circuit.link.quota:
                circuit.abort()
