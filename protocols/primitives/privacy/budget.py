"""The accountant for Edge-LDP, which keeps a budget for each column of an adjacency list.

Two lists are adjacent if they differ in one arc. An arc to column c can change only the answers
that cover c. Its privacy loss is therefore at most the sum of their epsilons, even when each query
is chosen after seeing earlier answers, provided that no sum may pass the allowance. Sums are exact
fractions, so that no sequence of rounding errors gets past it. The accountant reads queries only:
a refusal says nothing about arcs.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.core.arrays import Integers
from veilmesh.protocols.core.errors import Refused


@dataclass(frozen=True, eq=False)
class ColumnAccountant:
    """What each column has cost. Immutable, so terminals with one history can share it."""

    allowance: float
    totals: tuple[Fraction, ...]  # the few distinct sums
    total_of: NDArray[np.unsignedinteger]  # for each column, an index into `totals`
    largest: float

    @classmethod
    def unspent(cls, columns: int, allowance: float) -> "ColumnAccountant":
        return cls(allowance, (Fraction(0),), np.zeros(columns, np.uint8), 0.0)

    def after(self, columns: Integers, epsilon: float) -> "ColumnAccountant":
        """The ledger once `columns` have each cost `epsilon` more, or `Refused`."""
        if not 0 < epsilon < math.inf:
            raise Refused(f"epsilon must be finite and positive, not {epsilon}")
        if np.any((columns < 0) | (columns >= len(self.total_of))):
            raise Refused("the query names an unknown column")
        named = np.bincount(columns, minlength=len(self.total_of))
        if np.any(named > 1):
            raise Refused("the query names a column twice")
        kinds, total_of = np.unique(2 * self.total_of.astype(np.int64) + named, return_inverse=True)
        totals = tuple(
            self.totals[kind // 2] + kind % 2 * Fraction(epsilon) for kind in kinds.tolist()
        )
        largest = max(totals, default=Fraction(0))
        if largest > self.allowance:
            raise Refused(f"the query would take a column past its budget of {self.allowance:g}")
        compact = total_of.astype(np.min_scalar_type(len(totals)))
        return ColumnAccountant(self.allowance, totals, compact, float(largest))


def remainder(allowance: float, *spent: float) -> float:
    """The largest epsilon that a column can still afford. Plain subtraction may round up."""
    exact = Fraction(allowance) - sum(map(Fraction, spent))
    nearest = float(exact)
    return nearest if nearest <= exact else math.nextafter(nearest, 0)
