"""Paillier keys of two kinds. Both encrypt as (1 + m·n)·hˣ modulo n².

`standard`: two random primes, as `phe` makes them, and h a random n-th residue.
`subgroup`: p − 1 and q − 1 each have a secret prime factor of 256 bits, and the order of h is
their product. Exponents are then short, at the price of the hidden-subgroup assumption: that
without the factors, powers of h cannot be told from other n-th residues.
"""

from dataclasses import dataclass, field
from typing import Literal

from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.integers import (
    big,
    byte_length,
    gcd,
    invert,
    is_prime,
    next_prime,
    power,
)

KeyKind = Literal["subgroup", "standard"]

SUBGROUP_BITS = 256
# With less, the key holder could tell hˣ from uniform, and so link ciphertexts.
EXPONENT_SLACK_BITS = 64


@dataclass(frozen=True)
class PublicKey:
    kind: KeyKind
    n: int
    h: int

    @property
    def exponent_bits(self) -> int:
        return exponent_bits(self.kind, self.n.bit_length())

    @property
    def width(self) -> int:
        """The bytes of an encoded ciphertext."""
        return byte_length(2 * self.n.bit_length())

    @property
    def plaintext_width(self) -> int:
        return byte_length(self.n.bit_length())


@dataclass(frozen=True)
class PrivateKey:
    public: PublicKey
    primes: tuple[int, int] = field(repr=False)
    orders: tuple[int, int] = field(repr=False)  # h to these powers is 1 modulo p² and q²


def exponent_bits(kind: KeyKind, key_bits: int) -> int:
    """The length of the x in hˣ."""
    order_bits = 2 * _subgroup_bits(key_bits) if kind == "subgroup" else key_bits
    return order_bits + EXPONENT_SLACK_BITS


def generate_key(kind: KeyKind, bits: int, random: Random) -> PrivateKey:
    """A key whose modulus has exactly `bits` bits."""
    if bits < 256 or bits % 2:
        raise ValueError("a key has an even number of bits, at least 256")
    while True:
        if kind == "standard":
            p, q = (_prime(bits // 2, random) for _ in range(2))
            orders = (p - 1, q - 1)
        else:
            orders = (_prime(_subgroup_bits(bits), random), _prime(_subgroup_bits(bits), random))
            p, q = (_prime_above_subgroup(bits // 2, order, random) for order in orders)
        if orders[0] != orders[1] and gcd(p * q, (p - 1) * (q - 1)) == 1:
            return key_from_primes(kind, (p, q), orders, random)


def key_from_primes(
    kind: KeyKind, primes: tuple[int, int], orders: tuple[int, int], random: Random
) -> PrivateKey:
    p, q = big(primes[0]), big(primes[1])
    h_p, h_q = _residue(p, orders[0], random), _residue(q, orders[1], random)
    h = h_p + (h_q - h_p) * invert(p * p, q * q) % (q * q) * (p * p)
    return PrivateKey(PublicKey(kind, p * q, h), (p, q), orders)


def _subgroup_bits(key_bits: int) -> int:
    return min(SUBGROUP_BITS, key_bits // 8)


def _candidate(bits: int, random: Random) -> int:
    """The two top bits are set, so that a product of two has twice the length."""
    return big(random.bits(bits) | 3 << bits - 2)


def _prime(bits: int, random: Random) -> int:
    while (prime := next_prime(_candidate(bits, random))).bit_length() != bits:
        pass
    return prime


def _prime_above_subgroup(bits: int, order: int, random: Random) -> int:
    while True:
        candidate = _candidate(bits, random)
        prime = candidate - candidate % (2 * order) + 1
        if prime >> bits - 2 == 3 and is_prime(prime):
            return prime


def _residue(prime: int, order: int, random: Random) -> int:
    """A random element other than 1 of the subgroup of that order modulo prime²."""
    cofactor = prime * (prime - 1) // order
    while (residue := power(1 + random.below(prime - 1), cofactor, prime * prime)) == 1:
        pass
    return residue
