"""The accountant for Gaussian noise, in zero-concentrated differential privacy (zCDP).

Costs in ρ compose by adding. The collector turns a run's epsilon and delta into a ρ for each
round, and each terminal turns its total of ρ back into an epsilon, by the same bound.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from veilmesh.protocols.core.arrays import Floats

# Each Rényi order gives a true bound, so the grid decides only how tight the best one is.
ORDERS = 1 + np.geomspace(0.02, 1e6, 600)
_MARGIN = 1 - 1e-12  # so that rounding cannot carry a terminal's total past the run's epsilon


def _bounds(rho: float, delta: float) -> Floats:
    """An epsilon for each order: Proposition 12 of Canonne, Kamath and Steinke (2020)."""
    return rho * ORDERS + np.log1p(-1 / ORDERS) - np.log(delta * ORDERS) / (ORDERS - 1)


@lru_cache(maxsize=4096)
def epsilon_of(rho: float, delta: float) -> float:
    return max(float(_bounds(rho, delta).min()), 0.0)


def split_budget(epsilon: float, delta: float, shares: Sequence[float]) -> list[float]:
    """The largest ρ for each round, in these proportions, that compose to (epsilon, delta).

    Each order's bound is linear in ρ, so it is solved directly, and the best order wins.
    No gain is claimed from sampling: the collector picks the cohorts.
    """
    rho, whole = _MARGIN * float(((epsilon - _bounds(0, delta)) / ORDERS).max()), sum(shares)
    return [rho * share / whole for share in shares]
