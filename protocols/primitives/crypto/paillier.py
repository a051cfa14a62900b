"""Paillier encryption on GMP."""

from collections.abc import Sequence
from functools import cached_property

from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.cipher import Cipher, Ciphertext, KeyHolder
from veilmesh.protocols.primitives.crypto.integers import big, byte_length, gcd, invert, power_each
from veilmesh.protocols.primitives.crypto.keys import PrivateKey, PublicKey
from veilmesh.protocols.primitives.crypto.powers import FixedBase, GrowingBase, multi_power


class Paillier(Cipher):
    """Holds large tables and nothing private: make one a process and share it."""

    def __init__(self, key: PublicKey) -> None:
        self.key = key
        self.modulus = big(key.n)
        self.width = byte_length(2 * key.n.bit_length())
        self._square = self.modulus * self.modulus
        self._exponent_bits = key.exponent_bits

    @cached_property
    def _randomiser(self) -> GrowingBase:
        return GrowingBase(self.key.h, self.modulus, self._exponent_bits)

    def encrypt(self, plaintext: int, random: Random) -> Ciphertext:
        return self._randomiser.power(random.bits(self._exponent_bits), plaintext)

    def embed(self, plaintext: int) -> Ciphertext:
        return 1 + plaintext % self.modulus * self.modulus

    def add(self, left: Ciphertext, right: Ciphertext) -> Ciphertext:
        return left * right % self._square

    def dot(self, ciphertexts: Sequence[Ciphertext], scalars: Sequence[int]) -> Ciphertext:
        return multi_power(ciphertexts, scalars, self.modulus)

    def multiples(self, ciphertext: Ciphertext, scalars: Sequence[int]) -> list[Ciphertext]:
        bits = max(scalars, default=0).bit_length() or 1
        table = FixedBase(ciphertext, self.modulus, bits, width=3 if len(scalars) > 12 else 2)
        return [table.power(scalar) for scalar in scalars]

    def valid(self, ciphertexts: Sequence[Ciphertext]) -> bool:
        """Whether all are units modulo n². One gcd serves, on their product."""
        product = big(1)
        for ciphertext in ciphertexts:
            if not 0 < ciphertext < self._square:
                return False
            product = ciphertext % self.modulus * product % self.modulus
        return gcd(product, self.modulus) == 1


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

    def decrypt(self, ciphertexts: Sequence[Ciphertext]) -> list[int | None]:
        """Plaintexts modulo the prime; None for a ciphertext outside the subgroup."""
        plaintexts: list[int | None] = []
        for raised in power_each(ciphertexts, self._order, self.square):
            scaled, remainder = divmod(raised, self.prime)
            plaintexts.append(scaled * self._unscale % self.prime if remainder == 1 else None)
        return plaintexts


class PaillierHolder(Paillier, KeyHolder):
    """Encrypts and decrypts by the Chinese remainder theorem. Safe to share between threads."""

    def __init__(self, key: PrivateKey) -> None:
        super().__init__(key.public)
        p, q = key.primes
        self._p = _Half(p, q, key.orders[0], key.public.h)
        self._q = _Half(q, p, key.orders[1], key.public.h)
        self._p_inverse = invert(p, q)
        self._p_square_inverse = invert(self._p.square, self._q.square)

    def encrypt(self, plaintext: int, random: Random) -> Ciphertext:
        exponent = random.bits(self._exponent_bits)
        at_p, at_q = self._p.encrypt(plaintext, exponent), self._q.encrypt(plaintext, exponent)
        return at_p + (at_q - at_p) * self._p_square_inverse % self._q.square * self._p.square

    def decrypt(self, ciphertexts: Sequence[Ciphertext]) -> list[int]:
        """Always uses both halves: a plaintext known modulo one prime alone would factor n.

        Opening a value outside the subgroup, such as n² − 1, would leak the secret orders.
        """
        plaintexts = []
        halves = zip(self._p.decrypt(ciphertexts), self._q.decrypt(ciphertexts), strict=True)
        for ciphertext, (at_p, at_q) in zip(ciphertexts, halves, strict=True):
            if at_p is None or at_q is None or not 0 < ciphertext < self._square:
                raise Invalid("a ciphertext is not valid under this run's key")
            lift = (at_q - at_p) * self._p_inverse % self._q.prime
            plaintexts.append(at_p + lift * self._p.prime)
        return plaintexts
