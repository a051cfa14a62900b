"""Additively homomorphic encryption as protocols see it, and its twin that hides nothing."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.integers import big, byte_length, join, split

Ciphertext: TypeAlias = int

NOT_VALID = "a ciphertext is not valid under this run's key"
WORD_BITS = 64


class Cipher(ABC):
    """What the public key allows. Plaintexts are any integers, taken modulo `modulus`.

    Only encrypting and refreshing add randomness: whatever is sent must come from one of them.

    Methods named `_each` and `_encoded` give what a loop would, with the same random draws, and
    are several times faster on the vector kernel. The latter take or give encoded ciphertexts.
    """

    modulus: int
    width: int  # bytes of one encoded ciphertext

    @abstractmethod
    def encrypt(self, plaintext: int, random: Random) -> Ciphertext: ...

    @abstractmethod
    def embed(self, plaintext: int) -> Ciphertext:
        """A known value in the form of a ciphertext. It hides nothing until refreshed."""

    @abstractmethod
    def add(self, left: Ciphertext, right: Ciphertext) -> Ciphertext: ...

    @abstractmethod
    def dot(
        self, ciphertexts: Sequence[Ciphertext], scalars: Sequence[int], slot_bits: int = WORD_BITS
    ) -> Ciphertext:
        """The sum of each plaintext times its scalar. Packed scalars' `slot_bits` saves time."""

    @abstractmethod
    def multiples(self, ciphertext: Ciphertext, scalars: Sequence[int]) -> list[Ciphertext]:
        """The plaintext times each non-negative scalar."""

    @abstractmethod
    def valid(self, ciphertexts: Sequence[Ciphertext]) -> bool: ...

    def shift(self, ciphertext: Ciphertext, plaintext: int) -> Ciphertext:
        return self.add(ciphertext, self.embed(plaintext))

    def refresh(self, ciphertext: Ciphertext, plaintext: int, random: Random) -> Ciphertext:
        """Add `plaintext` and re-randomise."""
        return self.refresh_each([ciphertext], [plaintext], random)[0]

    def refresh_each(
        self, ciphertexts: Sequence[Ciphertext], plaintexts: Sequence[int], random: Random
    ) -> list[Ciphertext]:
        fresh = self.encrypt_encoded(plaintexts, random)
        return self.load(self.add_encoded(self.encode(ciphertexts), fresh))

    def encrypt_encoded(self, plaintexts: Sequence[int], random: Random) -> bytes:
        return self.encode([self.encrypt(plaintext, random) for plaintext in plaintexts])

    def add_encoded(self, left: bytes, right: bytes) -> bytes:
        pairs = zip(self.load(left), self.load(right), strict=True)
        return self.encode([self.add(one, other) for one, other in pairs])

    def dot_each(
        self, rows: Sequence[Sequence[Ciphertext]], scalars: Sequence[int]
    ) -> list[Ciphertext]:
        return [self.dot(row, scalars) for row in rows]

    def valid_encoded(self, data: bytes) -> bool:
        return self.valid(self.load(data))

    def encode(self, ciphertexts: Iterable[Ciphertext]) -> bytes:
        return join(ciphertexts, self.width)

    def load(self, data: bytes) -> list[Ciphertext]:
        """Decode what this party has itself stored or already checked."""
        return split(data, self.width)

    def checked(self, data: bytes, count: int) -> bytes:
        """`data` from another party, if it is exactly `count` ciphertexts; or raise `Invalid`."""
        if len(data) != count * self.width:
            raise Invalid(f"expected {count} ciphertexts of {self.width} bytes")
        if not self.valid_encoded(data):
            raise Invalid(NOT_VALID)
        return data

    def decode(self, data: bytes, count: int) -> list[Ciphertext]:
        """Decode exactly `count` ciphertexts from another party, or raise `Invalid`."""
        return self.load(self.checked(data, count))


class KeyHolder(Cipher):
    """What the private key allows."""

    @abstractmethod
    def decrypt(self, ciphertexts: Sequence[Ciphertext]) -> list[int]:
        """Plaintexts from 0 to `modulus` − 1. Raises `Invalid` rather than open a false one."""


class NoCipher(KeyHolder):
    """Plain arithmetic modulo a number as long as a key, so that results match to the bit."""

    def __init__(self, bits: int) -> None:
        self.modulus = big((1 << bits) - 1)
        self.width = byte_length(bits)

    def encrypt(self, plaintext: int, random: Random) -> Ciphertext:
        return plaintext % self.modulus

    def embed(self, plaintext: int) -> Ciphertext:
        return plaintext % self.modulus

    def add(self, left: Ciphertext, right: Ciphertext) -> Ciphertext:
        return (left + right) % self.modulus

    def dot(
        self, ciphertexts: Sequence[Ciphertext], scalars: Sequence[int], slot_bits: int = WORD_BITS
    ) -> Ciphertext:
        return sum([c * s for c, s in zip(ciphertexts, scalars, strict=True)]) % self.modulus

    def multiples(self, ciphertext: Ciphertext, scalars: Sequence[int]) -> list[Ciphertext]:
        return [ciphertext * scalar % self.modulus for scalar in scalars]

    def valid(self, ciphertexts: Sequence[Ciphertext]) -> bool:
        return all(0 <= ciphertext < self.modulus for ciphertext in ciphertexts)

    def decrypt(self, ciphertexts: Sequence[Ciphertext]) -> list[int]:
        return list(ciphertexts)
