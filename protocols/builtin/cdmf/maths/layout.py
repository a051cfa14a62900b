"""Where values sit in plaintexts, at what scale, and how they are rescaled.

Both sides rescale alike: the key server on masked values, a terminal on its masks. The difference
of the two results is the result on the true values, rounded up or down at random and without
bias. That is how products are rescaled with nothing opened.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from operator import mul
from typing import NamedTuple

from veilmesh.protocols.builtin.cdmf.settings import MIN_RATE, CdmfSettings
from veilmesh.protocols.primitives.crypto.packing import (
    SCALE_BITS,
    SLOTS,
    VALUE_BITS,
    Slots,
    to_fixed,
)

MAX_BATCH = 25  # larger batches make training unstable
OPERAND_BITS = SCALE_BITS // 2  # the scale of a value about to be multiplied
PUBLIC, PRIVATE = 0, 1

# A rescaled error times a rescaled mask.
PRODUCT_SLOTS = Slots.maskable(VALUE_BITS + SLOTS.width - 1 - 2 * OPERAND_BITS)
# Scores are hidden by one uniform mask for the whole plaintext; the spare bits expose overflow.
SCORE_SLOTS = Slots(48, VALUE_BITS)
# The inner product of two user vectors, whose entries may each be near the limit.
OVERLAP_SLOTS = Slots(56, VALUE_BITS + 11)


class Position(NamedTuple):
    """An update for `part`, shifted up by `lane` whole vectors."""

    part: int
    lane: int


def user_rate(settings: CdmfSettings, visited: int) -> float:
    """A power of two unless set: the exact rate would tell the key server the count."""
    if settings.user_rate is not None:
        return settings.user_rate
    return max(2.0 ** round(math.log2(0.3 / max(visited, 1))), MIN_RATE)


def public_rate(settings: CdmfSettings, city_size: int) -> float:
    if settings.public_rate is not None:
        return settings.public_rate
    return min(max(2 / city_size, MIN_RATE), 0.5)  # a lone user's steps of 2 would diverge


def chunks(values: Sequence[int], size: int) -> list[Sequence[int]]:
    return [values[start : start + size] for start in range(0, len(values), size)]


def chunk_count(count: int, size: int) -> int:
    return -(-count // size)


class Layout:
    """The same for every terminal of a city and for the key server.

    A row is one place's u and v. They share a ciphertext when it has two lanes of K slots.
    """

    def __init__(self, settings: CdmfSettings, city_size: int) -> None:
        bits = settings.modulus_bits
        self.factors = settings.factors
        self.batch = min(MAX_BATCH, SLOTS.capacity(bits))
        self.lanes = min(2, SLOTS.capacity(bits) // self.factors)
        self.lane_bits = self.factors * SLOTS.width
        self.parts = 1 if settings.sharing == "global" else 2
        self.row_size = chunk_count(self.parts, self.lanes)
        self.batch_size = 1 + self.batch * self.row_size
        self.products_each = PRODUCT_SLOTS.capacity(bits)
        self.product_chunks = chunk_count(self.batch, self.products_each)
        self.scores_each = SCORE_SLOTS.capacity(bits)
        self.overlaps_each = OVERLAP_SLOTS.capacity(bits)

        # On a tour a place's lane is its parity. Asking for all lanes hides that from the server.
        self.public_lanes = self.lanes if settings.route == "tour" else 1
        self.positions = [Position(PUBLIC, lane) for lane in range(self.public_lanes)]
        if self.parts == 2:
            self.positions.append(Position(PRIVATE, self.lanes - 1))

        rates = (public_rate(settings, city_size), settings.private_rate)[: self.parts]
        penalties = (settings.public_penalty, settings.private_penalty)
        self.place_rate = min(rates)
        self.gains = [rate / self.place_rate for rate in rates]
        self.fixed_gains = [round(math.ldexp(gain, SCALE_BITS)) for gain in self.gains]
        self.fixed_decays = [to_fixed(rate * penalties[part]) for part, rate in enumerate(rates)]

    def in_lane(self, packed: int, lane: int) -> int:
        return packed << lane * self.lane_bits

    def pack_row(self, slots: Sequence[int]) -> list[int]:
        return [SLOTS.pack(part) for part in chunks(slots, self.lanes * self.factors)]

    def unpack_rows(self, plaintexts: Sequence[int]) -> list[list[int]]:
        if self.row_size == 1:
            return [SLOTS.unpack(packed, self.parts * self.factors) for packed in plaintexts]
        return [
            SLOTS.unpack(public, self.factors) + SLOTS.unpack(private, self.factors)
            for public, private in chunks(plaintexts, 2)
        ]

    def tour_size(self, places: int) -> int:
        return chunk_count(places, self.lanes)

    def column_count(self, places: int) -> int:
        return self.factors * chunk_count(places, self.scores_each)

    def own_scores_quota(self, places: int) -> int:
        """The ciphertexts that a terminal may have opened for its own vectors' part of scores."""
        return chunk_count(self.padded(places), self.scores_each)

    def batches_to_trace(self, places: int, own: int, traceable: Sequence[int]) -> int:
        """How many batches to score from their errors, for the fewest decryptions in the quota.

        `own` places need scoring, and each batch in turn would cover `traceable` of them.
        """
        decryptions = {}
        for batches, covered in enumerate(accumulate(traceable, initial=0)):
            rows = self.padded(own - covered)
            opened = batches + chunk_count(batches, self.overlaps_each)
            opened += chunk_count(rows, self.scores_each)
            if opened <= self.own_scores_quota(places):
                decryptions[batches] = opened + rows * self.row_size
        return min(decryptions, key=decryptions.__getitem__)

    def padded(self, count: int) -> int:
        """Rounded up to whole batches, which is all that the key server may learn of a count."""
        return self.batch * chunk_count(count, self.batch)


_SHIFT = SCALE_BITS + OPERAND_BITS


def user_operand(slots: Sequence[int]) -> list[int]:
    return [slot >> OPERAND_BITS for slot in slots]


def place_operand(layout: Layout, row: Sequence[int]) -> list[int]:
    """q = u + v."""
    if layout.parts == 1:
        return user_operand(row)
    public, private = layout.fixed_gains
    pairs = zip(row, row[layout.factors :], strict=False)
    return [(u * public + v * private) >> _SHIFT for u, v in pairs]


def error_operand(errors: Sequence[int], rate: float) -> list[int]:
    """Each error times the learning rate."""
    fixed_rate = to_fixed(rate)
    return [error * fixed_rate >> _SHIFT for error in errors]


def row_decays(layout: Layout, row: Sequence[int]) -> list[int]:
    """What the penalty takes from each part of a row, packed."""
    size = layout.factors
    return [
        SLOTS.pack([slot * decay >> SCALE_BITS for slot in row[part * size : (part + 1) * size]])
        for part, decay in enumerate(layout.fixed_decays)
    ]


def inner(left: Sequence[int], right: Sequence[int]) -> int:
    total: int = sum(map(mul, left, right))
    return total
