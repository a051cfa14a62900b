"""Many powers of one base modulo a square, from window tables."""

import threading
from typing import NamedTuple

from veilmesh.protocols.primitives.crypto.integers import big, byte_length, digits
from veilmesh.protocols.primitives.crypto.split import progression, split_units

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


def growth(root_bits: int, bits: int) -> list[Size]:
    """The tables that a `GrowingBase` makes, each once use so far would have paid for it."""
    sizes = [Size(_WIDTHS[0], -(-bits // _WIDTHS[0]), 0)]
    for width in _WIDTHS[1:]:
        windows = -(-bits // width)
        entries, saved = windows << width, sizes[-1].windows - windows
        if saved and entries * 2 * byte_length(root_bits) <= MAX_TABLE_BYTES:
            sizes.append(Size(width, windows, int(_ENTRY_COST * entries / saved)))
    return sizes


class GrowingBase:
    """A `FixedBase` that widens its windows with use. Safe to share between threads.

    A lone terminal so keeps a small table, and a host of hundreds gets a wide one.
    """

    def __init__(self, base: int, root: int, bits: int) -> None:
        self._base, self._root = base, root
        first, *self._wider = growth(root.bit_length(), bits)
        self._table = FixedBase(base, root, bits, first.width)
        self._uses = 0
        self._widening = threading.Lock()

    @property
    def width(self) -> int:
        return self._table.width

    def power(self, exponent: int, shift: int = 0) -> int:
        self._uses += 1
        if self._widening.acquire(blocking=False):
            try:
                if self._wider and self._uses >= self._wider[0].after_uses:
                    width = self._wider.pop(0).width
                    self._table = FixedBase(self._base, self._root, self._table.bits, width)
            finally:
                self._widening.release()
        return self._table.power(exponent, shift)
