"""Paillier's arithmetic on the vector kernel. Every result equals that of `scalar.py`, to the bit.

A call pays for whole vectors, so the work here is to find something for every lane to do.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property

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
_BASES_AT_ONCE = 256  # whose tables stay in the cache
_LONGEST_SLOT = 4096
SQUARING = 0.7  # of a multiplication
_ENTERING = 3  # multiplications, from bytes to Montgomery's form
_LEAVING = 2


def takes(key: PublicKey) -> bool:
    """Any key that veilmesh makes does. One from elsewhere may not."""
    return key.n % 2 == 1 and _SHORTEST <= key.n.bit_length() <= _LONGEST


def takes_private(key: PrivateKey) -> bool:
    longest = max(key.primes).bit_length()
    return takes(key.public) and 2 * longest <= min(key.public.n.bit_length() + 1, _LONGEST)


@cache
def cheapest_dots(lanes: int, bases: int, results: int, terms: int, bits: int) -> tuple[float, int]:
    """What the kernel's `dots` costs, in vector multiplications, and at which width of window."""

    def cost(width: int) -> float:
        each = (bits - width) * SQUARING + terms * -(-bits // width) + _LEAVING
        return -(-bases // lanes) * (_ENTERING + (1 << width) - 2) + -(-results // lanes) * each

    return min((cost(width), width) for width in range(1, min(bits, 6) + 1))


@cache
def cheapest_share(lanes: int, bases: int, slots: tuple[int, ...], bits: int) -> tuple[float, int]:
    """Likewise for slots with these counts of terms, and how many terms a lane should take."""

    def cost(share: int) -> float:
        results = sum(-(-terms // share) for terms in slots)
        return cheapest_dots(lanes, bases, results, share, bits)[0]

    return min((cost(share), share) for share in range(1, max(slots) + 1))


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
        total, slot_bits = big(1), min(slot_bits, _LONGEST_SLOT)
        terms = [
            (base if scalar > 0 else invert(base, self._square), abs(scalar))
            for base, scalar in zip(ciphertexts, scalars, strict=True)
            if scalar
        ]
        for start in range(0, len(terms), _BASES_AT_ONCE):
            sums = self._slot_sums(terms[start : start + _BASES_AT_ONCE], slot_bits)
            running = self._kernel.horner(self._ring, self._encode(sums[::-1]), slot_bits)
            total = total * from_bytes(running[-self._width :]) % self._square
        return total

    def _slot_sums(self, terms: Sequence[tuple[int, int]], slot_bits: int) -> list[int]:
        slots: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        for pick, (_, scalar) in enumerate(terms):
            count = -(-scalar.bit_length() // slot_bits)
            for slot, digit in enumerate(digits(scalar, slot_bits, count)):
                if digit:
                    slots[slot].append((pick, digit))
        bits = max([digit for shares in slots.values() for _, digit in shares]).bit_length()
        sizes = tuple(sorted(map(len, slots.values())))
        _, share = cheapest_share(self._kernel.LANES, len(terms), sizes, bits)
        dealt, owners = [], []
        for slot, shares in slots.items():
            dealt += shares + [(0, 0)] * (-len(shares) % share)
            owners += [slot] * -(-len(shares) // share)
        picks, exponents = zip(*dealt, strict=True)
        found = self._dots([base for base, _ in terms], picks, exponents, share)
        sums = [big(1)] * (max(slots) + 1)
        for slot, part in zip(owners, found, strict=True):
            sums[slot] = sums[slot] * part % self._square
        return sums

    def _dots(
        self, bases: Sequence[int], picks: Sequence[int], exponents: Sequence[int], terms: int
    ) -> list[int]:
        bits, results = max(exponents).bit_length() or 1, len(picks) // terms
        _, width = cheapest_dots(self._kernel.LANES, len(bases), results, terms, bits)
        found = self._kernel.dots(
            self._ring, self._encode(bases), join(picks, 2), join(exponents, byte_length(bits)),
            terms, bits, width,
        )  # fmt: skip
        return split(found, self._width)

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
            if not picked:
                return [big(1)] * len(some)
            bases = [row[k] for row in some for k in picked]
            exponents = [abs(scalars[k]) for k in picked] * len(some)
            return self._dots(bases, range(len(bases)), exponents, len(picked))

        return [
            up * invert(down, self._square) % self._square
            for some in (rows[start : start + lanes] for start in range(0, len(rows), lanes))
            for up, down in zip(part(some, 1), part(some, -1), strict=True)
        ]

    def multiples(self, ciphertext: int, scalars: Sequence[int]) -> list[int]:
        """A scalar is cut into pieces, so that all share most of their squarings."""
        if min(scalars, default=0) < 0:
            raise ValueError("a scalar must not be negative")
        pieces = self._kernel.LANES
        bits = -(-max(scalars, default=0).bit_length() // pieces)
        if not 0 < bits <= _LONGEST_SLOT:
            return [power(ciphertext, scalar, self._square) for scalar in scalars]
        chain = self._encode([ciphertext] + [1] * (pieces - 1))
        bases = split(self._kernel.horner(self._ring, chain, bits), self._width)
        exponents = [piece for scalar in scalars for piece in digits(scalar, bits, pieces)]
        return self._dots(bases, [*range(pieces)] * len(scalars), exponents, pieces)


class VectorPrivate:
    """Once the key is set up, GMP computes nothing from it."""

    def __init__(self, kernel: Kernel, key: PrivateKey) -> None:
        self._kernel, self._public = kernel, key.public
        prime_bits, order_bits = max(key.primes).bit_length(), max(key.orders).bit_length()
        exponent_bits, size, width = (
            key.public.exponent_bits,
            key.public.width,
            kernel.ENCRYPT_WIDTH,
        )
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
