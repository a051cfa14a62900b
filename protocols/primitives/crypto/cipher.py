"""Additively homomorphic encryption as protocols see it, and its twin that hides nothing."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.integers import big, byte_length, join, split

Ciphertext: TypeAlias = int


class Cipher(ABC):
    """What the public key allows. Plaintexts are any integers, taken modulo `modulus`.

    Only `encrypt` and `refresh` add randomness: whatever is sent must come from one of them.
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
    def dot(self, ciphertexts: Sequence[Ciphertext], scalars: Sequence[int]) -> Ciphertext:
        """The sum of each plaintext times its scalar."""

    @abstractmethod
    def multiples(self, ciphertext: Ciphertext, scalars: Sequence[int]) -> list[Ciphertext]:
        """The plaintext times each non-negative scalar."""

    @abstractmethod
    def valid(self, ciphertexts: Sequence[Ciphertext]) -> bool: ...

    def shift(self, ciphertext: Ciphertext, plaintext: int) -> Ciphertext:
        return self.add(ciphertext, self.embed(plaintext))

    def refresh(self, ciphertext: Ciphertext, plaintext: int, random: Random) -> Ciphertext:
        """Add `plaintext` and re-randomise."""
        return self.add(ciphertext, self.encrypt(plaintext, random))

    def encode(self, ciphertexts: Iterable[Ciphertext]) -> bytes:
        return join(ciphertexts, self.width)

    def load(self, data: bytes) -> list[Ciphertext]:
        """Decode what this party has itself stored or already checked."""
        return split(data, self.width)

    def decode(self, data: bytes, count: int) -> list[Ciphertext]:
        """Decode exactly `count` ciphertexts from another party, or raise `Invalid`."""
        if len(data) != count * self.width:
            raise Invalid(f"expected {count} ciphertexts of {self.width} bytes")
        ciphertexts = self.load(data)
        if not self.valid(ciphertexts):
            raise Invalid("a ciphertext is not valid under this run's key")
        return ciphertexts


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

    def dot(self, ciphertexts: Sequence[Ciphertext], scalars: Sequence[int]) -> Ciphertext:
        return sum([c * s for c, s in zip(ciphertexts, scalars, strict=True)]) % self.modulus

    def multiples(self, ciphertext: Ciphertext, scalars: Sequence[int]) -> list[Ciphertext]:
        return [ciphertext * scalar % self.modulus for scalar in scalars]

    def valid(self, ciphertexts: Sequence[Ciphertext]) -> bool:
        return all(0 <= ciphertext < self.modulus for ciphertext in ciphertexts)

    def decrypt(self, ciphertexts: Sequence[Ciphertext]) -> list[int]:
        return list(ciphertexts)
