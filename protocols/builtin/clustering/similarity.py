"""A spectral embedding of the core, in which users of one community lie close together."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from veilmesh.protocols.builtin.clustering.links import Links
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.learning.labels import sums

MAX_DIMENSIONS = 64
DENSE_BELOW = 400  # users; the iterative solver needs far more of them than dimensions
EDGE_MARGIN = 1.03  # the noise edge is itself one draw


@dataclass(frozen=True)
class Embedding:
    points: Floats  # a unit vector for each user
    weights: Floats  # how much is known about each user
    signals: int  # directions that stand out from the noise
    peak: float  # the strongest direction, over the noise edge


def embed(links: Links, random: Random, at_least: int = 0) -> Embedding:
    """Embed the links that degrees do not explain, in `at_least` dimensions if there is room."""
    ends = np.concatenate([links.first, links.second])
    energy = sums(ends, np.tile(links.real**2, 2), links.size)
    scale = 1 / np.sqrt(energy + energy.mean() + 1e-12)
    weights = links.real * scale[links.first] * scale[links.second]
    observed = _symmetric(links, weights)
    left, right = links.left * scale[:, None], links.right * scale[:, None]

    # Random signs wipe out communities but keep every user's noise, so the top of that
    # spectrum is as high as noise alone reaches.
    pairs = sparse.triu(_symmetric(links, weights * np.sqrt(1 - links.frequency.clip(max=0.5))))
    pairs.data *= np.where(random.uniform(pairs.nnz) < 0.5, -1, 1)
    edge = max(float(_top(pairs + pairs.T, left[:, :0], right[:, :0], 1, random)[0][0]), 1e-9)

    room = max(min(links.size // 3, max(MAX_DIMENSIONS, at_least)), 1)
    wanted = min(max(16, at_least), room)
    while True:
        values, vectors = _top(observed, left, right, wanted, random)
        signals = int(np.count_nonzero(values > EDGE_MARGIN * edge))
        used = max(2 * signals + 3, at_least)  # weak communities lie just under the edge
        if used <= wanted or wanted == room:
            break
        wanted = room
    points = (vectors * np.sqrt(np.maximum(values - 0.7 * edge, 0.1 * edge)))[:, :used]
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-12
    return Embedding(points, energy + 0.01 * energy.mean() + 1e-12, signals, values[0] / edge)


def _symmetric(links: Links, weights: Floats) -> sparse.csr_array:
    ends = links.first.astype(np.int32), links.second.astype(np.int32)  # for quicker products
    half = sparse.csr_array((weights, ends), (links.size, links.size))
    return half + half.T


def _top(
    matrix: sparse.csr_array, left: Floats, right: Floats, count: int, random: Random
) -> tuple[Floats, Floats]:
    """The highest eigenpairs of matrix − left·rightᵀ, highest first."""
    size = len(left)
    if size < DENSE_BELOW + 2 * count:
        values, vectors = np.linalg.eigh(matrix.toarray() - left @ right.T)
    else:
        from scipy.sparse.linalg import LinearOperator, eigsh  # slow to import

        # A slightly uneven diagonal keeps the solver off exact ties, at which it would restart
        # from a vector of its own choosing. It also lifts zeros to where `tol` makes sense.
        diagonal = 1 + 1e-6 * random.uniform(size)
        operator = LinearOperator(
            (size, size), lambda x: matrix @ x - left @ (x @ right) + diagonal * x, dtype=np.float64
        )
        values, vectors = eigsh(operator, count, which="LA", v0=random.uniform(size), tol=1e-3)
        values -= 1
    order = np.argsort(-values, kind="stable")[:count]
    return values[order], vectors[:, order]
