"""Fast powers modulo r², which is where Paillier encryption spends its time.

`multi_power` is Straus's method: a product of powers that shares one chain of squarings.
`FixedBase` and `GrowingBase` give many powers of one base from window tables.

Tables keep a unit as low·(1 + log·r), with low and log below r. In a product the logs add up, and
multiplying by the half-length low takes a little over half the time of a full multiplication.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from veilmesh.protocols.primitives.crypto.integers import big, byte_length, digits, invert

T = TypeVar("T")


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


_ODD_POWER_COST = 1.6  # of making a table entry, in uses of one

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
    return min(
        range(1, 9), key=lambda width: _ODD_POWER_COST * (1 << width - 1) + bits / (width + 1)
    )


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


MAX_TABLE_BYTES = 128 << 20
_WIDTHS = (4, 6, 8, 10, 12)
_ENTRY_COST = 2.5  # of making an entry, in uses of one; a wider table also misses the cache more


class FixedBase:
    """Powers of `base` modulo `root`², for exponents below 2^`bits`."""

    def __init__(self, base: int, root: int, bits: int, width: int) -> None:
        self._root = root = big(root)
        self._square = root * root
        self.bits = bits
        self.width = width
        self._windows: list[list[tuple[int, int]]] = []
        (step,) = split_units([base], root)
        for _ in range(-(-bits // width)):
            terms, step = progression(step, step, (1 << width) - 1, root)
            self._windows.append([(big(1), big(0)), *terms[:-1]])

    def power(self, exponent: int, shift: int = 0) -> int:
        """base^exponent · (1 + shift·root)."""
        if exponent >> self.bits:
            raise ValueError(f"the exponent must be from 0 to 2^{self.bits} - 1")
        root, square = self._root, self._square
        product = big(1)
        chosen = digits(exponent, self.width, len(self._windows))
        for window, digit in zip(self._windows, chosen, strict=True):
            low, log = window[digit]
            product = product * low % square
            shift += log
        return (product + product % root * shift % root * root) % square


class Size(NamedTuple):
    width: int
    windows: int
    after_uses: int


def growth(entry_bytes: int, bits: int) -> list[Size]:
    """The tables that `Growing` makes, each once use so far would have paid for it."""
    sizes = [Size(_WIDTHS[0], -(-bits // _WIDTHS[0]), 0)]
    for width in _WIDTHS[1:]:
        windows = -(-bits // width)
        entries, saved = windows << width, sizes[-1].windows - windows
        if saved and entries * entry_bytes <= MAX_TABLE_BYTES:
            sizes.append(Size(width, windows, int(_ENTRY_COST * entries / saved)))
    return sizes


class Growing(Generic[T]):
    """A table that widens its windows with use. Safe to share between threads.

    A lone terminal so keeps a small table, and a host of hundreds gets a wide one.
    """

    def __init__(self, sizes: Sequence[Size], make: Callable[[int], T]) -> None:
        self._sizes, self._make = sizes, make
        self.width = sizes[0].width
        self._table = make(self.width)
        self._uses = 0
        self._widening = threading.Lock()

    def use(self, count: int) -> T:
        self._uses += count
        if self._widening.acquire(blocking=False):
            try:
                width = max(size.width for size in self._sizes if size.after_uses <= self._uses)
                if width > self.width:
                    self._table, self.width = self._make(width), width
            finally:
                self._widening.release()
        return self._table


class GrowingBase(Growing[FixedBase]):
    def __init__(self, base: int, root: int, bits: int) -> None:
        sizes = growth(2 * byte_length(root.bit_length()), bits)
        super().__init__(sizes, lambda width: FixedBase(base, root, bits, width))

    def power(self, exponent: int, shift: int = 0) -> int:
        return self.use(1).power(exponent, shift)
