"""Weighted k-means, with the number of clusters chosen by silhouette.

Written here because a restarted collector must repeat it bit for bit, which scikit-learn's
threaded sums do not promise.
"""

from collections.abc import Sequence

import numpy as np

from veilmesh.protocols.core.arrays import Floats, Integers
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.learning.labels import renumber, sums

STARTS = 4
STEPS = 25
SAMPLE = 1500  # the best-known points, which place the centres and judge them


def sample_size(points: int) -> int:
    return min(points, max(SAMPLE, points // 5))


def best_split(points: Floats, weights: Floats, counts: Sequence[int], random: Random) -> Integers:
    """Labels from whichever of the cluster `counts` gives the widest silhouette."""
    sample = np.argsort(-weights, kind="stable")[: sample_size(len(points))]
    known, known_weights = points[sample], weights[sample]
    judges = known[:SAMPLE]
    distances = np.sqrt(_squared_distances(judges, judges))
    np.fill_diagonal(distances, 0)

    def width(centres: Floats) -> float:
        return silhouette(distances, _nearest(judges, centres), known_weights[:SAMPLE])

    centres = max((_k_means(known, known_weights, count, random) for count in counts), key=width)
    return renumber(_nearest(points, centres))


def silhouette(distances: Floats, labels: Integers, weights: Floats) -> float:
    """The weighted mean of (b − a) ÷ max(a, b): a to one's own cluster, b to the next nearest."""
    labels = renumber(labels)
    members = np.eye(labels.max() + 1)[labels]
    sizes = members.sum(axis=0)
    if len(sizes) < 2:
        return -1.0
    totals = distances @ members
    own = (totals * members).sum(axis=1) / np.maximum(sizes[labels] - 1, 1)
    other = np.where(members > 0, np.inf, totals / sizes).min(axis=1)
    widths = np.where(sizes[labels] > 1, (other - own) / np.maximum(own, other).clip(1e-12), 0)
    return float(np.average(widths, weights=weights))


def _k_means(points: Floats, weights: Floats, count: int, random: Random) -> Floats:
    def spread(centres: Floats) -> float:
        return float(weights @ _squared_distances(points, centres).min(axis=1))

    starts = (_spread_out(points, weights, count, random) for _ in range(STARTS))
    return min((_settle(points, weights, start) for start in starts), key=spread)


def _spread_out(points: Floats, weights: Floats, count: int, random: Random) -> Floats:
    """Greedy k-means++: each centre is the best of a few points drawn far from the others."""
    gaps = np.full(len(points), 4.0)  # no two unit vectors are further apart
    chosen = []
    for _ in range(count):
        cumulative = np.cumsum(weights * gaps)
        drawn = np.searchsorted(cumulative, random.uniform(4) * cumulative[-1])
        options = np.minimum(gaps[:, None], _squared_distances(points, points[drawn]))
        best = int(np.argmin(weights @ options))
        gaps = options[:, best]
        chosen.append(drawn[best])
    return points[chosen]


def _settle(points: Floats, weights: Floats, centres: Floats) -> Floats:
    labels = np.full(len(points), -1)
    for _ in range(STEPS):
        previous, labels = labels, _nearest(points, centres)
        if np.array_equal(previous, labels):
            break
        mass = sums(labels, weights, len(centres))[:, None]
        totals = (np.eye(len(centres))[labels] * weights[:, None]).T @ points
        centres = np.where(mass > 0, totals / mass.clip(1e-300), centres)
    return centres


def _nearest(points: Floats, centres: Floats) -> Integers:
    nearest: Integers = np.argmax(points @ centres.T - (centres**2).sum(axis=1) / 2, axis=1)
    return nearest


def _squared_distances(points: Floats, others: Floats) -> Floats:
    lengths = (points**2).sum(axis=1)[:, None] + (others**2).sum(axis=1)
    squared: Floats = np.maximum(lengths - 2 * points @ others.T, 0)
    return squared
