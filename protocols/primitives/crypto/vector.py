"""Paillier's arithmetic on the vector kernel. Every result equals that of `scalar.py`, to the bit.

A call pays for whole vectors, so the work here is to find something for every lane to do.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import zip_longest
from typing import NamedTuple

from veilmesh.protocols.primitives.crypto.integers import (
    big,
    byte_length,
    digits,
    from_bytes,
    gcd,
    invert,
    join,
    power,
    split,
)
from veilmesh.protocols.primitives.crypto.kernel import Kernel, Table
from veilmesh.protocols.primitives.crypto.keys import PrivateKey, PublicKey
from veilmesh.protocols.primitives.crypto.powers import Growing, growth

_SHORTEST, _LONGEST = 256, 4096  # of a key
_BASES_AT_ONCE = 256  # which bounds a table's size
_LONGEST_SLOT = 4096
_WIDEST_GROUP = 10
_PIECES = 6
_SQUARING = 0.8  # of a multiplication
_ENTERING = 3  # multiplications, from bytes to Montgomery's form
_LEAVING = 2


def takes(key: PublicKey) -> bool:
    """Any key that veilmesh makes does. One from elsewhere may not."""
    return key.n % 2 == 1 and _SHORTEST <= key.n.bit_length() <= _LONGEST


def takes_private(key: PrivateKey) -> bool:
    longest = max(key.primes).bit_length()
    return takes(key.public) and 2 * longest <= min(key.public.n.bit_length() + 1, _LONGEST)


class _Shape(NamedTuple):
    """How to give the kernel's `dots` a matrix of exponents, with a row for each result."""

    cost: float  # in vector multiplications
    width: int  # bases in a group
    share: int  # groups of one row that a lane takes; a row may so be spread over several lanes


@lru_cache(maxsize=256)
def _cheapest_shape(lanes: int, rows: tuple[tuple[int, ...], ...], bits: int) -> _Shape:
    """`rows` has the indices of the bases that each result uses."""
    bases, shapes = 1 + max(map(max, rows)), []
    for width in range(1, min(bases, _WIDEST_GROUP) + 1):
        groups = -(-bases // width)
        table = _ENTERING * -(-groups * width // lanes)
        table += sum(-(-groups * ((1 << i) - 1) // lanes) for i in range(width))
        used = [len({base // width for base in row}) for row in rows]
        for share in range(1, max(used) + 1):
            passes = -(-sum(-(-count // share) for count in used) // lanes)
            each = (bits - 1) * _SQUARING + bits * share + _LEAVING
            shapes.append(_Shape(table + passes * each, width, share))
    return min(shapes)


def _window_bases(base: int, root: int, width: int, count: int) -> tuple[list[int], list[int]]:
    """base^(2^(i·width)) modulo root² for each i, and their inverses modulo root."""
    square = root * root
    bases, inverses = [base % square], [invert(base, root)]
    for _ in range(count - 1):
        bases.append(power(bases[-1], 1 << width, square))
        inverses.append(power(inverses[-1], 1 << width, root))
    return bases, inverses


class VectorPublic:
    def __init__(self, kernel: Kernel, key: PublicKey) -> None:
        self._kernel, self._key, self._width = kernel, key, key.width
        self._n = big(key.n)
        self._square = self._n * self._n
        radix, _, self._entry_bytes = kernel.lengths(key.n.bit_length(), key.exponent_bits)
        scale = power(2, 6 * radix, self._square)
        self._ring = kernel.ring(key.n.bit_length(), self._encode([key.n]), self._encode([scale]))

    def _encode(self, numbers: Sequence[int]) -> bytes:
        return join(numbers, self._width)

    @cached_property
    def _tables(self) -> Growing[Table]:
        # No reference to `self`, so that a run's tables go when its cipher does.
        kernel, ring, key, size = self._kernel, self._ring, self._key, self._width

        def make(width: int) -> Table:
            bases, inverses = _window_bases(key.h, key.n, width, -(-key.exponent_bits // width))
            return kernel.table(ring, join(bases, size), join(inverses, size), width)

        return Growing(growth(self._entry_bytes, key.exponent_bits), make)

    def encrypt(self, plaintexts: Sequence[int], exponents: Sequence[int]) -> bytes:
        bits, n = self._key.exponent_bits, self._n
        logs = join([-plaintext % n for plaintext in plaintexts], self._key.plaintext_width)
        table = self._tables.use(len(plaintexts))
        return self._kernel.fixed_powers(table, join(exponents, byte_length(bits)), bits, logs)

    def add(self, left: bytes, right: bytes) -> bytes:
        return self._kernel.products(self._ring, left, right)

    def valid(self, ciphertexts: bytes) -> bool:
        return gcd(from_bytes(self._kernel.witness(self._ring, ciphertexts)), self._n) == 1

    def dot(self, ciphertexts: Sequence[int], scalars: Sequence[int], slot_bits: int) -> int:
        """Each slot of the scalars makes a short dot product, and Horner's rule packs those."""
        slot_bits = min(slot_bits, _LONGEST_SLOT)
        packed: list[tuple[int, list[int]]] = []
        single: list[tuple[int, list[int]]] = []  # apart, since they would waste the others' tables
        for base, scalar in zip(ciphertexts, scalars, strict=True):
            if scalar:
                slots = digits(abs(scalar), slot_bits, -(-scalar.bit_length() // slot_bits))
                term = (base if scalar > 0 else invert(base, self._square), slots)
                (packed if any(slots[:-1]) else single).append(term)
        sums = [big(1)] * max((len(slots) for _, slots in packed + single), default=1)
        for terms in (packed, single):
            for start in range(0, len(terms), _BASES_AT_ONCE):
                bases, columns = zip(*terms[start : start + _BASES_AT_ONCE], strict=True)
                rows = zip_longest(*columns, fillvalue=0)
                self._multiply_into(sums, bases, [dict(enumerate(row)) for row in rows])
        running = self._kernel.horner(self._ring, self._encode(sums[::-1]), slot_bits)
        return from_bytes(running[-self._width :])

    def _multiply_into(
        self, results: list[int], bases: Sequence[int], rows: Sequence[Mapping[int, int]]
    ) -> None:
        """Each result takes a product of powers. Its row gives exponents, by the base's index."""
        used = {at: picked for at, row in enumerate(rows) if (picked := (*filter(row.get, row),))}
        if not used:
            return
        bits = max([max(rows[at].values()) for at in used]).bit_length()
        _, width, share = _cheapest_shape(self._kernel.LANES, tuple(used.values()), bits)
        owners, picks, exponents = [], [], []
        for at, picked in used.items():
            groups, row = sorted({base // width for base in picked}), rows[at]
            padding = -len(groups) % share
            owners += [at] * -(-len(groups) // share)
            picks += groups + [0] * padding
            exponents += [row.get(group * width + i, 0) for group in groups for i in range(width)]
            exponents += [0] * (padding * width)
        found = self._kernel.dots(
            self._ring, self._encode([*bases] + [1] * (-len(bases) % width)), join(picks, 2),
            join(exponents, byte_length(bits)), share, bits, width,
        )  # fmt: skip
        for at, part in zip(owners, split(found, self._width), strict=True):
            results[at] = results[at] * part % self._square

    def dot_each(self, rows: Sequence[Sequence[int]], scalars: Sequence[int]) -> list[int]:
        """A row to a lane. Negative scalars are raised apart, so that a row needs one inversion."""
        if any(len(row) != len(scalars) for row in rows):
            raise ValueError("each row needs one ciphertext for each scalar")
        lanes = self._kernel.LANES
        longest = max(map(abs, scalars), default=0).bit_length()
        if len(scalars) * lanes > _BASES_AT_ONCE or longest > _LONGEST_SLOT:
            return [self.dot(row, scalars, _LONGEST_SLOT) for row in rows]

        def part(some: Sequence[Sequence[int]], sign: int) -> list[int]:
            picked = [k for k, scalar in enumerate(scalars) if sign * scalar > 0]
            sizes, results = [abs(scalars[k]) for k in picked], [big(1)] * len(some)
            exponents = [dict(enumerate(sizes, at * len(sizes))) for at in range(len(some))]
            self._multiply_into(results, [row[k] for row in some for k in picked], exponents)
            return results

        return [
            up * invert(down, self._square) % self._square
            for some in (rows[start : start + lanes] for start in range(0, len(rows), lanes))
            for up, down in zip(part(some, 1), part(some, -1), strict=True)
        ]

    def multiples(self, ciphertext: int, scalars: Sequence[int]) -> list[int]:
        """The comb method: a scalar is cut into pieces, so that all share most squarings."""
        if min(scalars, default=0) < 0:
            raise ValueError("a scalar must not be negative")
        bits = -(-max(scalars, default=0).bit_length() // _PIECES)
        if not 0 < bits <= _LONGEST_SLOT:
            return [power(ciphertext, scalar, self._square) for scalar in scalars]
        chain = self._encode([ciphertext] + [1] * (_PIECES - 1))
        bases = split(self._kernel.horner(self._ring, chain, bits), self._width)
        results = [big(1)] * len(scalars)
        rows = [dict(enumerate(digits(scalar, bits, _PIECES))) for scalar in scalars]
        self._multiply_into(results, bases, rows)
        return results


class VectorPrivate:
    """Once the key is set up, GMP computes nothing from it."""

    def __init__(self, kernel: Kernel, key: PrivateKey) -> None:
        self._kernel, self._public = kernel, key.public
        prime_bits, order_bits = max(key.primes).bit_length(), max(key.orders).bit_length()
        exponent_bits, size = key.public.exponent_bits, key.public.width
        width = kernel.ENCRYPT_WIDTH
        radix, exponent_radix, _ = kernel.lengths(prime_bits, exponent_bits)
        constants, bases, inverses = [], [], []
        for prime, other, order in zip(key.primes, key.primes[::-1], key.orders, strict=True):
            constants.append([
                prime,
                power(2, 10 * radix, prime * prime),
                other,
                order,
                (1 << exponent_radix) // order,
                (-other << 5 * radix) % prime,
                (-invert(order * other * other, prime) << radix) % prime,
                invert(other * other, prime * prime),
            ])  # fmt: skip
            windows = _window_bases(key.public.h, prime, width, order_bits // width + 1)
            bases.append(windows[0])
            inverses.append(windows[1])
        alternating = [
            join([number for pair in zip(*halves, strict=True) for number in pair], size)
            for halves in (constants, bases, inverses)
        ]
        self._key = kernel.key(prime_bits, order_bits, exponent_bits, size, *alternating)

    def encrypt(self, plaintexts: Sequence[int], exponents: Sequence[int]) -> bytes:
        public, bits = self._public, self._public.exponent_bits
        reduced = join([plaintext % public.n for plaintext in plaintexts], public.plaintext_width)
        return self._kernel.encrypt(self._key, join(exponents, byte_length(bits)), bits, reduced)

    def decrypt(self, ciphertexts: Sequence[int]) -> list[int] | None:
        opened = self._kernel.decrypt(self._key, join(ciphertexts, self._public.width))
        return None if opened is None else split(opened, self._public.plaintext_width)
