"""The seal on messages between hosts, which holds even where a relay terminates TLS."""

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.runtime.wire.frames import Sealed

_COUNTER_BYTES = 8
_NONCE_PREFIX = bytes(4)


class Seal:
    """One link's keys, one for each direction. A new link, as after a restart, has new ones."""

    def __init__(self, own_key: X25519PrivateKey, their_share: bytes) -> None:
        own_share = own_key.public_key().public_bytes_raw()
        if their_share == own_share:
            raise Invalid("a key share was reflected")
        try:
            secret = own_key.exchange(X25519PublicKey.from_public_bytes(their_share))
        except ValueError:
            raise Invalid("a key share is not a usable X25519 key") from None

        def cipher(direction: bytes) -> ChaCha20Poly1305:
            derivation = HKDF(hashes.SHA256(), 32, salt=None, info=b"veilmesh seal" + direction)
            return ChaCha20Poly1305(derivation.derive(secret))

        self._sending = cipher(own_share + their_share)
        self._receiving = cipher(their_share + own_share)
        self._sent = 0
        self._received = 0

    def close(self, payload: bytes) -> Sealed:
        self._sent += 1
        counter = self._sent.to_bytes(_COUNTER_BYTES)
        return Sealed(counter, self._sending.encrypt(_NONCE_PREFIX + counter, payload, None))

    def open(self, sealed: Sealed) -> bytes:
        count = int.from_bytes(sealed.counter)
        if len(sealed.counter) != _COUNTER_BYTES or count <= self._received:
            raise Invalid("a sealed frame was replayed")
        try:
            payload = self._receiving.decrypt(_NONCE_PREFIX + sealed.counter, sealed.box, None)
        except InvalidTag:
            raise Invalid("a sealed frame was altered") from None
        self._received = count
        return payload
