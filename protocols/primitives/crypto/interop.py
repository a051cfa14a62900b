"""Keys to and from `phe`. Ciphertexts need no conversion beyond `int`, which `phe` insists on."""

from typing import Any

from phe import PaillierPrivateKey, PaillierPublicKey

from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.keys import PrivateKey, key_from_primes


def to_phe(key: PrivateKey) -> Any:
    """A `phe` private key that decrypts this key's ciphertexts, whichever its kind."""
    p, q = key.primes
    return PaillierPrivateKey(PaillierPublicKey(int(key.public.n)), int(p), int(q))


def from_phe(key: Any, random: Random) -> PrivateKey:
    """A `standard` key with the primes of a `phe` private key."""
    return key_from_primes("standard", (key.p, key.q), (key.p - 1, key.q - 1), random)
