"""Exact samplers on integers.

A chance is an integer count of 2⁻⁶⁴, so a uniform word is below it with exactly that
probability. The only rounding is in `decay`, and it goes the way that adds noise.
"""

import decimal
import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.core.arrays import Integers
from veilmesh.protocols.core.randomness import Random

WORD_BITS = 64
CERTAIN = 1 << WORD_BITS


def decay(epsilon: float) -> int:
    """exp(−epsilon) as a chance, rounded up, so that it is never zero."""
    context = decimal.Context(prec=50, rounding=decimal.ROUND_CEILING)
    # `exp` rounds to nearest whatever the context says; the next number up is a true bound.
    above = context.next_plus(context.exp(decimal.Decimal(-min(epsilon, WORD_BITS))))
    return math.ceil(context.multiply(above, CERTAIN))


def coins(random: Random, chance: int, count: int) -> NDArray[np.bool_]:
    """Independent coins that each come up with a chance below `CERTAIN`."""
    return random.words(count) < np.uint64(chance)


class Geometric:
    """Draws k = 0, 1, 2, … with probability exactly proportional to rᵏ, for a chance r.

    The binary digits of k are independent: with s = r^(2ʲ), digit j is set with probability
    s ÷ (1 + s). What lies above the lowest j digits is geometric again, with ratio s, and is
    counted out one carry at a time, so the tail is never cut. A draw costs a few words however
    large it is. With a `limit`, the result is min(k, limit).
    """

    def __init__(self, ratio: int, limit: int | None = None) -> None:
        if not 0 < ratio < CERTAIN:
            raise ValueError("the ratio must lie strictly between 0 and 1")
        self._ratio = ratio
        self._limit = limit
        self._digits = (8 * CERTAIN // (CERTAIN - ratio)).bit_length()  # a carry is then rare
        if limit is not None:
            self._digits = min(self._digits, limit.bit_length())
        if self._digits > 48:
            raise ValueError("the draws would not fit in 64 bits")
        bounds = [self._bounds(coin, WORD_BITS) for coin in range(self._digits + 1)]
        self._heads_below = np.array([low for low, _ in bounds], np.uint64)
        self._tails_above = np.array([high - 1 for _, high in bounds], np.uint64)
        self._worth = 1 << np.arange(self._digits + 1, dtype=np.int64)

    def draw(self, random: Random, count: int) -> Integers:
        words = random.words(count * len(self._worth)).reshape(count, len(self._worth))
        heads = words < self._heads_below
        possible = words <= self._tails_above
        if np.count_nonzero(heads) != np.count_nonzero(possible):
            for row, coin in np.argwhere(heads != possible).tolist():
                heads[row, coin] = self._settle(random, coin, int(words[row, coin]))
        values: Integers = heads.dot(self._worth)
        if self._limit is None or self._limit > 1 << self._digits:
            for row in heads[:, -1].nonzero()[0].tolist():
                while self._settle(random, self._digits, random.bits(WORD_BITS)):
                    values[row] += 1 << self._digits
        return values if self._limit is None else np.minimum(values, self._limit)

    def _settle(self, random: Random, coin: int, drawn: int) -> bool:
        """Toss one coin from its first word, drawing more words until they decide it."""
        bits = WORD_BITS
        while True:
            low, high = self._bounds(coin, bits)
            if not low <= drawn < high:
                return drawn < low
            drawn = drawn << WORD_BITS | random.bits(WORD_BITS)
            bits += WORD_BITS

    def _bounds(self, coin: int, bits: int) -> tuple[int, int]:
        """Integers either side of 2^bits × the coin's probability. The last coin is the carry."""
        precision = bits + WORD_BITS + coin  # each squaring may double the error
        one = 1 << precision
        low = high = self._ratio << (precision - WORD_BITS)
        for _ in range(coin):
            low, high = low * low >> precision, -(-high * high >> precision)
        if coin == self._digits:
            return (low << bits) // one, -(-(high << bits) // one)
        return (low << bits) // (one + low), -(-(high << bits) // (one + high))


_geometric = lru_cache(maxsize=128)(Geometric)


def two_sided_geometric(random: Random, ratio: int, count: int) -> Integers:
    """Any integer k, with probability exactly proportional to ratio^|k|."""
    draws = _geometric(ratio).draw(random, 2 * count)
    return draws[:count] - draws[count:]


def sparse_coins(random: Random, chance: int, count: int) -> Integers:
    """The sorted positions of the heads among `count` independent coins.

    It draws the geometric gaps between heads, so its time follows their number, not `count`.
    """
    gaps = _geometric(CERTAIN - chance, count)
    batches = [np.empty(0, np.int64)]
    start = 0
    while start < count:
        expected = (count - start) * chance // CERTAIN
        steps = gaps.draw(random, expected + 2 * math.isqrt(expected) + 2) + 1
        batches.append(start - 1 + np.cumsum(steps))
        start = int(batches[-1][-1]) + 1
    positions = np.concatenate(batches)
    return positions[: np.searchsorted(positions, count)]
