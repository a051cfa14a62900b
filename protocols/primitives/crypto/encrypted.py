"""Paillier for protocols in other packages: vectors of whole numbers, as bytes fit for a message.

Everything that comes in is checked, so a false key or ciphertext raises `Invalid`.
"""

import operator
from collections.abc import Iterable, Sequence
from functools import reduce

from veilmesh.protocols.core.errors import Invalid, Refused
from veilmesh.protocols.core.party import Party
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto import paillier
from veilmesh.protocols.primitives.crypto.integers import gcd, join, split
from veilmesh.protocols.primitives.crypto.keys import PrivateKey, PublicKey, generate_key

KEY_BITS = (2048, 3072, 4096)
VALUE_BITS = 512  # of what is encrypted or multiplied by; sums and products have the rest to grow
_KEY_SECONDS = 0.3  # modelled, at 2048 bits


def _whole(values: Iterable[int]) -> list[int]:
    """A float raises `TypeError`: rounding it here would hide the choice of a scale."""
    numbers = [operator.index(value) for value in values]
    if any(number.bit_length() > VALUE_BITS for number in numbers):
        raise Refused(f"a number for Paillier must be smaller than 2^{VALUE_BITS} in size")
    return numbers


def _cipher(public: bytes) -> paillier.Paillier:
    bits = 2 * len(public)  # n and h, each in a field as wide as n²
    if bits in KEY_BITS:
        n, h = split(public, bits // 4)
        if n.bit_length() == bits and n % 2 and 1 < h < n * n and gcd(h, n) == 1:
            return paillier.Paillier(PublicKey("standard", n, h))
    raise Invalid("this is not a Paillier public key")


def _entries(cipher: paillier.Paillier, encrypted: bytes) -> int:
    """Rounded up, so that a part of one fails the check of length."""
    return -(-len(encrypted) // cipher.width)


class Paillier:
    """What a public key allows. Only `encrypt` and `refresh` add randomness."""

    def __init__(self, party: Party, public: bytes) -> None:
        self._cipher = party.public.memo(("paillier", public), lambda: _cipher(public))

    def encrypt(self, random: Random, values: Iterable[int]) -> bytes:
        cipher = self._cipher
        plaintexts = [number % cipher.modulus for number in _whole(values)]
        # Were a stream used for two vectors, they would otherwise show their difference.
        random = random.child(random.token(16), join(plaintexts, cipher.width))
        return cipher.encrypt_encoded(plaintexts, random)

    def check(self, encrypted: bytes, length: int) -> None:
        """Raise `Invalid` unless this is a vector of `length` ciphertexts under this key."""
        self._cipher.checked(encrypted, length)

    def add(self, first: bytes, *others: bytes) -> bytes:
        """The sum of vectors, entry by entry."""
        cipher, length = self._cipher, _entries(self._cipher, first)
        return reduce(cipher.add_encoded, (cipher.checked(it, length) for it in (first, *others)))

    def multiply(self, encrypted: bytes, factors: Sequence[int]) -> bytes:
        """Each entry times its own factor."""
        cipher = self._cipher
        pairs = zip(cipher.decode(encrypted, len(factors)), _whole(factors), strict=True)
        return cipher.encode([cipher.dot([entry], [factor]) for entry, factor in pairs])

    def dot(self, encrypted: bytes, weights: Sequence[int]) -> bytes:
        """A vector of one entry: the sum of each entry times its weight."""
        cipher = self._cipher
        return cipher.encode([cipher.dot(cipher.decode(encrypted, len(weights)), _whole(weights))])

    def refresh(self, random: Random, encrypted: bytes) -> bytes:
        """The same numbers, in a form that does not show how they were computed."""
        cipher, random = self._cipher, random.child(random.token(16), encrypted)
        return self.add(
            encrypted, cipher.encrypt_encoded([0] * _entries(cipher, encrypted), random)
        )


class PaillierKey:
    """A private key, from `paillier_key`. `public` is what other parties give to `Paillier`."""

    def __init__(self, key: PrivateKey) -> None:
        self._holder = paillier.PaillierHolder(key)
        self.public = join([key.public.n, key.public.h], self._holder.width)

    def decrypt(self, encrypted: bytes) -> list[int]:
        holder, n = self._holder, self._holder.modulus
        plaintexts = holder.decrypt(holder.decode(encrypted, _entries(holder, encrypted)))
        return [int(each - n if 2 * each > n else each) for each in plaintexts]


async def paillier_key(party: Party, bits: int = 2048) -> PaillierKey:
    """This party's key for this run. It is stored, so a restarted role gets the same one."""
    if bits not in KEY_BITS:
        raise Refused(f"a Paillier key has 2048, 3072 or 4096 bits, not {bits}")
    name, width = f"paillier key/{bits}", bits // 4
    if (stored := party.restore(name, bytes)) is None:
        random = party.random(name)
        key = await party.offload(
            lambda: generate_key("standard", bits, random), _KEY_SECONDS * (bits / 2048) ** 4
        )
        party.checkpoint(name, stored := join([key.public.h, *key.primes], width))
    h, p, q = split(stored, width)
    return PaillierKey(PrivateKey(PublicKey("standard", p * q, h), (p, q), (p - 1, q - 1)))
