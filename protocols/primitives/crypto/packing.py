"""Fixed-point numbers, and vectors of them packed into one plaintext.

There is one public scale: a floating-point encoding would show magnitudes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import SupportsFloat

from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.integers import big, byte_length, digits, from_bytes

SCALE_BITS = 32
VALUE_LIMIT = 32
VALUE_BITS = 37  # of VALUE_LIMIT at the scale
SLACK_BITS = 40  # a masked value is within 2^-40 of independent of the value


class Overflow(ArithmeticError):
    """A value is outside the range that its encoding allows."""


def to_fixed(value: SupportsFloat, scale_bits: int = SCALE_BITS) -> int:
    number = float(value)
    if not abs(number) < VALUE_LIMIT:  # also true of NaN
        raise Overflow(f"a value must be finite and smaller than {VALUE_LIMIT} in size")
    return round(math.ldexp(number, scale_bits))


def from_fixed(value: int, scale_bits: int = SCALE_BITS) -> float:
    return math.ldexp(int(value), -scale_bits)


@dataclass(frozen=True)
class Slots:
    """Slots of `width` bits for signed values smaller than 2^`value_bits` in size."""

    width: int
    value_bits: int

    @classmethod
    def maskable(cls, value_bits: int) -> "Slots":
        """With room for a statistical mask: a sign, the slack, a carry and a spare bit."""
        return cls(value_bits + SLACK_BITS + 3, value_bits)

    def capacity(self, key_bits: int) -> int:
        return (key_bits - 2) // self.width

    def pack(self, values: Sequence[int]) -> int:
        """Σ valueᵢ·2^(i·width).

        Packing is linear, so shares may be negative or too wide as long as their sum fits.
        """
        packed, width = big(0), self.width
        for value in reversed(values):
            packed = (packed << width) + value
        return packed

    def unpack(self, packed: int, count: int) -> list[int]:
        """The slots of a masked plaintext, which are never negative."""
        return digits(packed, self.width, count)

    def unpack_signed(self, plaintext: int, count: int, modulus: int) -> list[int]:
        """The values in an unmasked plaintext. Raises `Overflow` unless all are in range."""
        limit = 1 << self.value_bits
        raised = (plaintext + self.pack([limit] * count)) % modulus
        slots = self.unpack(raised, count)
        if raised >> self.width * count or not all(0 < slot < 2 * limit for slot in slots):
            raise Overflow("a packed value is out of range")
        return [int(slot) - limit for slot in slots]

    def masks(self, count: int, random: Random) -> list[int]:
        """Each makes any value in range positive and hides it."""
        bits = self.value_bits + 1 + SLACK_BITS
        if bits >= self.width:
            raise ValueError("these slots have no room for a mask")
        offset = big(1) << self.value_bits
        drawn = from_bytes(random.token(byte_length(bits * count)))
        return [offset + mask for mask in digits(drawn, bits, count)]


SLOTS = Slots.maskable(VALUE_BITS)
