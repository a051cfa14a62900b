"""What answers about placed users say about another user's cluster.

Evidence is a log-likelihood, with a row a user and a column a cluster.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from veilmesh.protocols.builtin.clustering import degrees
from veilmesh.protocols.builtin.clustering.noise import count_rate
from veilmesh.protocols.core.arrays import Floats, Integers
from veilmesh.protocols.primitives.learning.labels import sums, totals

LARGEST_COUNT = 40  # a hub's counts are scaled down to this; it is sure of its cluster anyway
MEANS = np.geomspace(1e-3, 4 * LARGEST_COUNT, 200)
STEP = float(np.log(MEANS[1] / MEANS[0]))
DEGREE_STEPS = 3  # degrees are rounded to this many steps, so that many users share each table
SHAPE = 2  # of the negative binomial: real counts vary far more than Poisson's


@lru_cache(maxsize=4)
def _count_tables(epsilon: float) -> tuple[Floats, Floats]:
    """For each noisy count from 0 up and each of `MEANS`: its log-likelihood, and the true count
    to expect."""
    true = np.arange(16 * LARGEST_COUNT)
    more = (MEANS / (MEANS + SHAPE))[:, None]
    mass = (true + 1) * (1 - more) ** SHAPE * more**true
    noise = np.exp(-count_rate(epsilon) * np.abs(np.arange(LARGEST_COUNT + 1)[:, None] - true))
    chance = noise @ mass.T + 1e-300
    return np.log(chance), (noise * true) @ mass.T / chance


@dataclass(frozen=True)
class NoisyRows:
    """Counts into one group a cluster. Only those above zero are kept: any other is as likely
    under each mean as zero is, up to a common factor."""

    counts: sparse.csr_array
    shrink: Floats  # by which each row was scaled
    epsilon: float

    @classmethod
    def of(cls, counts: Floats, epsilon: float) -> "NoisyRows":
        shrink = LARGEST_COUNT / counts.max(axis=1).clip(LARGEST_COUNT)
        scaled = np.rint(counts.clip(0) * shrink[:, None]).astype(np.uint8)
        return cls(sparse.csr_array(scaled), shrink, epsilon)


class CountReading:
    """Noisy rows, where a member of cluster k sends a share `rate[k, g]` of its arcs to group g.

    Rows of one rounded degree share the sums for a row of zeros, and each count above zero corrects
    them. So the work grows with those counts times the clusters, and not with clusters squared.
    """

    def __init__(self, rows: NoisyRows, degree: Floats, rate: Floats) -> None:
        counts, groups = rows.counts, rate.shape[1]
        rounded = np.rint(np.log(degree * rows.shrink) / (DEGREE_STEPS * STEP)).astype(np.int64)
        levels, self._level = np.unique(rounded, return_inverse=True)
        offset = np.rint(np.log(rate.T / MEANS[0]) / STEP).astype(np.int64)
        mean = (DEGREE_STEPS * levels[:, None, None] + offset).clip(0, len(MEANS) - 1)

        place = np.repeat(self._level, np.diff(counts.indptr)) * groups + counts.indices
        cells, cell = np.unique(place * (LARGEST_COUNT + 1) + counts.data, return_inverse=True)
        place, count = np.divmod(cells, LARGEST_COUNT + 1)
        self._cells = sparse.csr_array(
            (np.ones(len(cell)), cell, counts.indptr), (len(degree), len(cells))
        )
        self._group = place % groups
        cell_mean = mean.reshape(-1, len(rate))[place]
        chance, true = _count_tables(rows.epsilon)

        def parts(table: Floats) -> tuple[Floats, Floats]:
            return table[0, mean], table[count[:, None], cell_mean] - table[0, cell_mean]

        self._true = parts(true)
        self.evidence = self._row_sums(*parts(chance))

    def true_arcs(self, beliefs: Floats) -> Floats:
        """The arcs to expect behind each scaled row."""
        found: Floats = np.einsum("uk,uk->u", self._row_sums(*self._true), beliefs)
        return found

    def true_links(self, beliefs: Floats) -> Floats:
        """The arcs to expect from each cluster into each group. Beliefs of zero leave a row out."""
        of_zeros, of_cells = self._true
        members = totals(self._level, beliefs, len(of_zeros))
        corrections = totals(self._group, of_cells * (self._cells.T @ beliefs), of_zeros.shape[1])
        found: Floats = np.einsum("lgk,lk->kg", of_zeros, members) + corrections.T
        return found

    def _row_sums(self, of_zeros: Floats, of_cells: Floats) -> Floats:
        found: Floats = of_zeros.sum(axis=1)[self._level] + self._cells @ of_cells
        return found


def from_in_arcs(
    tails: Integers,
    heads: Integers,
    hint: Floats,
    degree: Floats,
    beliefs: Floats,
    cohesion: float,
    flip: float,
) -> Floats:
    """Evidence about columns from who named them. `degree` and `beliefs` have a row a namer,
    and `hint` guesses the columns' degrees, up to a factor.

    A share `cohesion` of a user's arcs go into its own cluster, and the rest go anywhere.
    """
    weight = degree / degree.sum()
    excess = sums(heads, None, len(hint)) - len(degree) * flip
    received = degrees.from_totals(excess, len(degree) * flip * (1 - flip), hint)
    true = weight[tails] * received[heads]
    real = true / (true + flip)
    # Its weighted mean over the namers is 1 for every cluster, so silence favours none.
    affinity = 1 - cohesion + cohesion * beliefs / (weight @ beliefs)
    return np.column_stack(
        [sums(heads, np.log1p(real * (each[tails] - 1)), len(hint)) for each in affinity.T]
    )
