"""What a cost in zero-concentrated differential privacy (ρ) is in epsilon and delta.

Terminals check the collector's calibration with this, so it imports nothing slow.
"""

from functools import lru_cache

import numpy as np

# Each Rényi order gives a true bound, so the grid decides only how tight the best one is.
ORDERS = 1 + np.geomspace(0.02, 1e6, 600)


@lru_cache(maxsize=4096)
def epsilon_of(rho: float, delta: float) -> float:
    """Proposition 12 of Canonne, Kamath and Steinke (2020). Costs in ρ compose by adding."""
    bounds = rho * ORDERS + np.log1p(-1 / ORDERS) - np.log(delta * ORDERS) / (ORDERS - 1)
    return max(float(bounds.min()), 0.0)
