"""Sealed state that a server hands to its client, so that it has none to lose in a crash."""

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.randomness import derive_key

_NONCE_BYTES = 12


class Tickets:
    """A ticket opens only under the context it was issued for. Equal inputs give equal tickets."""

    def __init__(self, secret: bytes) -> None:
        self._nonce_key = derive_key(secret, "ticket nonces")
        self._seal = ChaCha20Poly1305(derive_key(secret, "ticket seals"))

    def issue(self, state: bytes, context: bytes) -> bytes:
        nonce = derive_key(self._nonce_key, context, state)[:_NONCE_BYTES]
        return nonce + self._seal.encrypt(nonce, state, context)

    def redeem(self, ticket: bytes, context: bytes) -> bytes:
        try:
            return self._seal.decrypt(ticket[:_NONCE_BYTES], ticket[_NONCE_BYTES:], context)
        except (InvalidTag, ValueError):
            raise Invalid("the ticket was not issued for this request") from None
