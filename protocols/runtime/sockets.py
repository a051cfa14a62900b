"""TCP connections that a second thread can use while the event loop is held up.

The loop's own transports keep unsent bytes and new callers where no other thread can reach them.
"""

import asyncio
import ipaddress
import socket
import threading
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from veilmesh.protocols.runtime.link import Link

LinkFactory = Callable[[], asyncio.Protocol]
_Endpoint = tuple[socket.AddressFamily, tuple[Any, ...]]

_LOCAL_NAMES = (".localhost", ".localhost.localdomain", ".ip6-localhost", ".ip6-loopback")
_READ_BYTES = 1 << 18
_BACKLOG = 4096
_ACCEPTS_A_TURN = 64
_ACCEPT_PAUSE_S = 0.2  # when there is no file left for a caller


def _reachable(host: str, found: list[_Endpoint]) -> list[_Endpoint]:
    """Where to listen, so that others can call at `host`.

    Debian and others map a machine's own name to loopback, where no other machine would find it.
    """
    is_local = f".{host.lower().rstrip('.')}".endswith(_LOCAL_NAMES)
    with suppress(OSError):
        is_local |= bool(socket.getaddrinfo(host, None, flags=socket.AI_NUMERICHOST))
    if not is_local and all(ipaddress.ip_address(at[0]).is_loopback for _, at in found):
        found = [(family, ("", at[1])) for family, at in found]
    return list(dict.fromkeys(found))


class Connection(asyncio.Transport):
    """Only `push`, `take` and `has_unread` may be called off the loop."""

    def __init__(self, sockets: "Sockets", sock: socket.socket, link: asyncio.Protocol) -> None:
        super().__init__()
        sock.setblocking(False)
        with suppress(OSError):  # the far end may have gone already
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.link = link
        self._sockets, self._loop = sockets, sockets.loop
        self._socket, self._file = sock, sock.fileno()
        self._lock = threading.Lock()
        self._unsent: deque[memoryview] = deque()
        self._unsent_bytes = self._high_water = 0
        self._closed = self._delivering = self._awaits_room = self._paused = False
        sockets.connections[self] = None

    def open(self) -> None:
        self.resume_reading()
        self.link.connection_made(self)

    def _read(self) -> None:
        with self._lock:
            data, self._delivering = self._receive(self._sockets.buffer), True
        try:
            if data:
                self.link.data_received(data)
            elif data is not None:
                self.abort()
        except BaseException:
            self.abort()
            raise
        finally:
            self._delivering = False

    def take(self) -> bytes:
        """Bytes that have come, unless the loop has earlier ones in hand."""
        with self._lock:
            return b"" if self._delivering else self._receive(memoryview(bytearray(4096))) or b""

    def has_unread(self) -> bool:
        with self._lock, suppress(OSError):
            return bool(self._socket.recv(1, socket.MSG_PEEK))
        return False

    def _receive(self, buffer: memoryview) -> bytes | None:
        """Empty at the end of the stream."""
        try:
            return bytes(buffer[: self._socket.recv_into(buffer)])
        except BlockingIOError:
            return None
        except OSError:
            return b""

    def write(self, data: bytes | bytearray | memoryview) -> None:
        self._send(data)
        if self._unsent or self._awaits_room:
            self._follow_backlog()

    def push(self, data: bytes) -> None:
        self._send(data)
        if self._unsent and not self._awaits_room:
            self._loop.call_soon_threadsafe(self._follow_backlog)

    def _send(self, data: bytes | bytearray | memoryview) -> None:
        with self._lock:
            unsent = self._unsent
            if data:
                unsent.append(memoryview(data))
                self._unsent_bytes += len(data)
            try:
                while unsent:
                    sent = self._socket.send(unsent[0])
                    self._unsent_bytes -= sent
                    if sent < len(unsent[0]):
                        unsent[0] = unsent[0][sent:]
                        return
                    unsent.popleft()
            except BlockingIOError:
                pass
            except OSError:
                unsent.clear()
                self._unsent_bytes = 0
                self._loop.call_soon_threadsafe(self.abort)

    def _follow_backlog(self) -> None:
        if self._closed:
            return
        if self._awaits_room != bool(self._unsent):
            self._awaits_room = not self._awaits_room
            if self._awaits_room:
                self._loop.add_writer(self._file, self.write, b"")
            else:
                self._loop.remove_writer(self._file)
        if not self._paused and self._unsent_bytes > self._high_water:
            self._paused = True
            self.link.pause_writing()
        elif self._paused and self._unsent_bytes <= self._high_water // 4:
            self._paused = False
            self.link.resume_writing()

    def pause_reading(self) -> None:
        if not self._closed:
            self._loop.remove_reader(self._file)

    def resume_reading(self) -> None:
        if not self._closed:
            self._loop.add_reader(self._file, self._read)

    def abort(self) -> None:
        if self._closed:
            return
        self._closed = True
        self._loop.remove_reader(self._file)
        self._loop.remove_writer(self._file)
        del self._sockets.connections[self]
        with self._lock:
            self._socket.close()
            self._unsent.clear()
            self._unsent_bytes = 0
        self._loop.call_soon(self.link.connection_lost, None)

    def is_closing(self) -> bool:
        return self._closed

    def get_write_buffer_size(self) -> int:
        return self._unsent_bytes

    def set_write_buffer_limits(self, high: int | None = None, low: int | None = None) -> None:
        self._high_water = high or 0


class Sockets:
    """One process's listeners and connections."""

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.buffer = memoryview(bytearray(_READ_BYTES))
        self.connections: dict[Connection, None] = {}
        self._listeners: dict[socket.socket, LinkFactory] = {}
        self._called: dict[tuple[str, int], _Endpoint] = {}  # where each name last led

    async def listen(self, host: str, port: int, accept: LinkFactory) -> Callable[[], object]:
        found = await self.loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        with ExitStack() as opened:
            for family, address in _reachable(host, [(each[0], each[4]) for each in found]):
                listener = socket.create_server(address, family=family, backlog=_BACKLOG)
                listener.setblocking(False)
                self._listeners[listener] = accept
                opened.callback(self._stop_listening, listener)
                self._await_callers(listener)
            return opened.pop_all().close

    def _stop_listening(self, listener: socket.socket) -> None:
        del self._listeners[listener]
        self.loop.remove_reader(listener.fileno())
        listener.close()

    def _await_callers(self, listener: socket.socket) -> None:
        if listener in self._listeners:
            self.loop.add_reader(listener.fileno(), self._on_callers, listener)

    def _on_callers(self, listener: socket.socket) -> None:
        try:
            self._accept(listener, Connection.open)
        except OSError:
            self.loop.remove_reader(listener.fileno())
            self.loop.call_later(_ACCEPT_PAUSE_S, self._await_callers, listener)

    def _accept(self, listener: socket.socket, begin: Callable[[Connection], object]) -> None:
        with suppress(BlockingIOError, ConnectionAbortedError):
            for _ in range(_ACCEPTS_A_TURN):
                begin(Connection(self, listener.accept()[0], self._listeners[listener]()))

    async def dial(self, host: str, port: int, link: asyncio.Protocol) -> None:
        failure = OSError("the name has no address")
        for family, *_, address in await self.loop.getaddrinfo(host, port, type=socket.SOCK_STREAM):
            if self.source_address(host, port) is None:  # or each try would look like a move
                self._called[host, port] = (family, address)
            try:
                with ExitStack() as unless_connected:
                    sock = unless_connected.enter_context(socket.socket(family))
                    sock.setblocking(False)
                    await self.loop.sock_connect(sock, address)
                    unless_connected.pop_all()
            except OSError as error:
                failure = error
            else:
                self._called[host, port] = (family, address)
                return Connection(self, sock, link).open()
        raise failure

    def source_address(self, host: str, port: int) -> str | None:
        """Connecting a datagram socket asks the routing table, and sends nothing."""
        with suppress(KeyError, OSError):
            family, address = self._called[host, port]
            with socket.socket(family, socket.SOCK_DGRAM) as probe:
                probe.connect(address)
                return str(probe.getsockname()[0])
        return None

    def stand_in(self, most_connections: float) -> None:
        """Off the loop: show every link's far end, and each new caller, that this process lives."""
        for listener in list(self._listeners) if len(self.connections) < most_connections else ():
            with suppress(OSError):
                self._accept(listener, lambda new: self.loop.call_soon_threadsafe(new.open))
        for connection in list(self.connections):
            if isinstance(connection.link, Link):
                connection.link.stand_in(connection)
