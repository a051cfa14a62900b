"""Alternating ridge regression, whose penalties grow with the noise in its targets.

A penalty is the variance of a target over the prior variance of a parameter, so an item moves
from the mean only as far as its reports outweigh their noise. The constants were chosen on the
validation files of FilmTrust and Ciao.
"""

import math
from dataclasses import dataclass

import numpy as np

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.ratings import Positions
from veilmesh.protocols.primitives.learning.mf import Model, Pairs, Side

SPREAD = 0.23  # of exact ratings about a good prediction, as a share of the scale
USER_PENALTY = 4.0
ITEM_PENALTY = 6.0
_FACTOR_PENALTY = 4.0  # times the scale's range, which a product of two factors is measured in
_MEAN_PENALTY = 1.0


@dataclass(frozen=True)
class Ridge:
    catalogue: Items
    noise: float = 0.0  # the variance that privacy adds to a target, over the squared range

    @property
    def _caution(self) -> float:
        return 1 + self.noise / SPREAD**2

    def sweep(self, model: Model, pairs: Pairs, targets: Floats) -> None:
        low, high = self.catalogue.low, self.catalogue.high
        prior = _MEAN_PENALTY * self._caution
        mean = (targets.sum() + prior * (low + high) / 2) / (len(targets) + prior)
        model.usual = float(np.clip(mean, low, high))
        model.users = self.fit_users(model, pairs, targets)
        model.items = self._fit(model, pairs, targets, of_users=False)

    def fit_users(self, model: Model, pairs: Pairs, targets: Floats) -> Side:
        return self._fit(model, pairs, targets, of_users=True)

    def _fit(self, model: Model, pairs: Pairs, targets: Floats, *, of_users: bool) -> Side:
        """One side's best parameters, with the other's held still."""
        own, other = (model.users, model.items) if of_users else (model.items, model.users)
        owners, partners = (pairs.users, pairs.items) if of_users else (pairs.items, pairs.users)
        count, rank = own.factors.shape
        features = other.factors[partners]
        penalties = np.full(rank, _FACTOR_PENALTY * (self.catalogue.high - self.catalogue.low))
        if model.biased:
            features = np.column_stack([np.ones(len(pairs)), features])
            penalties = np.append(USER_PENALTY if of_users else ITEM_PENALTY, penalties)
            residuals = targets - model.usual - other.biases[partners]
            fitted = _solve(owners, count, features, residuals, penalties * self._caution)
            return Side(fitted[:, 0], fitted[:, 1:])
        # The first factors carry the mean, so they are drawn towards its root and not to zero.
        centre = np.zeros(rank)
        centre[0] = math.copysign(math.sqrt(abs(model.usual)), 1 if of_users else model.usual)
        expected: Floats = features @ centre
        fitted = _solve(owners, count, features, targets - expected, penalties * self._caution)
        return Side(np.zeros(count), centre + fitted)


def _solve(
    owners: Positions, count: int, features: Floats, targets: Floats, penalties: Floats
) -> Floats:
    size = len(penalties)
    normal, pull = np.empty((count, size, size)), np.empty((count, size, 1))
    for row, feature in enumerate(features.T):
        pull[:, row, 0] = np.bincount(owners, feature * targets, count)
        for column in range(row + 1):
            products = np.bincount(owners, feature * features[:, column], count)
            normal[:, row, column] = normal[:, column, row] = products
    return np.asarray(np.linalg.solve(normal + np.diag(penalties), pull)[..., 0], np.float64)
