"""TLS over memory buffers, so that the exact bytes of each write can be counted."""

import ssl

_RECORD_BYTES = 1 << 14


class TlsStream:
    def __init__(self, context: ssl.SSLContext, *, server_side: bool) -> None:
        self._incoming = ssl.MemoryBIO()
        self._outgoing = ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=server_side)
        self.peer_certificate: bytes | None = None  # set once the handshake has verified it

    def receive(self, data: bytes) -> bytes:
        """The plaintext that `data` completes. Raises `ssl.SSLError`."""
        self._incoming.write(data)
        records = []
        try:
            if self.peer_certificate is None:
                self._tls.do_handshake()
                self.peer_certificate = self._tls.getpeercert(binary_form=True)
            while self._incoming.pending and (record := self._tls.read(_RECORD_BYTES)):
                records.append(record)
        except ssl.SSLWantReadError:
            pass
        return b"".join(records)

    def send(self, plaintext: bytes) -> bytes:
        """The bytes to put on the socket, with any that the handshake owes."""
        if plaintext:
            self._tls.write(plaintext)
        return self._outgoing.read()
