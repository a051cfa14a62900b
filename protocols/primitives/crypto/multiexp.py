"""Straus multi-exponentiation: a product of powers that shares one chain of squarings."""

from collections import defaultdict
from collections.abc import Sequence

from veilmesh.protocols.primitives.crypto.integers import big
from veilmesh.protocols.primitives.crypto.split import Split, progression, reciprocal, split_units

_ENTRY_COST = 1.6  # of making a table entry, in uses of one

_Schedule = defaultdict[int, list[tuple[int, int]]]


def multi_power(bases: Sequence[int], exponents: Sequence[int], root: int) -> int:
    """∏ base^exponent modulo `root`², for bases that are units."""
    factors_at: _Schedule = defaultdict(list)
    for base, exponent in zip(split_units(bases, root), exponents, strict=True):
        if exponent:
            signed = base if exponent > 0 else reciprocal(base, root)
            _schedule(signed, abs(int(exponent)), root, factors_at)
    # The product is (low + high·root)·(1 + log·root): two digits square faster than one number.
    low, high, log = big(1), big(0), big(0)
    for position in range(max(factors_at, default=-1), -1, -1):
        high *= low
        carry, low = divmod(low * low, root)
        high = (high + high + carry) % root
        log += log
        for factor, factor_log in factors_at.get(position, ()):
            carry, low = divmod(low * factor, root)
            high = (high * factor + carry) % root
            log += factor_log
    return low + (high + low * log) % root * root


def window_width(bits: float) -> int:
    """The cheapest for an exponent with that many random bits."""
    return min(range(1, 9), key=lambda width: _ENTRY_COST * (1 << width - 1) + bits / (width + 1))


def _schedule(base: Split, exponent: int, root: int, at: _Schedule) -> None:
    """Cut the exponent into odd sliding windows, and file base^window under its lowest bit."""
    width = window_width(2 * exponent.bit_count())  # packed exponents have gaps, which windows skip
    square = progression(base, base, width > 1, root)[1]
    odd_powers, _ = progression(base, square, (1 << width - 1) - 1, root)
    binary = f"{exponent:b}"
    end = len(binary)
    while end := binary.rfind("1", 0, end) + 1:
        start = max(end - width, 0)
        at[len(binary) - end].append(odd_powers[int(binary[start:end], 2) >> 1])
        end = start
