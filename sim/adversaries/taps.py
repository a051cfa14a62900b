"""A link that adversaries can reach into. Only an experiment's processes have these."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.wire.frames import Frame
from veilmesh.protocols.runtime.wire.framing import stream_size

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.endpoint import Endpoint
    from veilmesh.protocols.runtime.sockets import Connection
    from veilmesh.sim.adversaries.base import NetworkAdversary


class TappedLink(Link):
    def __init__(
        self,
        network: Callable[[], Sequence["NetworkAdversary"]],
        endpoint: "Endpoint",
        dialled: str | None = None,
    ) -> None:
        super().__init__(endpoint, dialled)
        self._network = network
        self._held_writes = 0

    def _taps(self) -> Sequence["NetworkAdversary"]:
        return self._network() if self.greeted and self.remote.role != "operator" else ()

    def send(self, frame: Frame) -> int:
        if not (taps := self._taps()) or self.closed.is_set():
            return super().send(frame)
        forward: Callable[[Frame], None] = self._send_untapped
        for tap in reversed(taps):
            forward = partial(tap.on_frame, self, forward=forward)
        forward(frame)
        return stream_size(frame)

    def _send_untapped(self, frame: Frame) -> None:
        super().send(frame)

    def _write(self, data: bytes) -> None:
        forward: Callable[[bytes], None] = self._write_untapped
        self._held_writes += 1
        for tap in reversed(self._taps() if data else ()):
            forward = partial(tap.on_bytes, self, forward=forward)
        forward(data)

    def _write_untapped(self, data: bytes) -> None:
        super()._write(data)
        self._held_writes -= 1

    def stand_in(self, connection: "Connection") -> None:
        with self._tls_lock:
            if self._held_writes <= 0:  # a beat must not overtake them, or TLS would fail
                super().stand_in(connection)

    def send_raw(self, plaintext: bytes) -> None:
        """Bytes that go inside TLS as they are, with no framing and no seal."""
        self.flush()
        if not self.closed.is_set():
            self._encrypt_and_write(plaintext)

    def stop_reading(self) -> None:
        if self._transport is not None and not self.closed.is_set():
            self._transport.pause_reading()
