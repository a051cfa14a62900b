"""Paillier's arithmetic on GMP, one number at a time. It defines what `vector.py` must give."""

from collections.abc import Sequence
from functools import cached_property

from veilmesh.protocols.primitives.crypto.integers import big, gcd, invert, join, power_each, split
from veilmesh.protocols.primitives.crypto.keys import PrivateKey, PublicKey
from veilmesh.protocols.primitives.crypto.powers import FixedBase, GrowingBase, multi_power


class ScalarPublic:
    """Its methods are those of `Cipher`. Bytes are encoded ciphertexts."""

    def __init__(self, key: PublicKey) -> None:
        self._key, self._width = key, key.width
        self._n = big(key.n)
        self._square = self._n * self._n

    @cached_property
    def _randomiser(self) -> GrowingBase:
        return GrowingBase(self._key.h, self._n, self._key.exponent_bits)

    def encrypt(self, plaintexts: Sequence[int], exponents: Sequence[int]) -> bytes:
        return join(map(self._randomiser.power, exponents, plaintexts), self._width)

    def add(self, left: bytes, right: bytes) -> bytes:
        pairs = zip(split(left, self._width), split(right, self._width), strict=True)
        return join([one * other % self._square for one, other in pairs], self._width)

    def valid(self, ciphertexts: bytes) -> bool:
        """Whether all are units below n². One gcd serves, on their product."""
        product = big(1)
        for ciphertext in split(ciphertexts, self._width):
            if ciphertext >= self._square:
                return False
            product = ciphertext % self._n * product % self._n
        return gcd(product, self._n) == 1

    def dot(self, ciphertexts: Sequence[int], scalars: Sequence[int], slot_bits: int) -> int:
        return multi_power(ciphertexts, scalars, self._n)

    def dot_each(self, rows: Sequence[Sequence[int]], scalars: Sequence[int]) -> list[int]:
        return [multi_power(row, scalars, self._n) for row in rows]

    def multiples(self, ciphertext: int, scalars: Sequence[int]) -> list[int]:
        bits = max(scalars, default=0).bit_length() or 1
        table = FixedBase(ciphertext, self._n, bits, width=3 if len(scalars) > 12 else 2)
        return [table.power(scalar) for scalar in scalars]


class _Half:
    """The private key's arithmetic modulo the square of one prime."""

    def __init__(self, prime: int, other: int, order: int, h: int) -> None:
        self.prime, self._other, self._order = big(prime), big(other), big(order)
        self.square = self.prime * self.prime
        self._unscale = invert(order * other, prime)
        self._randomiser = GrowingBase(h % self.square, prime, order.bit_length())

    def encrypt(self, plaintext: int, exponent: int) -> int:
        shift = plaintext % self.prime * self._other
        return self._randomiser.power(exponent % self._order, shift)

    def decrypt(self, ciphertexts: Sequence[int]) -> list[int | None]:
        """Plaintexts modulo the prime; None for a ciphertext outside the subgroup."""
        plaintexts: list[int | None] = []
        for raised in power_each(ciphertexts, self._order, self.square):
            scaled, remainder = divmod(raised, self.prime)
            plaintexts.append(scaled * self._unscale % self.prime if remainder == 1 else None)
        return plaintexts


class ScalarPrivate:
    """Encrypts and decrypts by the Chinese remainder theorem."""

    def __init__(self, key: PrivateKey) -> None:
        p, q = key.primes
        self._width = key.public.width
        self._p = _Half(p, q, key.orders[0], key.public.h)
        self._q = _Half(q, p, key.orders[1], key.public.h)
        self._p_inverse = invert(p, q)
        self._p_square_inverse = invert(self._p.square, self._q.square)

    def encrypt(self, plaintexts: Sequence[int], exponents: Sequence[int]) -> bytes:
        return join(map(self._encrypt, plaintexts, exponents), self._width)

    def _encrypt(self, plaintext: int, exponent: int) -> int:
        at_p, at_q = self._p.encrypt(plaintext, exponent), self._q.encrypt(plaintext, exponent)
        return at_p + (at_q - at_p) * self._p_square_inverse % self._q.square * self._p.square

    def decrypt(self, ciphertexts: Sequence[int]) -> list[int] | None:
        """None if any is outside the subgroup."""
        plaintexts = []
        halves = zip(self._p.decrypt(ciphertexts), self._q.decrypt(ciphertexts), strict=True)
        for at_p, at_q in halves:
            if at_p is None or at_q is None:
                return None
            lift = (at_q - at_p) * self._p_inverse % self._q.prime
            plaintexts.append(at_p + lift * self._p.prime)
        return plaintexts
