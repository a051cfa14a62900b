"""The exact likelihood of the bits that a small core reported, pair by pair.

Two members are tied with a chance that rises with their degrees, times an affinity. Pairs with the
same bits and the same product of degrees are of one kind, and share a row of every table.
"""

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.builtin.clustering.noise import Reporters, flip_chance
from veilmesh.protocols.builtin.clustering.queries import Arcs
from veilmesh.protocols.core.arrays import Floats, Integers
from veilmesh.protocols.primitives.learning.labels import sums

DEGREE_STEP = 0.1  # between the logarithms to which degrees are rounded
SUREST_TIE = 0.9  # even two hubs of one cluster may be strangers
LEAST_MISFIT = 0.05  # the squared relative error of a degree that is guessed from the whole graph
FACTORS = 4  # enough to give the log-likelihood at any affinity to about 1%


class Pairs:
    """`hint` guesses each member's degree, up to a factor."""

    def __init__(self, arcs: Arcs, hint: Floats, reporters: Reporters) -> None:
        self.size = size = len(arcs.users)
        bits = np.zeros((size, size), np.int8)
        bits[arcs.among_answerers()] = 1
        bits = bits + bits.T
        np.fill_diagonal(bits, 0)
        ratio, tie, variance = _meaning(bits, flip_chance(arcs.epsilon), reporters)
        degree = _degrees(tie[bits].sum(axis=1) - tie[0], size * variance, hint)
        level = np.rint(np.log(degree / degree.min()) / DEGREE_STEP).astype(np.int32)
        self.ties = float(degree.sum())
        self.weight: Floats = degree / self.ties

        products = np.exp(DEGREE_STEP * np.arange(2 * level.max() + 1)) * degree.min() ** 2
        # A last kind, which tells nothing, is for a member with itself and for hidden pairs.
        self.blank = 3 * len(products)
        self.kind: Integers = 3 * (level[:, None] + level) + bits
        np.fill_diagonal(self.kind, self.blank)
        self.expected: Floats = np.append(np.repeat(products / self.ties, 3), 0)
        self.excess: Floats = np.append(np.tile(tie, len(products)), 0) - self.expected
        self._lift = np.append(np.tile(ratio - 1, len(products)), 0)
        self._frequency = sums(self.kind.ravel(), None, self.blank + 1)

    def log_likelihood(self, kind: Integers, affinity: Floats) -> Floats:
        """Over that of the same bits between strangers."""
        tied = -SUREST_TIE * np.expm1(-self.expected[kind] * affinity / SUREST_TIE)
        found: Floats = np.log1p(self._lift[kind] * tied)
        return found

    def factorise(self, affinities: Floats) -> tuple[NDArray[np.float32], Floats]:
        """A few numbers for each kind and each affinity, whose products are log-likelihoods.

        A chain can then keep those few sums for each user and cluster, whatever the affinities do.
        """
        table = self.log_likelihood(np.arange(self.blank + 1)[:, None], affinities)
        weighted = table * np.sqrt(self._frequency)[:, None]
        scale = np.linalg.norm(weighted, axis=0) + 1e-12
        basis = np.linalg.eigh((weighted / scale).T @ (weighted / scale))[1][:, -FACTORS:]
        return ((table / scale) @ basis).astype(np.float32), basis * scale[:, None]


def _meaning(
    bits: NDArray[np.int8], flip: float, reporters: Reporters
) -> tuple[Floats, Floats, float]:
    """For 0, 1 and 2 bits set: a tie's likelihood ratio, and an unbiased estimate of the tie.

    The third value is that estimate's variance between strangers.
    """
    odds, count = (1 - flip) / flip, np.arange(3)
    one_bit = flip * (1 - flip) / (1 - 2 * flip) ** 2
    if reporters == "one end":
        return odds ** (2.0 * count - 1), (count - flip) / (1 - 2 * flip), one_bit
    mutual = odds ** (2.0 * count - 2)
    if reporters == "both ends":
        information = 2 / one_bit + 1 / one_bit**2
        return mutual, (mutual - 1) / information, 1 / information
    # A tie is one arc or both, and the bits say how often it is both.
    pairs = np.bincount(bits.ravel(), minlength=3) - np.array([len(bits), 0, 0])
    no, yes = np.array([-flip, 1 - flip]) / (1 - 2 * flip)
    arcs = pairs @ [no, (no + yes) / 2, yes]
    returned = np.clip(pairs @ [no * no, no * yes, yes * yes] / max(arcs, len(bits)), 0.05, 0.95)
    both, once = returned / (2 - returned), 1 - returned / 2
    single = np.array([1 / odds, (odds + 1 / odds) / 2, odds])
    tie = once * (count - 2 * flip) / (1 - 2 * flip)
    return both * mutual + (1 - both) * single, tie, float(2 * one_bit * once**2)


def _degrees(seen: Floats, noise: float, hint: Floats) -> Floats:
    """Each member's ties within the core: what was seen, drawn towards the hint."""
    guess = hint * max(seen.sum(), len(seen)) / hint.sum()
    misfit = (((seen - guess) ** 2).sum() - len(seen) * noise) / (guess @ guess)
    spread = max(misfit, LEAST_MISFIT) * guess**2
    degree: Floats = np.maximum(guess + spread / (spread + noise) * (seen - guess), 0.2 * guess)
    return degree
