"""Local mechanisms: two for a terminal's arcs, and one for a choice among a few values.

Each mechanism checks its parameters when it is made, and carries its cost as `epsilon`.
Those for arcs take all of a terminal's arcs, those outside the query too, and treat them alike:
were one to skip some, a collector could ask about one column and time the answer.
"""

import math

import numpy as np

from veilmesh.protocols.core.arrays import Integers
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.privacy.samplers import (
    CERTAIN,
    coins,
    decay,
    sparse_coins,
    two_sided_geometric,
)

SMALLEST_EPSILON = 1e-12  # below this, noise would outgrow 64-bit integers


def largest_keep(epsilon: float) -> float:
    """The highest probability with which `RandomisedEdges` may report a true arc."""
    return 1 / (1 + math.exp(-epsilon))


def _checked(epsilon: float) -> float:
    if not SMALLEST_EPSILON <= epsilon < math.inf:
        raise Refused(f"epsilon must be finite and at least {SMALLEST_EPSILON:g}, not {epsilon}")
    return epsilon


class RandomisedEdges:
    """Reports each true arc with probability p, and each absent one with p·exp(−epsilon).

    Why it is private. Every column is reported independently, so one arc changes the law of one
    bit. Let r ≥ exp(−epsilon) be the rounded decay, and q ≥ p·r the chance of a false arc.
    A 1 is at most p ÷ q ≤ 1 ÷ r times likelier with the arc. A 0 is at most
    (1 − p·r) ÷ (1 − p) times likelier without it, which is at most 1 ÷ r exactly when
    p ≤ 1 ÷ (1 + r). Both hold in integers, and neither p nor q is ever 0 or 1. The report is
    sorted after perturbing and never cut or padded, so it is a function of those bits alone.
    """

    def __init__(self, epsilon: float, keep: float) -> None:
        self.epsilon = _checked(epsilon)
        # The slack forgives another machine's `exp`; the integer bound below is what binds.
        if not 0 < keep <= min(largest_keep(epsilon) + 1e-15, 1):
            raise Refused(f"p must be above 0 and at most exp(e) / (1 + exp(e)), not {keep}")
        ratio = decay(epsilon)
        self.true_chance = min(math.ceil(keep * CERTAIN), CERTAIN**2 // (CERTAIN + ratio))
        self.false_chance = -(-self.true_chance * ratio // CERTAIN)

    def release(self, random: Random, arcs: Integers, columns: int) -> Integers:
        """The sorted report on columns 0 … columns − 1. An arc at `columns` is outside them."""
        false = sparse_coins(random, self.false_chance, columns)
        kept = coins(random, self.true_chance, len(arcs))
        # The lowest key of a column decides, by its last bit: an arc's own coin, if it has one.
        keys = np.sort(np.concatenate([[-4], 4 * arcs + kept, 4 * false + 3]))
        column = keys >> 2
        reported: Integers = column[1:][
            (column[1:] != column[:-1]) & (keys[1:] & 1 == 1) & (column[1:] < columns)
        ]
        return reported


class NoisyCounts:
    """Adds two-sided geometric noise to the number of arcs into each of some disjoint groups.

    Why it is private. One arc lies in one group, so it moves one count by one. The noise takes
    every integer k, with probability proportional to r^|k| for an r ≥ exp(−epsilon), so that
    move changes the probability of any answer by a factor of at most 1 ÷ r.
    """

    def __init__(self, epsilon: float) -> None:
        self.epsilon = _checked(epsilon)
        self.ratio = decay(epsilon)

    def release(self, random: Random, group_of_arc: Integers, groups: int) -> Integers:
        """The noisy counts of groups 0 … groups − 1. An arc at `groups` is outside them."""
        counts = np.bincount(group_of_arc, minlength=groups + 1)[:groups]
        return counts + two_sided_geometric(random, self.ratio, groups)


class RandomisedChoice:
    """Randomised response: reports one of `choices` values, the true one exp(epsilon) times as
    often as each other.

    Why it is private. One uniform word decides a report. Each false value owns q of the 2⁶⁴ words,
    and the true value the other p. With r ≥ exp(−epsilon) the rounded decay, q is the least number
    for which p·r ≤ q, so q exceeds p, if at all, by far less than the smallest epsilon allows.
    """

    MOST_CHOICES = 1024

    def __init__(self, epsilon: float, choices: int) -> None:
        self.epsilon = _checked(epsilon)
        if not 2 <= choices <= self.MOST_CHOICES:
            raise Refused(f"there must be 2 to {self.MOST_CHOICES:,} choices, not {choices}")
        self._choices, ratio = choices, decay(epsilon)
        self.false_chance = -(-CERTAIN * ratio // (CERTAIN + (choices - 1) * ratio))
        self.true_chance = CERTAIN - (choices - 1) * self.false_chance

    def release(self, random: Random, values: Integers) -> Integers:
        """Independent reports of values from 0 to choices − 1."""
        slots = random.words(len(values)) // np.uint64(self.false_chance)
        shifts = np.minimum(slots, np.uint64(self._choices - 1)).astype(np.int64) + 1
        reports: Integers = (values + shifts) % self._choices
        return reports
