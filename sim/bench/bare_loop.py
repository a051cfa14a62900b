"""The least that a round can cost in Python: uvloop, mutual TLS and a seal, and nothing else."""

import asyncio
import os
import tempfile
import time
from pathlib import Path
from typing import cast

import uvloop
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from veilmesh.protocols.runtime.folder import NodeConfig
from veilmesh.protocols.runtime.identity import Credentials
from veilmesh.sim.bench.ping import PAYLOAD_BYTES
from veilmesh.sim.cluster.folders import Issuer

_NONCE_BYTES = 12
_TAG_BYTES = 16
_FRAME_BYTES = _NONCE_BYTES + PAYLOAD_BYTES + _TAG_BYTES


class _End(asyncio.Protocol):
    """Echoes what it gets, unless it is waiting for echoes itself."""

    def __init__(self, key: bytes, first_nonce: int) -> None:
        self._cipher, self._nonce = ChaCha20Poly1305(key), first_nonce
        self._unread = b""
        self._echoes: list[bytes] = []
        self._expected = 0
        self._complete = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def _send(self, payloads: list[bytes]) -> None:
        parts = []
        for payload in payloads:
            self._nonce += 2
            nonce = self._nonce.to_bytes(_NONCE_BYTES)
            parts += [nonce, self._cipher.encrypt(nonce, payload, None)]
        self.transport.write(b"".join(parts))

    def data_received(self, data: bytes) -> None:
        data = self._unread + data
        whole = len(data) - len(data) % _FRAME_BYTES
        self._unread = data[whole:]
        payloads = [
            self._cipher.decrypt(
                data[at : at + _NONCE_BYTES], data[at + _NONCE_BYTES : at + _FRAME_BYTES], None
            )
            for at in range(0, whole, _FRAME_BYTES)
        ]
        if not self._expected:
            self._send(payloads)
            return
        self._echoes += payloads
        if len(self._echoes) == self._expected:
            self._complete.set()

    async def round(self, payloads: list[bytes]) -> list[bytes]:
        self._echoes, self._expected = [], len(payloads)
        self._complete.clear()
        self._send(payloads)
        await self._complete.wait()
        return self._echoes


def cpu_of_bare_rounds(terminals: int, rounds: int) -> list[float]:
    """CPU seconds of each round after a first, for both ends."""
    with tempfile.TemporaryDirectory(prefix="veilmesh-bench-") as root:
        issuer = Issuer.found_cluster(Path(root), NodeConfig(keyserver="", collector=""))
        credentials = Credentials(issuer.add("operator", "operator"))
        return uvloop.run(_rounds(credentials, terminals, rounds))


async def _rounds(credentials: Credentials, terminals: int, rounds: int) -> list[float]:
    loop, key = asyncio.get_running_loop(), ChaCha20Poly1305.generate_key()
    payloads = [os.urandom(PAYLOAD_BYTES) for _ in range(terminals)]
    asking, echoing, costs = _End(key, 0), _End(key, 1), []
    server = await loop.create_server(
        lambda: echoing, "127.0.0.1", 0, ssl=credentials.server_context
    )
    async with server:
        await loop.create_connection(
            lambda: asking, *server.sockets[0].getsockname(), ssl=credentials.client_context
        )
        for _ in range(rounds + 1):
            before = time.process_time()
            echoes = await asking.round(payloads)
            costs.append(time.process_time() - before)
            if echoes != payloads:
                raise RuntimeError("the bare loop garbled a payload")
        asking.transport.abort()
        echoing.transport.abort()
    return costs[1:]
