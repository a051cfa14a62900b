"""Louvain's method, for any modularity whose expected arcs are a sum of a few products.

Written here because networkx's takes only the plain expectation, and is slow on a million arcs.
"""

from collections import deque
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from veilmesh.protocols.core.arrays import Floats, Integers
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.learning.labels import renumber, totals

LEAST_GAIN = 1e-9  # of one arc; rounding alone must never move a node
MAX_SWEEPS = 30  # on a graph that is mostly noise, moves of no worth go on far longer


@dataclass(frozen=True)
class ModularityMatrix:
    """Nodes i and j have `ties[i, j]` arcs between them, where chance gives `left[i] @ right[j]`.

    Both are symmetric. Modularity is in proportion to their difference, summed inside clusters.
    """

    ties: sparse.csr_array  # without a diagonal, which no move changes
    left: Floats
    right: Floats

    @classmethod
    def of(cls, arcs: sparse.csr_array, tail: Floats, head: Floats) -> "ModularityMatrix":
        """From loop-free arcs, of which chance gives `tail[i] @ head[j]` from i to j."""
        return cls((arcs + arcs.T).tocsr(), np.hstack([tail, head]), np.hstack([head, tail]))

    def between(self, clusters: Integers) -> "ModularityMatrix":
        """The same, with each cluster as one node."""
        ties, size = collapse(self.ties, clusters), clusters.max() + 1
        ties = (ties - sparse.diags_array(ties.diagonal())).tocsr()
        return ModularityMatrix(
            ties, totals(clusters, self.left, size), totals(clusters, self.right, size)
        )


def collapse(arcs: sparse.csr_array, clusters: Integers) -> sparse.csr_array:
    """The arcs between clusters."""
    members = sparse.eye_array(clusters.max() + 1, format="csr")[clusters]
    return (members.T.tocsr() @ (arcs @ members)).tocsr()


def communities(surplus: ModularityMatrix, random: Random) -> Integers:
    """Clusters of high modularity."""
    clusters = np.arange(len(surplus.left))
    while (joined := _move_nodes(surplus, random)).max() + 1 < len(joined):
        clusters, surplus = joined[clusters], surplus.between(joined)
    # Lone nodes without arcs share a cluster, as they would otherwise count as one community each.
    alone = (np.diff(surplus.ties.indptr) == 0) & (np.bincount(clusters) == 1)
    return renumber(np.where(alone[clusters], -1, clusters))


def at_most(count: int, surplus: ModularityMatrix, clusters: Integers) -> Integers:
    """Join the smallest cluster to the one where it loses least, until `count` are left."""
    surplus = surplus.between(clusters)
    sizes, right = np.bincount(clusters), surplus.right.copy()
    owner = np.arange(len(sizes))
    for _ in range(len(sizes) - count):
        smallest = np.where(sizes > 0, sizes, np.inf).argmin()
        parts = np.flatnonzero(owner == smallest)
        ties = np.bincount(owner, surplus.ties[parts].sum(axis=0), len(sizes))
        gains = ties - right @ surplus.left[parts].sum(axis=0)
        size, sizes[smallest] = sizes[smallest], 0
        best = owner[parts] = np.where(sizes > 0, gains, -np.inf).argmax()
        sizes[best] += size
        right[best] += right[smallest]
    return renumber(owner[clusters])


def _move_nodes(surplus: ModularityMatrix, random: Random) -> Integers:
    """Move nodes to their best neighbouring cluster, looking again only where a neighbour moved."""
    ties, size = surplus.ties, len(surplus.left)
    ties.sort_indices()
    bounds, cluster = ties.indptr.tolist(), np.arange(size)
    pull, tally = surplus.right.copy(), np.zeros(size)
    order = random.permutation(size)
    queue, idle = deque(order[np.diff(bounds)[order] > 0].tolist()), np.zeros(size, np.bool_)
    for _ in range(MAX_SWEEPS * size):
        if not queue:
            break
        node = queue.popleft()
        idle[node] = True
        span = slice(bounds[node], bounds[node + 1])
        neighbours, own = ties.indices[span].astype(np.intp), cluster[node]
        options, left, right = cluster[neighbours], surplus.left[node], surplus.right[node]
        pull[own] -= right
        np.add.at(tally, options, ties.data[span].astype(np.float64, copy=False))
        gains = tally[options] - pull.take(options, axis=0) @ left
        best = gains.argmax()
        if gains[best] > tally[own] - pull[own] @ left + LEAST_GAIN:
            cluster[node] = own = options[best]
            woken = neighbours[idle[neighbours] & (options != own)]
            idle[woken] = False
            queue.extend(woken.tolist())
        pull[own] += right
        tally[options] = 0
    return renumber(cluster)
