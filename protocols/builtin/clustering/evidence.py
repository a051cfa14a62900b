"""What answers about placed users say about the cluster of a user who is not yet placed.

Both functions return log-likelihoods, a row a user and a column a cluster, under one model:
a share `cohesion` of a user's arcs go into its own cluster, and the rest go anywhere.
"""

from functools import lru_cache

import numpy as np

from veilmesh.protocols.builtin.clustering import degrees
from veilmesh.protocols.builtin.clustering.noise import count_rate, count_variance, flip_chance
from veilmesh.protocols.core.arrays import Floats, Integers, Mask
from veilmesh.protocols.primitives.learning.labels import sums

LARGEST_COUNT = 48  # a hub's counts are scaled down to this; it is sure of its cluster anyway
MEANS = np.geomspace(1e-3, 4 * LARGEST_COUNT, 256)
SHAPE = 2  # of the negative binomial: real counts vary far more than Poisson's


@lru_cache(maxsize=4)
def _count_table(epsilon: float) -> Floats:
    """The log-likelihood of each noisy count from 0 up, under each of `MEANS`."""
    true = np.arange(16 * LARGEST_COUNT)
    more = (MEANS / (MEANS + SHAPE))[:, None]
    mass = (true + 1) * (1 - more) ** SHAPE * more**true
    noise = np.exp(-count_rate(epsilon) * np.abs(np.arange(LARGEST_COUNT + 1)[:, None] - true))
    table: Floats = np.log(noise @ mass.T + 1e-300)
    return table


def from_counts(
    counts: Floats,
    degree: Floats,
    credible: Mask,
    reach: Floats,
    volume: Floats,
    cohesion: float,
    epsilon: float,
) -> Floats:
    """Evidence from noisy counts into one group a cluster.

    `reach[g, k]` is the share of all arcs that end in group g at a true member of cluster k, and
    `volume[k]` the share that end in cluster k at all. Only `credible` rows bear on other rows.
    """
    share = reach.sum(axis=1)
    member = (1 - cohesion) * share + cohesion * np.diag(reach) / volume
    stranger = (1 - cohesion) * share + cohesion * (share - np.diag(reach)) / (1 - volume + 1e-9)

    # Shares come from out-degrees, which may be a poor guide to where arcs end.
    expected, seen = degree[credible].sum() * share, counts[credible].sum(axis=0).clip(0)
    doubt = len(counts) * count_variance(epsilon) + 4 * expected + 1e-9
    trust = expected**2 / (expected**2 + 4 * doubt)
    correction = 1 + trust * (seen / expected.clip(1e-9) - 1)

    shrink = LARGEST_COUNT / np.maximum(counts.max(axis=1, keepdims=True), LARGEST_COUNT)
    # Every count below zero is as likely under each mean as zero is, up to a common factor.
    rows = np.rint(counts.clip(0) * shrink).astype(np.int64)
    table = _count_table(epsilon)

    def log_likelihood(rate: Floats) -> Floats:
        mean = degree[:, None] * shrink * rate * correction
        found: Floats = table[rows, np.searchsorted(MEANS[:-1], mean)]
        return found

    return log_likelihood(member) - log_likelihood(stranger)


def from_in_arcs(
    tails: Integers,
    heads: Integers,
    columns: int,
    degree: Floats,
    beliefs: Floats,
    cohesion: float,
    epsilon: float,
) -> Floats:
    """Evidence about columns from who named them. `degree` and `beliefs` have a row a namer."""
    flip = flip_chance(epsilon)
    weight = degree / degree.sum()
    excess = sums(heads, None, columns) - len(degree) * flip
    received = degrees.from_totals(excess, len(degree) * flip * (1 - flip), np.ones(columns))
    true = weight[tails] * received[heads]
    real = true / (true + flip)
    # Its weighted mean over the namers is 1 for every cluster, so silence favours none.
    affinity = 1 - cohesion + cohesion * beliefs / (weight @ beliefs)
    return np.column_stack(
        [sums(heads, np.log1p(real * (each[tails] - 1)), columns) for each in affinity.T]
    )
