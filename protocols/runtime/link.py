"""One mutual TLS connection that carries frames."""

import asyncio
import math
import ssl
import threading
from contextlib import suppress
from typing import TYPE_CHECKING, cast

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey

from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.runtime.identity import Identity
from veilmesh.protocols.runtime.quota import HostQuota
from veilmesh.protocols.runtime.wire.frames import WIRE_VERSION, Beat, Frame, Hello, Rest, Sealed
from veilmesh.protocols.runtime.wire.framing import (
    FRAME_LIMIT,
    MESSAGE_LIMIT,
    RECORD_BYTES,
    FrameReader,
    parse_from_host,
    record_overhead,
    to_stream,
)
from veilmesh.protocols.runtime.wire.sealing import Seal

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.endpoint import Endpoint
    from veilmesh.protocols.runtime.sockets import Connection

HIGH_WATER = 1 << 18  # senders wait while this much is unsent
BACKLOG_LIMIT = 2 * MESSAGE_LIMIT  # unread and half-received, on all the links to one process
GREETING_LIMIT = 1024
TURN_S = 0.005  # a host whose bytes took longer than this waits while others are heard
SILENT_BEATS_LIMIT = 30  # a connection can die without either end being told
DOUBTED_BEATS_LIMIT = 10  # when there is reason to think that it has
_REST_SLACK = 1.25  # the two ends count time in their own beats
_BARE_BEAT = to_stream(Beat())  # unsealed, so that it may overtake the frames in the queue


class Backlog(Invalid):
    """Too many bytes wait on the links to one process. A relay can bring that about."""


class Link(asyncio.Protocol):
    """Frames are queued by `send`, and leave only when the endpoint calls `flush`."""

    remote: Identity  # the far end, known once the handshake is over

    def __init__(self, endpoint: "Endpoint", dialled: str | None = None) -> None:
        credentials = endpoint.credentials
        context = credentials.client_context if dialled else credentials.server_context
        self.dialled = dialled  # the name that must answer, if this end called
        self.greeted = False
        self.refusal: str | None = None  # why the far end's key is no longer good
        self.quota: HostQuota | None = None  # once it is known to lead to another host
        self.is_health_check = False
        self.is_relayed = False
        self.closed = asyncio.Event()
        self.written = 0
        self.unmetered = 0  # of those, the bytes that belong to no run
        self._handshake_read = 0
        self._endpoint = endpoint
        self._tls = _TlsStream(context, server_side=not dialled)
        self._tls_lock = threading.RLock()  # held until what TLS gave has been written
        self._shaking_hands = True
        self._has_flushed = self._is_dismissed = False
        self._reader = FrameReader()
        self._transport: asyncio.Transport | None = None
        self._sealing_key: X25519PrivateKey | None = None
        self._seal: Seal | None = None
        self._queue: list[bytes] = []
        self.queued_bytes = 0
        self._paused = False
        self._room = asyncio.Event()
        self.silent_beats = 0
        self._rest_beats = 0
        self._spoke = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(HIGH_WATER)
        if self._endpoint.adopt(self):
            self.data_received(b"")
        else:
            self.abort()

    def data_received(self, data: bytes) -> None:
        if self.closed.is_set() or self._is_dismissed:
            return
        began = self._endpoint.machine.now()
        try:
            with self._tls_lock:
                plaintext = self._tls.receive(data)
                if self._shaking_hands:
                    self._handshake_read += len(data)
                    self._continue_handshake()
            for frame in self._reader.feed(plaintext):
                if self.closed.is_set():
                    return
                self._take(frame)
                if self._is_dismissed:
                    return
            if self.closed.is_set():
                return
            if not self.greeted and self._reader.held_bytes > GREETING_LIMIT:
                raise Invalid("the link did not open with a greeting")
            if self._reader.held_bytes > FRAME_LIMIT and self._holds_too_much():
                raise Backlog("it leaves too much unfinished")
        except (ssl.SSLError, Invalid) as error:
            self._endpoint.cut_off(self, error)
            self._encrypt_and_write(b"")  # a TLS alert tells the other end why
            self.abort()
            return
        # Only whole records count: a spoilt length would otherwise keep a stuck link alive.
        if plaintext and (self.greeted or self.dialled):
            self.heard()
        if self.quota and self._endpoint.machine.now() - began > TURN_S:
            self._give_way()

    def heard(self) -> None:
        if not self.refusal:
            self.silent_beats = 0
            self._endpoint.heard_from(self)

    def _give_way(self) -> None:
        if self._transport is not None and not self._endpoint.machine.modelled:
            self._transport.pause_reading()
            self._endpoint.loop.call_soon(self._listen_again, self._transport)

    @staticmethod
    def _listen_again(transport: asyncio.Transport) -> None:
        if not transport.is_closing():
            transport.resume_reading()

    def waste(self, frames: int = 1) -> None:
        """Note frames that were of no use. Raises `Invalid` if a host has sent too many."""
        if quota := self.quota:
            quota.credit -= frames
            if quota.credit < 0:
                raise Invalid("it floods the link")

    @property
    def is_identified(self) -> bool:
        return hasattr(self, "remote")

    @property
    def held_bytes(self) -> int:
        unsent = self._transport.get_write_buffer_size() if self._transport else 0
        return self._reader.held_bytes + unsent

    def _holds_too_much(self) -> bool:
        links = self._endpoint.links_to(self.remote.name) if self.greeted else [self]
        return sum(link.held_bytes for link in links) > BACKLOG_LIMIT

    def _continue_handshake(self) -> None:
        self._encrypt_and_write(b"")
        if self._tls.certificate is None:
            return
        self._shaking_hands = False
        self.remote = Identity.of(x509.load_der_x509_certificate(self._tls.certificate))
        if self.dialled and self.remote.name != self.dialled:
            raise Invalid(f"{self.remote.name} answered in place of {self.dialled}")
        self.refusal = self._endpoint.gate.refuses(self.remote)
        if self.dialled:  # the far end has said nothing else yet
            self._endpoint.handshake_bytes = self.written + self._handshake_read
        credentials = self._endpoint.credentials
        is_other = self.remote.name != credentials.identity.name
        if self.remote.role == "host" and is_other and not self.refusal:  # or it spends the name's
            self.quota = self._endpoint.contact(self.remote.name).quota
            self._reader.parse = parse_from_host
            if self.quota.barred:
                self.abort()
                return
        if self.remote.role == credentials.identity.role == "host":
            self._sealing_key = X25519PrivateKey.generate()
            share = self._sealing_key.public_key().public_bytes_raw()
            self.send(Hello(WIRE_VERSION, share, credentials.sign("key share", share)))
        else:
            self.send(Hello(WIRE_VERSION))

    def _take(self, frame: Frame) -> None:
        self._rest_beats = 0
        is_bare_beat = isinstance(frame, Beat) and (self.greeted or self.dialled)
        if not self.greeted and not is_bare_beat:
            self._greet(frame)
            return
        if self._seal is not None and not is_bare_beat:
            if not isinstance(frame, Sealed):
                raise Invalid("a frame between hosts was not sealed")
            frame = self._reader.parse(self._seal.open(frame))
        if isinstance(frame, Beat):
            self.waste()
        else:
            self._endpoint.machine.did("frame")
            self._endpoint.receive(self, frame)

    def _greet(self, hello: Frame) -> None:
        if not isinstance(hello, Hello) or hello.version != WIRE_VERSION:
            raise Invalid(f"the link did not open with wire version {WIRE_VERSION}")
        if self._sealing_key is not None:
            self.remote.verify("key share", hello.key_share, hello.signature)
            self._seal = Seal(self._sealing_key, hello.key_share)
        if self.refusal:
            self._is_dismissed = True
            self._endpoint.gate.dismiss(self, self.refusal)
            return
        self.greeted = True
        self._endpoint.link_up(self)

    def send(self, frame: Frame) -> int:
        """Queue a frame and return its size. A closed link drops it."""
        if self.closed.is_set():
            return 0
        if self._rest_beats and not isinstance(frame, Rest):
            self.wake()
        data = to_stream(self._seal.close(encode(frame)) if self._seal else frame)
        self._endpoint.machine.did("frame")
        if not self._queue:
            self._endpoint.flush_soon(self)
        self._queue.append(data)
        self.queued_bytes += len(data)
        return len(data)

    def send_metered(self, frame: Frame, is_metered: bool) -> None:
        size = self.send(frame)
        if not is_metered:
            self.unmetered += size + record_overhead(size)

    def flush(self) -> None:
        if self._queue and not self.closed.is_set():
            plaintext = b"".join(self._queue)
            self._queue, self.queued_bytes = [], 0
            self._encrypt_and_write(plaintext)
            self._spoke = self._has_flushed = True
            self._offer_room()

    def _encrypt_and_write(self, plaintext: bytes) -> None:
        with self._tls_lock:
            self._write(self._tls.send(plaintext))

    def _write(self, data: bytes) -> None:
        if not data or self._transport is None or self._transport.is_closing():
            return
        self.written += len(data)
        self._transport.write(data)
        if self._transport.get_write_buffer_size() > HIGH_WATER and self._holds_too_much():
            self._endpoint.cut_off(self, Backlog("it does not read what it is sent"))
            self.abort()

    @property
    def is_backed_up(self) -> bool:
        return self._paused

    @property
    def has_room(self) -> bool:
        return not self._paused and self.queued_bytes < HIGH_WATER

    async def room(self) -> None:
        """Wait until more may be sent, or the link has closed."""
        while not self.has_room and not self.closed.is_set():
            self._room.clear()
            await self._room.wait()

    def _offer_room(self) -> None:
        if self.has_room and self.greeted:
            self._room.set()
            self._endpoint.link_has_room(self)

    def pause_writing(self) -> None:
        self._paused = True

    def resume_writing(self) -> None:
        self._paused = False
        self._offer_room()

    @property
    def is_resting(self) -> bool:
        return self._rest_beats > 0

    def rest(self, seconds: float) -> None:
        """Send no heartbeats and expect none, until a frame passes either way."""
        self._rest_beats = math.ceil(_REST_SLACK * seconds / self._endpoint.heartbeat)

    def wake(self) -> None:
        if self.is_resting:
            self._rest_beats = self.silent_beats = 0

    def doubt(self) -> None:
        """Drop the link soon, unless the far end is heard."""
        self.wake()
        self.silent_beats = max(self.silent_beats, SILENT_BEATS_LIMIT - DOUBTED_BEATS_LIMIT)

    def beat(self) -> int:
        """Keep a quiet link alive and drop a dead one. Returns the bytes that this took."""
        self.silent_beats += 1
        before = self.written
        needs_beats = self.greeted and not self.is_relayed and not self.is_resting
        if self.silent_beats > SILENT_BEATS_LIMIT + self._rest_beats:
            self.abort()
        elif needs_beats and not self._spoke and not self._queue and not self._paused:
            self.send(Beat())
            self.flush()
        self._spoke = False
        return self.written - before

    def stand_in(self, connection: "Connection") -> None:
        """Off the loop, while it is held up: answer a caller's handshake, and beat.

        No frame is read, and none in the queue leaves: what it rests on may not be stored yet.
        """
        if self.dialled and not self._has_flushed:
            return
        if self.is_resting and not connection.has_unread():
            return
        with self._tls_lock, suppress(ssl.SSLError):  # the loop will meet the error too
            if self._tls.certificate is None and (data := connection.take()):
                self._endpoint.loop.call_soon_threadsafe(self.data_received, b"")
                self._tls.shake_hands(data)
            is_idle = self._tls.certificate and not connection.get_write_buffer_size()
            data = self._tls.send(_BARE_BEAT if is_idle else b"")
            self.written += len(data)
            connection.push(data)

    def abort(self) -> None:
        if self._transport is not None:
            self._transport.abort()
        self.connection_lost(None)

    def connection_lost(self, exc: Exception | None) -> None:
        if not self.closed.is_set():
            self.closed.set()
            self._room.set()
            self._reader, self._queue = FrameReader(), []  # others may refer to it for a while
            self._endpoint.link_down(self)


class _TlsStream:
    """TLS over memory buffers, so that the exact bytes of each write can be counted."""

    def __init__(self, context: ssl.SSLContext, *, server_side: bool) -> None:
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=server_side)
        self.certificate: bytes | None = None  # set once the handshake has verified the far end's

    def shake_hands(self, data: bytes) -> None:
        """Go on with the handshake. What follows it is left for `receive`."""
        self._incoming.write(data)
        if self.certificate is None:
            with suppress(ssl.SSLWantReadError):
                self._tls.do_handshake()
                self.certificate = self._tls.getpeercert(binary_form=True)

    def receive(self, data: bytes) -> bytes:
        """The plaintext that `data` completes. Raises `ssl.SSLError`."""
        self.shake_hands(data)
        if self.certificate is None:
            return b""
        records = []
        try:
            while self._incoming.pending and (record := self._tls.read(RECORD_BYTES)):
                records.append(record)
        except ssl.SSLWantReadError:
            pass
        return b"".join(records)

    def send(self, plaintext: bytes) -> bytes:
        """The bytes to put on the socket, with any that the handshake owes."""
        if plaintext:
            self._tls.write(plaintext)
        return self._outgoing.read()
