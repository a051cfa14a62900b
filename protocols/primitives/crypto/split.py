"""Units modulo r², written as low·(1 + log·r) with low and log below r.

In a product the logs add up, and multiplying by the half-length low takes a little over half
the time of a full multiplication. Tables of powers are therefore kept in this form.
"""

from collections.abc import Sequence
from typing import NamedTuple

from veilmesh.protocols.primitives.crypto.integers import big, invert


class Split(NamedTuple):
    low: int
    log: int
    inverse: int  # of low, modulo r


def split_units(units: Sequence[int], root: int) -> list[Split]:
    """One inversion serves them all."""
    parts = [divmod(unit, root) for unit in units]
    products = [big(1)]
    for _, low in parts:
        products.append(products[-1] * low % root)
    rest, found = invert(products.pop(), root), []
    for (carry, low), before in zip(reversed(parts), reversed(products), strict=True):
        inverse, rest = rest * before % root, rest * low % root
        found.append(Split(low, carry * inverse % root, inverse))
    return found[::-1]


def reciprocal(unit: Split, root: int) -> Split:
    return Split(unit.inverse, -(unit.log + unit.low * unit.inverse // root) % root, unit.low)


def progression(
    first: Split, ratio: Split, count: int, root: int
) -> tuple[list[tuple[int, int]], Split]:
    """The low and log of first·ratioⁱ for i from 0 to `count`, and the last of them whole."""
    low, log, inverse = first
    ratio_low, ratio_log, ratio_inverse = ratio
    terms = [(low, log)]
    for _ in range(count):
        carry, low = divmod(low * ratio_low, root)
        inverse = inverse * ratio_inverse % root
        log = (log + ratio_log + carry * inverse) % root
        terms.append((low, log))
    return terms, Split(low, log, inverse)
