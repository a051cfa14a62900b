"""Degrees from noisy totals, by empirical Bayes: the prior is fitted to the totals themselves."""

from dataclasses import dataclass

import numpy as np

from veilmesh.protocols.builtin.clustering.noise import count_rate
from veilmesh.protocols.core.arrays import Floats, Integers
from veilmesh.protocols.primitives.learning.labels import softmax

GRID = 48
FITTING_STEPS = 40
SMALLEST_DEGREE = 0.1
SUREST_SHAPE = 20
_BLOCK_ROWS = 1024


def _posterior_weights(log_likelihood: Floats, repeats: Floats) -> Floats:
    """Fit a prior over the grid by EM, and replace each row with its posterior."""
    likelihood = log_likelihood
    for rows in _blocks(len(likelihood)):
        likelihood[rows] = softmax(log_likelihood[rows]) + 1e-12
    prior = np.full(GRID, 1 / GRID)
    for _ in range(FITTING_STEPS):
        prior *= (repeats / (likelihood @ prior)) @ likelihood / repeats.sum()
    likelihood *= prior
    likelihood /= likelihood.sum(axis=1, keepdims=True)
    return likelihood


def _blocks(rows: int) -> list[slice]:
    """A table of a million rows takes 400 MB, so it is never copied whole."""
    return [slice(start, start + _BLOCK_ROWS) for start in range(0, rows, _BLOCK_ROWS)]


@dataclass(frozen=True)
class Degrees:
    """A gamma distribution for each user's degree. The larger its shape, the surer it is."""

    mean: Floats
    shape: Floats

    @classmethod
    def roughly(cls, mean: Floats) -> "Degrees":
        return cls(mean, np.ones(len(mean)))

    def without(self, users: Integers) -> "Degrees":
        """As if those users had claimed nothing."""
        mean, shape = self.mean.copy(), self.shape.copy()
        mean[users], shape[users] = np.median(self.mean), 1
        return Degrees(mean, shape)


def from_counts(noisy: Floats, epsilon: float, users: int) -> Degrees:
    """True degrees, given degrees with two-sided geometric noise."""
    values, value_of, repeats = np.unique(noisy, return_inverse=True, return_counts=True)
    grid = np.geomspace(SMALLEST_DEGREE, np.clip(values[-1], 1, users), GRID)
    width = 1 / count_rate(epsilon) + 0.1 * grid + 0.2  # a grid point stands for its neighbours
    log_likelihood = -np.abs(values[:, None] - grid) / width - np.log(width)
    posterior = _posterior_weights(log_likelihood, repeats.astype(np.float64))
    mean = posterior @ grid
    variance = posterior @ grid**2 - (1 - 1 / SUREST_SHAPE) * mean**2
    return Degrees(mean[value_of], (mean**2 / variance)[value_of])


def from_totals(excess: Floats, variance: float, hint: Floats) -> Floats:
    """Expected true totals, given totals with Gaussian noise and a guess at their proportions."""
    typical = max(float(excess.mean()), float(np.sqrt(variance / len(excess))), SMALLEST_DEGREE)
    guess = hint * typical / hint.mean()
    plausible = (excess - 2 * np.sqrt(variance)) / guess
    factors = np.geomspace(0.05, max(float(plausible.max()), 4.0), GRID)
    log_likelihood = np.empty((len(excess), GRID))
    for rows in _blocks(len(excess)):
        candidates = guess[rows, None] * factors
        spread = variance + candidates + 0.1
        misfit = (excess[rows, None] - candidates) ** 2 / spread
        log_likelihood[rows] = -0.5 * (misfit + np.log(spread))
    # Where noise drowns the totals, the fit must fall back on the guess and not on the grid.
    log_likelihood -= 0.5 * np.log(factors) ** 2 / FITTING_STEPS
    totals: Floats = guess * (_posterior_weights(log_likelihood, np.ones(len(excess))) @ factors)
    return totals * (typical / float(totals.mean()))
