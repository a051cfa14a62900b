"""Paillier encryption, on the fastest arithmetic that this process has."""

from collections.abc import Sequence

from veilmesh.protocols.core.arithmetic import BackEndName
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto import vector
from veilmesh.protocols.primitives.crypto.cipher import (
    NOT_VALID,
    WORD_BITS,
    Cipher,
    Ciphertext,
    KeyHolder,
)
from veilmesh.protocols.primitives.crypto.integers import big, from_bytes
from veilmesh.protocols.primitives.crypto.kernel import arithmetic, built
from veilmesh.protocols.primitives.crypto.keys import PrivateKey, PublicKey
from veilmesh.protocols.primitives.crypto.scalar import ScalarPrivate, ScalarPublic


class Paillier(Cipher):
    """Holds large tables and nothing private: make one a process and share it.

    `back_end` is for tests and benchmarks, which compare those that are `available`.
    """

    def __init__(self, key: PublicKey, back_end: BackEndName | None = None) -> None:
        self.key = key
        self.modulus = big(key.n)
        self.width = key.width
        self._square = self.modulus * self.modulus
        self._kernel = kernel = built(back_end or arithmetic().name)
        self._public = (
            vector.VectorPublic(kernel, key) if kernel and vector.takes(key) else ScalarPublic(key)
        )

    def encrypt(self, plaintext: int, random: Random) -> Ciphertext:
        return from_bytes(self.encrypt_encoded([plaintext], random))

    def encrypt_encoded(self, plaintexts: Sequence[int], random: Random) -> bytes:
        return self._public.encrypt(plaintexts, self._exponents(len(plaintexts), random))

    def _exponents(self, count: int, random: Random) -> list[int]:
        bits = self.key.exponent_bits
        return [random.bits(bits) for _ in range(count)]

    def embed(self, plaintext: int) -> Ciphertext:
        return 1 + plaintext % self.modulus * self.modulus

    def add(self, left: Ciphertext, right: Ciphertext) -> Ciphertext:
        return left * right % self._square

    def add_encoded(self, left: bytes, right: bytes) -> bytes:
        return self._public.add(left, right)

    def dot(
        self, ciphertexts: Sequence[Ciphertext], scalars: Sequence[int], slot_bits: int = WORD_BITS
    ) -> Ciphertext:
        return self._public.dot(ciphertexts, scalars, slot_bits)

    def dot_each(
        self, rows: Sequence[Sequence[Ciphertext]], scalars: Sequence[int]
    ) -> list[Ciphertext]:
        return self._public.dot_each(rows, scalars)

    def multiples(self, ciphertext: Ciphertext, scalars: Sequence[int]) -> list[Ciphertext]:
        return self._public.multiples(ciphertext, scalars)

    def valid(self, ciphertexts: Sequence[Ciphertext]) -> bool:
        """Whether all are units below n²."""
        return self._in_range(ciphertexts) and self.valid_encoded(self.encode(ciphertexts))

    def valid_encoded(self, data: bytes) -> bool:
        return self._public.valid(data)

    def _in_range(self, ciphertexts: Sequence[Ciphertext]) -> bool:
        return all(0 < ciphertext < self._square for ciphertext in ciphertexts)


class PaillierHolder(Paillier, KeyHolder):
    """Encrypts and decrypts modulo p² and q². Safe to share between threads."""

    def __init__(self, key: PrivateKey, back_end: BackEndName | None = None) -> None:
        super().__init__(key.public, back_end)
        self._private = (
            vector.VectorPrivate(self._kernel, key)
            if self._kernel and vector.takes_private(key)
            else ScalarPrivate(key)
        )

    def encrypt_encoded(self, plaintexts: Sequence[int], random: Random) -> bytes:
        return self._private.encrypt(plaintexts, self._exponents(len(plaintexts), random))

    def decrypt(self, ciphertexts: Sequence[Ciphertext]) -> list[int]:
        """Always uses both primes: a plaintext known modulo one alone would factor n.

        Opening a value outside the subgroup, such as n² − 1, would leak the secret orders.
        """
        plaintexts = self._private.decrypt(ciphertexts) if self._in_range(ciphertexts) else None
        if plaintexts is None:
            raise Invalid(NOT_VALID)
        return plaintexts
