"""A stand-in for TLS on the virtual engine, for tests whose subject lies above the links.

Handshakes are a fifth of a small run's CPU, and most of it with ten hosts. Here each end just
states its certificate. Frames, sealing and all above them are as ever, but there are fewer bytes
on the wire, so a test of wire bytes, of handshakes or of a hostile network must not use this.
"""

from contextlib import asynccontextmanager

import pytest
from cryptography.hazmat.primitives.serialization import Encoding

from veilmesh.protocols.runtime import link
from veilmesh.protocols.runtime.identity import Credentials
from veilmesh.sim.engines.virtual import VirtualEngine


class PlainStream:
    def __init__(self, own_certificate, *, server_side):
        self._unsent = len(own_certificate).to_bytes(2) + own_certificate
        self._received = b""
        self.certificate = None

    def receive(self, data):
        if self.certificate is not None:
            return data
        self._received += data
        end = 2 + int.from_bytes(self._received[:2])
        if len(self._received) < end:
            return b""
        self.certificate = self._received[2:end]
        return self._received[end:]

    def send(self, plaintext):
        data, self._unsent = self._unsent + plaintext, b""
        return data


def install(patch, stream=PlainStream):
    running = VirtualEngine.running
    own_certificate = property(lambda own: own._certificate.public_bytes(Encoding.DER))

    @asynccontextmanager
    async def running_plainly(engine, hosts):
        with pytest.MonkeyPatch.context() as during_run:
            during_run.setattr(link, "_TlsStream", stream)
            during_run.setattr(Credentials, "client_context", own_certificate)
            during_run.setattr(Credentials, "server_context", own_certificate)
            async with running(engine, hosts):
                yield

    patch.setattr(VirtualEngine, "running", running_plainly)
