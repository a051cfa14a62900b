"""The key server under `--one-end`: it keeps the budget of each pair, which neither end can see.

A terminal answers only a query that was booked for it. A booking is a block of rows and columns.
Counts whose rows and columns overlap may reach both ends of a pair, and cost every pair double.
No two other blocks may cover one pair, in either direction. So a pair costs at most those doubles
and the dearest block. Only queries are read here, never answers.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import count

import numpy as np

from veilmesh.protocols.builtin.clustering.answers import unpack_columns
from veilmesh.protocols.builtin.clustering.messages import Booking, ClearanceQuery, Terms
from veilmesh.protocols.builtin.clustering.settings import ClusteringSettings
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.party import Party, Request, on
from veilmesh.protocols.core.records import Done

MAX_BLOCKS = 256  # bounds the storage and the work; a million users need under 150


async def keyserver(party: Party, settings: ClusteringSettings, catalogue: None) -> None:
    if settings.reporters != "one end":
        return
    ledger = PairLedger(len(party.run.users), settings.epsilon)
    numbers = count()
    while stored := party.restore(key := f"booking {next(numbers)}", Booking):
        ledger.book(stored)

    def book(request: Request[Booking]) -> Done:
        nonlocal key
        if ledger.book(request.message):
            party.checkpoint(key, request.message)
            key = f"booking {next(numbers)}"
        return Done()

    def clear(request: Request[ClearanceQuery]) -> Done:
        if not ledger.clears(request.sender, request.message.terms):
            raise Refused("the query was not booked for this terminal, so both ends may be asked")
        return Done()

    await party.serve(on(Booking, "collector", book), on(ClearanceQuery, "terminal", clear))


@dataclass(frozen=True)
class _Block:
    """Sets of users are the bits of an integer."""

    terms: bytes
    rows: int
    columns: int
    epsilon: Fraction
    both_ends: bool

    def shares_a_pair(self, other: "_Block") -> bool:
        alike = self.rows & other.rows and self.columns & other.columns
        return bool(alike or (self.rows & other.columns and self.columns & other.rows))

    @cached_property
    def _bitmap(self) -> bytes:
        return self.rows.to_bytes((self.rows.bit_length() + 7) // 8, "little")

    def asks(self, terminal: int) -> bool:
        """In constant time; shifting `rows` would copy it for every terminal."""
        byte, bit = divmod(terminal, 8)
        return byte < len(self._bitmap) and bool(self._bitmap[byte] >> bit & 1)


class PairLedger:
    def __init__(self, users: int, epsilon: float) -> None:
        self._users, self._epsilon = users, epsilon
        self._blocks: list[_Block] = []

    def book(self, booking: Booking) -> bool:
        """Take all of it, or raise `Refused` and take none. True if any of it is new."""
        blocks = list(self._blocks)
        if len(booking.queries) > MAX_BLOCKS:
            raise Refused(f"a run may book at most {MAX_BLOCKS} queries")
        for rows, terms in booking.queries:
            if (new := self._block(rows, terms)) in blocks:
                continue
            if not new.both_ends and any(new.shares_a_pair(b) for b in blocks if not b.both_ends):
                raise Refused("it would ask about one friendship twice, or at both ends")
            blocks.append(new)
        if len(blocks) > MAX_BLOCKS:
            raise Refused(f"a run may book at most {MAX_BLOCKS} queries")
        doubles = sum(2 * block.epsilon for block in blocks if block.both_ends)
        dearest = max((block.epsilon for block in blocks if not block.both_ends), default=0)
        if doubles + dearest > self._epsilon:
            raise Refused(f"it would take a friendship past its budget of {self._epsilon:g}")
        known, self._blocks = len(self._blocks), blocks
        return len(blocks) > known

    def clears(self, terminal: int, terms: bytes) -> bool:
        return any(block.terms == terms and block.asks(terminal) for block in self._blocks)

    def _block(self, packed_rows: bytes, terms: Terms) -> _Block:
        if not 0 < terms.epsilon <= self._epsilon:
            raise Refused(f"epsilon must be above 0 and at most {self._epsilon:g}")
        rows, columns = self._bits(packed_rows), self._bits(terms.columns)
        both_ends = bool(rows & columns) and not terms.once_a_pair
        return _Block(terms.digest(), rows, columns, Fraction(terms.epsilon), both_ends)

    def _bits(self, packed: bytes | None) -> int:
        members = np.zeros(self._users, np.bool_)
        members[unpack_columns(packed, self._users)] = True
        return int.from_bytes(np.packbits(members, bitorder="little").tobytes(), "little")
