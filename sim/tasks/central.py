"""Recommenders that see everyone's rows in the clear: what a private one is measured against.

Each takes a users × items matrix of zeros and ones. `central_tuning` chose the defaults.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse, special
from threadpoolctl import threadpool_limits

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.randomness import Random

Rows = NDArray[np.intp]
Scorer = Callable[[Rows], Floats]  # some users' scores for every item

EASE_LARGEST_SIDE = 4_000  # it inverts a square matrix of this side: 128 MB
_BLOCK_CELLS = 1 << 21
_CONJUGATE_STEPS = 3


@dataclass(frozen=True)
class Interactions:
    """Who has which of some items. Users are in order of id, so row order changes nothing."""

    users: Sequence[str]
    items: Sequence[str]
    matrix: sparse.csr_array

    @classmethod
    def of(cls, owned: Mapping[str, Set[str]], items: Sequence[str]) -> "Interactions":
        users, column = sorted(owned), {item: at for at, item in enumerate(items)}
        rows = [sorted(column[item] for item in owned[user] if item in column) for user in users]
        columns = np.array([at for row in rows for at in row], np.intp)
        starts = np.cumsum([0, *map(len, rows)])
        shape = (len(users), len(items))
        return cls(users, items, sparse.csr_array((np.ones(len(columns)), columns, starts), shape))

    def recommend(
        self,
        fit: Callable[[sparse.csr_array], Scorer],
        top: int,
        skipped: Mapping[str, Set[str]] | None = None,
    ) -> dict[str, list[str]]:
        """Each user's best items among those they lack, and the earliest among equals.

        `skipped` has the same users, and stands in for what they have.
        """
        had = self.matrix if skipped is None else self.of(skipped, self.items).matrix
        rankings = {}
        with threadpool_limits(1):  # sums of floats depend on how many threads share them
            scorer = fit(self.matrix)
            for rows in _blocks(self.matrix):
                scores = scorer(rows)
                scores[had[rows].nonzero()] = -np.inf
                for row, own in zip(rows, scores, strict=True):
                    rankings[self.users[row]] = [self.items[at] for at in _best(own, top)]
        return rankings


def _best(scores: Floats, top: int) -> Rows:
    last = min(top, len(scores))
    leaders = np.flatnonzero((scores >= np.partition(scores, -last)[-last]) & (scores > -np.inf))
    return leaders[np.argsort(-scores[leaders], kind="stable")[:top]]


def _blocks(matrix: sparse.csr_array) -> Iterator[Rows]:
    users, items = matrix.shape
    step = max(_BLOCK_CELLS // max(users, items), 1)
    return (np.arange(first, min(first + step, users)) for first in range(0, users, step))


def _small_factors(count: int, factors: int, random: Random) -> Floats:
    return 0.2 * (random.uniform(count * factors).reshape(count, factors) - 0.5)


def mf(
    seen: sparse.csr_array,
    factors: int,
    random: Random,
    *,
    boost: float = 8.0,
    penalty: float = 48.0,
    sweeps: int = 12,
) -> Scorer:
    """Least squares over every cell, a seen one weighing 1 + `boost` (Hu et al. 2008)."""
    users, items = (_small_factors(count, factors, random) for count in seen.shape)
    by_item = seen.T.tocsr()
    for _ in range(sweeps):
        users = _refit(seen, users, items, boost, penalty)
        items = _refit(by_item, items, users, boost, penalty)
    return lambda rows: users[rows] @ items.T


def _refit(
    seen: sparse.csr_array, start: Floats, fixed: Floats, boost: float, penalty: float
) -> Floats:
    """Conjugate gradients on all rows at once, which needs no K × K matrix for each."""
    shared = fixed.T @ fixed + penalty * np.eye(fixed.shape[1])
    counts, partners = np.diff(seen.indptr), fixed[seen.indices]

    def normal_matrix_times(vectors: Floats) -> Floats:
        fits = _dots(np.repeat(vectors, counts, axis=0), partners)
        product: Floats = vectors @ shared + boost * (_with_values(seen, fits) @ fixed)
        return product

    def ratio(above: Floats, below: Floats) -> Floats:
        return np.divide(above, below, out=np.zeros_like(above), where=below > 0)[:, None]

    solution = start
    direction = residual = (1 + boost) * (seen @ fixed) - normal_matrix_times(start)
    for _ in range(_CONJUGATE_STEPS):
        bent, size = normal_matrix_times(direction), _dots(residual, residual)
        step = ratio(size, _dots(direction, bent))
        solution, residual = solution + step * direction, residual - step * bent
        direction = residual + ratio(_dots(residual, residual), size) * direction
    return solution


def bpr(
    seen: sparse.csr_array,
    factors: int,
    random: Random,
    *,
    rate: float = 3.0,
    penalty: float = 0.1,
    bias_penalty: float = 0.03,
    epochs: int = 100,
) -> Scorer:
    """Rank each seen item above a random unseen one (Rendle et al. 2009), with item biases.

    An epoch is one AdaGrad step on a fresh pair for every seen cell. The model is the mean of the
    later epochs', which evens out the luck of the draws.
    """
    count, (owner, liked) = seen.shape[1], seen.nonzero()
    users, items = (_small_factors(side, factors, random) for side in seen.shape)
    biases = np.zeros(count)
    parameters = (users, items, biases)
    squares = [np.full_like(each, 1e-8) for each in parameters]
    means = [np.zeros_like(each) for each in parameters]
    packed = owner.astype(np.int64) * count + liked  # sorted, as the matrix is
    for epoch in range(epochs):
        other = (random.uniform(len(liked)) * count).astype(liked.dtype)
        drawn = packed - liked + other
        unseen = packed[np.searchsorted(packed, drawn) % len(packed)] != drawn
        gaps = _dots(users.take(owner, 0), items.take(liked, 0) - items.take(other, 0))
        errors = unseen * special.expit(biases[other] - biases[liked] - gaps)
        up = _with_values(seen, errors)
        down = sparse.csr_array((errors, other, seen.indptr), seen.shape)
        uses = np.bincount(liked, minlength=count) + np.bincount(other, minlength=count)
        pulls = np.bincount(liked, errors, count) - np.bincount(other, errors, count)
        gradients = (
            up @ items - down @ items - penalty * np.diff(seen.indptr)[:, None] * users,
            up.T @ users - down.T @ users - penalty * uses[:, None] * items,
            pulls - bias_penalty * uses * biases,
        )
        for parameter, square, gradient in zip(parameters, squares, gradients, strict=True):
            square += gradient**2
            parameter += rate * gradient / np.sqrt(square)
        if epoch >= epochs // 2:
            for mean, parameter in zip(means, parameters, strict=True):
                mean += parameter / (epochs - epochs // 2)
    return lambda rows: means[0][rows] @ means[1].T + means[2]


def ease(seen: sparse.csr_array, *, penalty: float = 50.0) -> Scorer:
    """Ridge regression of each item on all the others (Steck 2019). Scores hold for unseen items.

    With P = (XᵀX + λI)⁻¹ those are −XP ÷ diag P. Where users are fewer than items, XP is found
    as (XXᵀ + λI)⁻¹X, which inverts the smaller matrix.
    """
    if seen.shape[1] <= seen.shape[0]:
        precision = _ridge_inverse(seen.T @ seen, penalty)
        return lambda rows: -(seen[rows] @ precision) / np.diag(precision)
    kernel = _ridge_inverse(seen @ seen.T, penalty)
    explained = sum(seen[rows].multiply(kernel[rows] @ seen).sum(axis=0) for rows in _blocks(seen))
    return lambda rows: -penalty * (kernel[rows] @ seen) / (1 - explained)


def _ridge_inverse(gram: sparse.csr_array, penalty: float) -> Floats:
    dense = gram.toarray(order="F")
    dense[np.diag_indices_from(dense)] += penalty
    inverse: Floats = linalg.inv(dense, overwrite_a=True, check_finite=False).T
    return np.ascontiguousarray(inverse)


def _dots(left: Floats, right: Floats) -> Floats:
    dots: Floats = np.einsum("ij,ij->i", left, right)
    return dots


def _with_values(seen: sparse.csr_array, values: Floats) -> sparse.csr_array:
    return sparse.csr_array((values, seen.indices, seen.indptr), seen.shape)
