"""The sums over users that stand in for the user-item graph."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from veilmesh.protocols.builtin.mirec.maths.model import unit_rows
from veilmesh.protocols.core.arrays import Floats, Indices
from veilmesh.protocols.primitives.learning.arrays import Parameters, Singles

NEIGHBOURS = 16  # listed for each item
_KEPT = 0.01
_WEIGHT_STEP = 2.0**-10  # coarser than a sum's rounding, so equal pairs stay equal


def user_vector(embeddings: Parameters, degrees: Singles, items: Indices) -> Parameters:
    """The convolution's hop from items to a user. The hop back adds it to each of them."""
    with np.errstate(all="ignore"):  # a crafted model can overflow
        vector: Parameters = degrees[items] ** -0.5 @ embeddings[items] / max(len(items), 1)
    return vector


def convolved(total: Floats, degrees: Singles) -> Singles:
    """D^-½ Aᵀ D⁻¹ A D^-½ E, from the sum of users' vectors at each item."""
    return (total.reshape(len(degrees), -1) / np.sqrt(degrees)[:, None]).astype(np.float32)


def spread(embeddings: Floats, term: Singles) -> Floats:
    """A step towards the graph's leading eigenvectors. Whitening keeps items from all agreeing."""
    mixed = term + _KEPT * embeddings  # an item that nobody has keeps its direction
    mixed -= mixed.mean(axis=0) * (len(mixed) > 1)
    sizes, axes = np.linalg.eigh(mixed.T @ mixed)
    return unit_rows(mixed @ (axes / np.sqrt(sizes + _KEPT * sizes.mean() + 1e-12) @ axes.T))


def pair_count(items: int) -> int:
    return items * (items - 1) // 2


def pair_weight(length: int) -> float:
    """ItemCF-IUF's 1 ÷ log(1 + the user's item count)."""
    return round(1 / math.log(1 + max(length, 1)) / _WEIGHT_STEP) * _WEIGHT_STEP


def pair_places(items: Indices) -> Indices:
    """Where each pair of these items lies in the table's lower triangle, read row by row."""
    ordered = np.sort(items)
    later, earlier = np.tril_indices(len(items), -1)
    places: Indices = ordered[later] * (ordered[later] - 1) // 2 + ordered[earlier]
    return places


def nearest(places: Indices, weights: Floats, degrees: Singles) -> NDArray[np.int32]:
    """Each item's most similar items by equation 8, best first, and then −1."""
    count = len(degrees)
    starts = np.arange(count) * np.arange(-1, count - 1) // 2
    later = np.searchsorted(starts, places, "right") - 1
    earlier = places - starts[later]
    similar = weights / np.sqrt(degrees[later].astype(float) * degrees[earlier])
    lower = sparse.csr_array((similar, (later, earlier)), (count, count))
    table = (lower + lower.T).tocsr()
    table.sort_indices()
    listed = np.full((count, NEIGHBOURS), -1, np.int32)
    for item in range(count):
        row = slice(table.indptr[item], table.indptr[item + 1])
        best = table.indices[row][np.argsort(-table.data[row], kind="stable")[:NEIGHBOURS]]
        listed[item, : len(best)] = best
    return listed
