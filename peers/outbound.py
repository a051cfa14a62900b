"""The links of a host that only calls out, such as a phone's.

Between runs it keeps one link, to the collector, and that link rests: a `Rest` and its echo every
`keepalive` seconds replace the heartbeats. It calls the key server to enrol, and for each run.
"""

from typing import TYPE_CHECKING

from veilmesh.protocols.runtime.circuits import RELAY
from veilmesh.protocols.runtime.endpoint import LONGEST_BACK_OFF_S
from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.wire.frames import Rest

if TYPE_CHECKING:
    from veilmesh.peers.host import Host

LINGER_BEATS = 3  # after any business, before it rests
LONGEST_PAUSE_S = 900.0  # between calls that nobody answers
_GROWTH = 0.25  # so it is back within a quarter of the time for which the collector was away
_KEYSERVER_WEIGHT = 8  # it can wait: a run's start calls it at once
_BYTES_A_WEIGHT = 400  # a call that is answered and then refused costs more, so it waits longer
_ASLEEP_S = 5.0  # by which a beat is late


class Outbound:
    def __init__(self, host: "Host") -> None:
        self._host = host
        self._addresses = {"keyserver": host.config.keyserver, RELAY: host.config.collector}
        self._idle_beats = 0
        self._last_beat = host.machine.wall_clock()
        self._sources: dict[str, str | None] = {}  # its own address, on the way to each server

    def begin_run(self) -> None:
        for name in self._addresses:
            if link := self._host.contact(name).link:
                link.wake()
        self._call_now("keyserver")

    def _call_now(self, name: str) -> None:
        contact = self._host.contact(name)
        if contact.link is None:
            self._host.hang_up(contact)
            self._host.keep_dialling(name, self._addresses[name])

    def on_connected(self, name: str) -> None:
        if name in self._addresses:
            self._sources[name] = self._host.machine.source_address(self._addresses[name])

    def on_rest(self, link: Link) -> None:
        """The echo, which also shows that the server has stored all that came before it."""
        if self._is_busy():
            return
        if link.dialled == RELAY:
            link.rest(self._host.config.keepalive)
        elif link.dialled == "keyserver":
            self._host.hang_up(self._host.contact("keyserver"))

    def _is_busy(self) -> bool:
        return self._host.is_in_run or bool(self._host.circuits.open)

    def beat(self) -> None:
        host, now = self._host, self._host.machine.wall_clock()
        has_slept = abs(now - self._last_beat - host.heartbeat) > _ASLEEP_S
        self._last_beat = now
        if has_slept:
            host.log.info("woke")
        self._idle_beats = 0 if self._is_busy() else self._idle_beats + 1
        for name in self._addresses:
            if host.contact(name).dialler:
                self._tend(name, has_slept)

    def _tend(self, name: str, has_slept: bool) -> None:
        host, contact = self._host, self._host.contact(name)
        # With no route at all, the same address may yet come back.
        source = host.machine.source_address(self._addresses[name])
        before, self._sources[name] = self._sources.get(name, source), source
        has_moved = source is not None and source != before
        if has_moved and before is not None:
            host.log.info("address-changed", peer=name)
            if contact.link:
                contact.link.abort()
        if (link := contact.link) is None:
            if has_slept or has_moved:
                self._call_now(name)
            return
        is_due = link.is_resting and link.silent_beats * host.heartbeat >= host.config.keepalive
        if has_slept or has_moved or is_due:
            link.doubt()
        if self._idle_beats > LINGER_BEATS and not link.is_resting:
            link.send_metered(Rest(host.config.keepalive), is_metered=False)

    def next_pause(self, failed: Link, pause: float) -> float | None:
        """Before a server is called again. None leaves it to the usual, short back-off."""
        session = self._host.session
        if failed.dialled not in self._addresses or pause < LONGEST_BACK_OFF_S:
            return None
        if session and self._host.machine.wall_clock() < session.plan.expires:
            return None
        weight = 1 + failed.written / _BYTES_A_WEIGHT
        weight *= 1 if failed.dialled == RELAY else _KEYSERVER_WEIGHT
        return min(pause * (1 + _GROWTH * weight), LONGEST_PAUSE_S * weight)
