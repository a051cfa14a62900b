"""Small operations on cluster labels and the weights that go with them."""

import numpy as np

from veilmesh.protocols.core.arrays import Floats, Integers


def softmax(scores: Floats) -> Floats:
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares: Floats = weights / weights.sum(axis=1, keepdims=True)
    return shares


def sums(index: Integers, weights: Floats | None, size: int) -> Floats:
    """The total weight, or the count, at each index below `size`."""
    return np.bincount(index, weights, size).astype(np.float64, copy=False)


def totals(index: Integers, rows: Floats, size: int) -> Floats:
    """The sum of the rows at each index below `size`."""
    return np.column_stack([sums(index, column, size) for column in rows.T])


def renumber(labels: Integers) -> Integers:
    """The same partition, numbered from 0 with the largest cluster first."""
    _, compact, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    return np.argsort(np.argsort(-sizes, kind="stable"))[compact]
