"""The paper's training step as published: one `phe` ciphertext and one blinded product a value.

It adds only the rescaling that the paper omits, without which products soon overflow the key.
Both sides run in this process, so its cost includes no network and no walk.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.integers import byte_length, power
from veilmesh.protocols.primitives.crypto.packing import (
    SCALE_BITS,
    SLACK_BITS,
    VALUE_BITS,
    from_fixed,
    to_fixed,
)

Vector = list[int]


@dataclass(frozen=True)
class Factors:
    """One user's vector, and one place's two."""

    user: Vector
    public: Vector
    private: Vector


class Elementwise:
    def __init__(self, key: Any, random: Random) -> None:
        """`key` is a `phe` private key."""
        self._key, self._random = key, random
        self._n: int = key.public_key.n
        self._square: int = self._n**2
        self._width = byte_length(2 * self._n.bit_length())
        self.bytes_exchanged = 0

    def encrypt(self, values: Sequence[float]) -> Vector:
        return [self._encrypt(to_fixed(value)) for value in values]

    def decrypt(self, vector: Vector) -> list[float]:
        return [from_fixed(self._decrypt(ciphertext)) for ciphertext in vector]

    def step(self, old: Factors, target: int, rate: float, penalty: float) -> Factors:
        """p += θ(e·q − αp), u += θ(e·p − βu), v += θ(e·p − γv), with e = r − p·q."""
        place = list(map(self._add, old.public, old.private))
        prediction = reduce(self._add, map(self._multiply, old.user, place))
        error = self._rescale(self._shift(self._times(prediction, -1), target << 2 * SCALE_BITS), 1)
        error_place = [self._multiply(error, value) for value in place]
        error_user = [self._multiply(error, value) for value in old.user]

        def moved(vector: Vector, products: Vector) -> Vector:
            gradients = map(
                self._add, products, [self._times(v, -to_fixed(penalty)) for v in vector]
            )
            changes = [self._rescale(self._times(g, to_fixed(rate)), 2) for g in gradients]
            return list(map(self._add, vector, changes))

        return Factors(
            moved(old.user, error_place),
            moved(old.public, error_user),
            moved(old.private, error_user),
        )

    def _multiply(self, a: int, b: int) -> int:
        """E(AB) = E((A − r₁)(B − r₂)) · E(A)^r₂ · E(B)^r₁ · E(−r₁r₂)."""
        r1, r2 = (self._random.bits(VALUE_BITS + SLACK_BITS) for _ in range(2))
        blinded = self._add(a, self._encrypt(-r1)), self._add(b, self._encrypt(-r2))
        product = self._encrypt(self._decrypt(blinded[0]) * self._decrypt(blinded[1]))
        self.bytes_exchanged += 3 * self._width
        terms = product, self._times(a, r2), self._times(b, r1), self._encrypt(-r1 * r2)
        return reduce(self._add, terms)

    def _rescale(self, ciphertext: int, scales: int) -> int:
        shift = scales * SCALE_BITS
        mask = self._random.bits(VALUE_BITS + shift + SLACK_BITS)
        shifted = self._encrypt(self._decrypt(self._add(ciphertext, self._encrypt(mask))) >> shift)
        self.bytes_exchanged += 2 * self._width
        return self._shift(shifted, -(mask >> shift))

    def _encrypt(self, plaintext: int) -> int:
        blind = 1 + self._random.below(self._n - 1)
        return int(self._key.public_key.raw_encrypt(plaintext % self._n, r_value=blind))

    def _decrypt(self, ciphertext: int) -> int:
        plaintext: int = self._key.raw_decrypt(ciphertext)
        return plaintext - self._n if plaintext > self._n // 2 else plaintext

    def _add(self, left: int, right: int) -> int:
        return left * right % self._square

    def _shift(self, ciphertext: int, plaintext: int) -> int:
        return self._add(ciphertext, 1 + plaintext * self._n)

    def _times(self, ciphertext: int, scalar: int) -> int:
        return int(power(ciphertext, scalar, self._square))
