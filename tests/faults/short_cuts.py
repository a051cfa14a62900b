"""What a schedule can leave out, as there are many and none is about it."""

import ssl
import zlib
from functools import cache
from importlib import metadata

from threadpoolctl import ThreadpoolController

from tests import plain_links
from veilmesh.sim.engines import virtual

_HEADER = 8


class _CheckedStream(plain_links.PlainStream):
    """Numbered records with checksums. Like TLS, it fails on spoilt or repeated bytes."""

    def __init__(self, own_certificate, *, server_side):
        super().__init__(own_certificate, server_side=server_side)
        self._unread, self._sent, self._read = b"", 0, 0

    def send(self, plaintext):
        if not (body := super().send(plaintext)):
            return b""
        self._sent += 1
        return len(body).to_bytes(4) + zlib.crc32(body, self._sent).to_bytes(4) + body

    def receive(self, data):
        self._unread, bodies = self._unread + data, b""
        while len(self._unread) >= _HEADER:
            if len(self._unread) < (end := _HEADER + int.from_bytes(self._unread[:4])):
                break
            self._read += 1
            body = self._unread[_HEADER:end]
            if zlib.crc32(body, self._read) != int.from_bytes(self._unread[4:_HEADER]):
                raise ssl.SSLError("a record is spoilt")
            self._unread, bodies = self._unread[end:], bodies + body
        return super().receive(bodies)


_versions = cache(metadata.version)


def take(patch, protocol, *, keep_tls):
    if not keep_tls:
        plain_links.install(patch, _CheckedStream)
    patch.setattr(metadata, "version", _versions)
    patch.setattr(virtual, "threadpool_limits", lambda most: _pools(protocol).limit(limits=most))


@cache
def _pools(protocol):
    """Finding the loaded libraries is slow, and only a protocol's first run loads more."""
    return ThreadpoolController()
