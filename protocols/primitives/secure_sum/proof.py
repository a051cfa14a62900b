"""A proof that an upload keeps to the clip, which shows nothing else about it.

It is a fully linear proof on shared data, in the sense of Boneh et al. (2019). The composition is
our own, and has had no outside review.

The terminal lengthens its vector to exactly the clip C, with entries that are never opened, and
folds it into the M rows of a table X. Its upload is X + P, where P adds up one pad from each key
server. These are whole numbers, and nothing wraps. Everything else is modulo the prime Q.

    B = B₀ + ΣBₖ   a blinding row: B₀ from a seed for the collector, Bₖ from key server k's secret
    Y              B, above the rows of X
    G = YYᵀ        the proof: its upper triangle, under a uniform cover from each key server
    c = (1, c₁…)   the challenge: M random words, which the collector keeps from terminals

The row z = cᵀY, the number cᵀGc and the trace of G below its first row are all linear in what was
sent. A key server's ticket holds its part of the three, which comes from its secret alone. The
collector takes the tickets from the upload's part, and accepts if z·z = cᵀGc and the trace is C².

Soundness, if every server is honest and tells no terminal the challenge:

- Whatever is sent defines one X, the upload less P, and one G, before c has any effect.
- If G ≠ YYᵀ, then cᵀ(G − YYᵀ)c is a polynomial of degree at most 2 in c₁…, and is not zero. By
  Schwartz and Zippel it vanishes for at most 2 in 2⁶⁴ challenges.
- Otherwise the trace is ‖X‖² modulo Q. Entries are under 2⁶⁴ in size and number under 2²⁴, so
  ‖X‖² < 2¹⁵² < Q, and it is C² as a whole number. The part that is opened is no longer.

Privacy from everyone else together, if one key server is honest and ChaCha20 looks random:

- That server's Bₖ makes z uniform, as c₀ is 1 in any challenge. Its cover makes the proof uniform.
  Its ticket follows from z, C and what the others hold. So neither says anything more of X.
- This needs one challenge for each pad, ever. A second would give z − z′ = (c − c′)ᵀX, unblinded.
- Its pad is uniform on 2⁶¹ values, so the upload is uniform on a box that X has shifted. The boxes
  of two tables X and X′ share all but a fraction ‖X − X′‖₁ ÷ 2⁶¹ of each, which is under
  `Shape.distance`. Inside the shared part, the upload says nothing of which table it was.
- Picture a run that stops when the user's upload falls outside that part. It stops equally often
  under X and X′, so it is as private as the noised sums alone, say (ε, δ′). Each outcome short of
  stopping is as likely there as in the real run. So the real run is (ε, δ′ + the sum of the
  distances)-private, with no factor of e^ε. Terminals keep that sum within a reserved part of δ.

Privacy from all the key servers together, if the collector is honest: they see only its verdicts.
False tickets can make a verdict depend on z, but B₀ keeps z uniform. So they can have an honest
terminal named, and learn nothing from it.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.core.arrays import Indices, Integers
from veilmesh.protocols.core.randomness import Random, derive_key
from veilmesh.protocols.primitives.secure_sum import field
from veilmesh.protocols.primitives.secure_sum.field import DIGITS, WIDTH, Digits

LARGEST_CLIP = 1 << 26  # so that its square is exact in a float
SEED_BYTES = 32
_SLACK = 9  # taking the largest square away this often uses up any number under 4 · 10²⁶
_PAD_BITS = 61
_PAD_FLOOR = 1 << 32  # an entry and its pads then stay above 0, and with 7 pads below 2⁶⁴
_ROWS_AT_ONCE = 32  # products of 16 bits by 32, which floats can add exactly

Longs = NDArray[np.uint64]


class Shape(NamedTuple):
    """The table for a vector. With ∛length rows, the proof and a ticket are both short."""

    length: int
    clip: int
    rows: int
    columns: int

    @classmethod
    def of(cls, length: int, clip: int) -> "Shape":
        rows = round((length + _SLACK) ** (1 / 3))  # never near a half, so all machines agree
        return cls(length, clip, rows, -(-(length + _SLACK) // rows))

    @property
    def entries(self) -> int:
        return self.rows * self.columns

    @property
    def gram_size(self) -> int:
        return WIDTH * (self.rows + 1) * (self.rows + 2) // 2

    @property
    def proof_size(self) -> int:
        """The seed, the padded entries that follow the vector, and the covered triangle."""
        return SEED_BYTES + 8 * (self.entries - self.length) + self.gram_size

    @property
    def ticket_size(self) -> int:
        return WIDTH * (self.columns + 2)

    @property
    def distance(self) -> float:
        """The most by which any two vectors' uploads differ in distribution, all told."""
        return 2 * self.clip * (math.sqrt(self.entries) + 1) / (1 << _PAD_BITS)

    @property
    def seconds(self) -> float:
        """The modelled cost of a proof, a ticket or a check, pads aside."""
        return 1.5e-4 + 6e-9 * self.entries


def bounded_pad(random: Random, count: int) -> Longs:
    words: Longs = random.words(count) >> np.uint64(64 - _PAD_BITS)
    words += np.uint64(_PAD_FLOOR)
    return words


def lengthened(shape: Shape, vector: Longs) -> Longs:
    """The table's entries, from a vector that is no longer than the clip."""
    table = np.zeros(shape.entries, np.int64)
    table[: shape.length] = vector.view(np.int64)
    left = max(shape.clip**2 - int(table @ table), 0)
    for at in range(shape.length, shape.length + _SLACK):
        table[at] = root = math.isqrt(left)
        left -= root * root
    return table.view(np.uint64)


def covered_gram(shape: Shape, entries: Longs, keys: Sequence[bytes], seed: bytes) -> bytes:
    """The terminal's work. It has a key for each key server's pad."""
    table = entries.view(np.int64).reshape(shape.rows, -1).astype(np.float64)
    parts = [blinding(shape, key) for key in (seed, *keys)]
    blind = field.reduced(np.sum(parts, axis=0, dtype=np.int64)).astype(np.float64)
    gram: Integers = np.array([cover(shape, key) for key in keys], np.int64).sum(axis=0)
    gram[:, :1] += field.digits_of([field.dot(blind, blind)])
    gram[:, 1 : shape.rows + 1] += (blind @ table.T).astype(np.int64)
    gram[0, shape.rows + 1 :] += (table @ table.T)[_triangle(shape.rows)].astype(np.int64)
    return field.reduced(gram).tobytes()


def blinding(shape: Shape, key: bytes) -> Digits:
    return field.digits_in(Random(derive_key(key, "blinding")).token(WIDTH * shape.columns))


def cover(shape: Shape, key: bytes) -> Digits:
    return field.digits_in(Random(derive_key(key, "cover")).token(shape.gram_size))


@lru_cache(maxsize=16)
def _triangle(size: int) -> tuple[Indices, Indices]:
    rows, columns = np.triu_indices(size)
    return rows, columns


class Challenge:
    """The three linear questions, which each server puts to its own share."""

    def __init__(self, shape: Shape, seed: bytes) -> None:
        self._shape = shape
        words = Random(seed).words(shape.rows)
        self._digits = words.view("<u2").reshape(-1, 4).T.astype(np.float64)
        c, (rows, columns) = [1, *words.tolist()], _triangle(shape.rows + 1)
        pairs = zip(rows.tolist(), columns.tolist(), strict=True)
        weights = field.digits_of(c[a] * c[b] * (1 + (a != b)) for a, b in pairs)
        self._weights = weights.astype(np.float64)
        self._diagonal = np.flatnonzero(rows == columns)[1:]

    def ticket(self, key: bytes, pad: Longs) -> bytes:
        """A key server's work. It needs no upload."""
        sums = self._ask(pad, cover(self._shape, key))
        sums[:, :-2] -= blinding(self._shape, key)
        return field.reduced(sums).tobytes()

    def accepts(self, padded: bytes, proof: bytes, tickets: Sequence[bytes]) -> bool:
        """The collector's work, with one ticket from each key server."""
        shape = self._shape
        if (len(padded), len(proof)) != (8 * shape.length, shape.proof_size):
            return False
        words = np.frombuffer(padded + proof[SEED_BYTES : -shape.gram_size], "<u8")
        sums = self._ask(words, field.digits_in(proof[-shape.gram_size :]))
        sums[:, :-2] += blinding(shape, proof[:SEED_BYTES])
        for ticket in tickets:
            sums -= field.digits_in(ticket)
        answers = field.reduced(sums)
        z, square, trace = answers[:, :-2].astype(np.float64), answers[:, -2], answers[:, -1]
        is_true = field.dot(z, z) == field.number(square)
        return is_true and field.number(trace) == shape.clip**2

    def _ask(self, words: Longs, gram: Digits) -> Integers:
        """A share of z without its blinding, then of cᵀGc, then of the trace. Not yet reduced."""
        shape = self._shape
        halves = words.view("<u4").reshape(shape.rows, -1)
        sums = np.zeros((DIGITS, shape.columns + 2), np.int64)
        for first in range(0, shape.rows, _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            products = (self._digits[:, rows] @ halves[rows].astype(np.float64)).astype(np.int64)
            sums[0:4, :-2] += products[:, 0::2]
            sums[2:6, :-2] += products[:, 1::2]
        square = field.dot(self._weights, gram.astype(np.float64))
        sums[:, -2:-1] = field.digits_of([square])
        sums[:, -1] = gram[:, self._diagonal].sum(axis=1, dtype=np.int64)
        return sums
