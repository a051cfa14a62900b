"""Modelled CPU seconds, for the virtual clock and for estimates, and the deadlines they give."""

from typing import NamedTuple

from veilmesh.protocols.builtin.cdmf.maths import products
from veilmesh.protocols.builtin.cdmf.maths.layout import (
    OPERAND_BITS,
    OVERLAP_SLOTS,
    Layout,
    chunk_count,
)
from veilmesh.protocols.builtin.cdmf.settings import SLOT_BITS, CdmfSettings
from veilmesh.protocols.primitives.crypto.keys import EXPONENT_SLACK_BITS, exponent_bits
from veilmesh.protocols.primitives.crypto.powers import growth, window_width

_GROWTH = 1.64  # GMP's exponent at these lengths
_HALF = 0.5**_GROWTH  # a multiplication modulo p²
_MASK_BITS = SLOT_BITS - 2 - OPERAND_BITS  # after rescaling

# In multiplications.
_TABLE_ENTRY = 1.2
_TABLE_USE = 0.63
_CACHE_MISSES = {10: 0.1, 12: 0.25}  # for each use, by the width of the table
_DIGIT_STEP = 0.78  # a squaring or multiplication in `multi_power`
_CHECK = 0.6
_SHIFT = 1.3
_KEY_GENERATION = 9_000  # the mean of a random search, at 2048 bits


class Speed(NamedTuple):
    multiplication_s: float  # modulo n², at the run's key length
    slot_s: float

    @classmethod
    def reference(cls, key_bits: int) -> "Speed":
        """gmpy2 on one core of an AMD EPYC (Zen 5), while the others are busy too."""
        return cls(5.3e-6 * (key_bits / 2048) ** _GROWTH + 1e-7, 2.2e-7)


class _Tables:
    """Follows one `GrowingBase`: early uses cost more, and some must first make a wider table."""

    def __init__(self, root_bits: int, exponent_bits: int) -> None:
        self._sizes = growth(root_bits // 4, exponent_bits)
        self._uses = 0

    def use(self, count: int) -> float:
        before, self._uses = self._uses, self._uses + count
        ends = [size.after_uses for size in self._sizes[1:]] + [self._uses]
        total = 0.0
        for (width, windows, start), end in zip(self._sizes, ends, strict=True):
            uses = max(0, min(end, self._uses) - max(start, before))
            total += uses * (windows * (_TABLE_USE + _CACHE_MISSES.get(width, 0)) + 2)
            if before <= start < self._uses:
                total += (windows << width) * _TABLE_ENTRY
        return total


class Costs:
    """One a process, like the cipher: it counts encryptions, so ask only for work that is done."""

    def __init__(self, settings: CdmfSettings, speed: Speed | None = None) -> None:
        bits = settings.modulus_bits
        multiplication_s, self._slot = speed or Speed.reference(bits)
        self._unit = 0.0 if settings.plaintext else multiplication_s
        self._plaintext = settings.plaintext
        self._layout = Layout(settings, city_size=1)  # only its shapes are used
        self._factors = settings.factors
        exponent = exponent_bits(settings.key, bits)
        self._order = (exponent - EXPONENT_SLACK_BITS) // 2
        self._tables, self._half_tables = _Tables(bits, exponent), _Tables(bits // 2, self._order)
        self.key_generation = self._unit * _KEY_GENERATION * (bits / 2048) ** 2

        # The parts of a step, less their encryptions.
        layout, factors = self._layout, self._factors
        values = layout.batch * factors
        self._starting = self._seconds(layout.batch, (3 + 2 * layout.parts) * values)
        self._predicting = (
            self.checking(products.operands_size(layout))
            + self._dot(factors, layout.batch, factors)
            + self._seconds((factors + 1) * _SHIFT, 2 * values)
        )
        self._multiplying = (
            self.checking(products.error_terms_size(layout))
            + self._dot(layout.batch, factors, layout.batch)
            + layout.product_chunks * self._multiples(factors)
            + self._seconds(0, 5 * values)
        )

    def _seconds(self, multiplications: float, slots: float) -> float:
        return multiplications * self._unit + slots * self._slot

    def checking(self, count: int) -> float:
        return self._seconds(count * _CHECK, 4.5 * count)

    def adding(self, count: int) -> float:
        """With reading one of each pair and writing the sum."""
        return self._seconds(count, 8 * count)

    def encrypting(self, count: int, slots_each: int = 0) -> float:
        """With masking or packing that many slots of each, and adding it to another."""
        return self._seconds(self._tables.use(count) + count, count * (13 + 2 * slots_each))

    def padding(self, count: int) -> float:
        return self._seconds(0, 4 * count)

    def masking_rows(self, rows: int) -> float:
        layout = self._layout
        slots = layout.parts * self._factors // layout.row_size
        return self.encrypting(rows * layout.row_size, slots)

    def unmasking(self, count: int, slots: int) -> float:
        """Checking an answer, rearranging that many masks as the server did, and removing them."""
        return self.checking(count) + self._seconds(count * _SHIFT, 5 * count + 1.5 * slots)

    def starting_step(self) -> float:
        return self._starting + self.encrypting(self._layout.batch_size)

    def predicting(self) -> float:
        return self._predicting + self.encrypting(1)

    def multiplying(self) -> float:
        """The user vector's change, and the masked products for the place vectors'."""
        return self._multiplying + self.encrypting(products.products_size(self._layout))

    def finishing(self, examples: int) -> float:
        layout = self._layout
        lanes, updates = len({lane for _, lane in layout.positions}), len(layout.positions)
        return (
            self.checking(products.updates_size(layout))
            + lanes * self._multiples(examples)
            + examples * self._seconds(updates * (1 + _SHIFT), 10 * updates + 7 * self._factors)
        )

    def steps(self, count: int, examples_each: int) -> float:
        """A terminal's side of that many batches, priced at once."""
        layout = self._layout
        encrypted = count * (layout.batch_size + 1 + products.products_size(layout))
        each = self._starting + self._predicting + self._multiplying + self.finishing(examples_each)
        return count * each + self.encrypting(encrypted)

    def scoring(self, runs: int, traces: int) -> float:
        each = self._seconds(self._factors * 6 + OPERAND_BITS * _DIGIT_STEP, 6 * self._factors)
        interpreter = 0 if self._plaintext else self._seconds(0, 20 * self._factors)
        shifts = self._seconds(traces * OVERLAP_SLOTS.width * _DIGIT_STEP, 0)
        return (runs + traces) * (each + interpreter) + shifts

    def decrypting(self, count: int) -> float:
        return self._seconds(count * (2 * self._order * _HALF + _CHECK), 0)

    def serving(self, decrypted: int, encrypted: int, slots: int = 0) -> float:
        """Work at the key server."""
        encrypting = 2 * _HALF * self._half_tables.use(encrypted) + encrypted
        interpreter = 0 if self._plaintext else 60 * encrypted
        return self.decrypting(decrypted) + self._seconds(
            encrypting, 8 * (decrypted + encrypted) + interpreter + 1.5 * slots
        )

    def trip(self, decrypted: int, encrypted: int, times: int = 1) -> float:
        """The key server works out each of a batch's answers from the start."""
        slots = 4 * self._layout.batch * self._factors
        return self.serving(times * decrypted, times * encrypted, times * slots)

    def _dot(self, long: int, masks_each: int, short: int) -> float:
        """`long` ciphertexts raised to packed masks, and `short` ones to a single mask."""
        if self._plaintext:
            return self._seconds(0, 4 * (long + short))
        steps, entries = float(SLOT_BITS * masks_each), 0
        for bases, masks in ((long, masks_each), (short, 1)):
            width = window_width(masks * _MASK_BITS)
            steps += bases * masks * (_MASK_BITS / (width + 1) + 0.5)
            entries += bases * ((1 << width - 1) + 2)
        return self._seconds(steps * _DIGIT_STEP + entries * _TABLE_ENTRY, 1.5 * steps)

    def _multiples(self, count: int) -> float:
        width = 3 if count > 12 else 2
        windows = _MASK_BITS / width
        multiplications = windows * ((1 << width) - 1) * _TABLE_ENTRY
        multiplications += count * (windows * _TABLE_USE * (1 - 0.5**width) + 2)
        return self._seconds(multiplications, 3 * count)


ENROLMENT_ALLOWANCE = 60.0  # the search for a key's primes has a long tail

_LOAD = 2  # how much slower than modelled a busy machine may be
# The slowest link that a run should survive.
_ONE_WAY_S = 0.25
_BYTES_PER_S = 125_000


class Allowances(NamedTuple):
    training: float  # behind everyone's training or scoring, all on one core
    walking: float  # behind a whole walk, with every step backtracked


def allowances(settings: CdmfSettings, users: int, places: int) -> Allowances:
    """Nobody is told how many places others have, so each is taken to have them all."""
    costs, layout = Costs(settings), Layout(settings, users)
    width = settings.modulus_bits // (8 if settings.plaintext else 4)

    def link(messages: int, ciphertexts: int) -> float:
        return messages * _ONE_WAY_S + ciphertexts * width / _BYTES_PER_S

    batches, trips = chunk_count(places, layout.batch), products.trip_sizes(layout)
    work = costs.steps(users * batches, layout.batch)
    work += sum(costs.trip(*trip, users * batches) for trip in trips)
    training = _LOAD * work + batches * link(6, sum(map(sum, trips)))

    each = costs.encrypting(users * places) / users + 2 * costs.adding(places)
    each = _LOAD * (each + 2 * costs.checking(places)) + 2 * link(1, layout.tour_size(places))
    closing = _LOAD * costs.serving(2 * places, 2 * places) + link(8, 4 * places)
    return Allowances(training, users * each + closing)
