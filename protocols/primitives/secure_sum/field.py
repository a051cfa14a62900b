"""Many numbers modulo the prime 2¹⁶⁰ − 47 at once, as 16-bit digits.

Products of digits, and long sums of them, are exact in floats, so BLAS does the multiplying.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.core.arrays import Floats, Integers

_FOLD = 47
PRIME = (1 << 160) - _FOLD
DIGITS, WIDTH = 10, 20  # of one number, and its bytes

Digits = NDArray[np.uint16]  # a column for each number, with its lowest digit first


def digits_in(data: bytes | memoryview) -> Digits:
    """Any bytes will do. Uniform ones give numbers that are uniform to within 2⁻¹⁵⁴."""
    return np.frombuffer(data, "<u2").reshape(DIGITS, -1)


def digits_of(numbers: Iterable[int]) -> Digits:
    data = b"".join((number % PRIME).to_bytes(WIDTH, "little") for number in numbers)
    return np.frombuffer(data, "<u2").reshape(-1, DIGITS).T


def reduced(sums: Integers) -> Digits:
    """The same numbers modulo the prime, from digits of either sign and under 2⁶². It uses them up.

    A number has one such form, unless it is under 47. So its form does not show how it was made.
    """
    carry: Integers = np.zeros(sums.shape[1], np.int64)
    while True:
        for digit in sums:
            digit += carry
            carry = digit >> 16
            digit &= 0xFFFF
        if not carry.any():
            return sums.astype("<u2")
        carry *= _FOLD


def number(digits: Digits | Integers | Floats) -> int:
    """From one column."""
    return sum(int(digit) << 16 * at for at, digit in enumerate(digits.tolist())) % PRIME


def dot(left: Floats, right: Floats) -> int:
    """Of two rows of up to 2²¹ reduced numbers."""
    products = (left @ right.T).astype(np.int64)
    sums = np.zeros(2 * DIGITS - 1, np.int64)
    for at, row in enumerate(products):
        sums[at : at + DIGITS] += row
    return number(sums)
