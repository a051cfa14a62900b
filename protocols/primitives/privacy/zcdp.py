"""What a cost in zero-concentrated differential privacy (ρ) is in epsilon and delta.

Terminals check the collector's calibration with this, so it imports nothing slow.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import dp_accounting
import numpy as np

# Each Rényi order gives a true bound, so the grid decides only how tight the best one is.
ORDERS = 1 + np.geomspace(0.02, 1e6, 600)


@lru_cache(maxsize=4096)
def epsilon_of(rho: float, delta: float) -> float:
    """Proposition 12 of Canonne, Kamath and Steinke (2020). Costs in ρ compose by adding."""
    bounds = rho * ORDERS + np.log1p(-1 / ORDERS) - np.log(delta * ORDERS) / (ORDERS - 1)
    return max(float(bounds.min()), 0.0)


_LOG_RHO = dp_accounting.ExplicitBracketInterval(-40.0, 40.0)


def split_budget(epsilon: float, delta: float, shares: Sequence[float]) -> list[float]:
    """The largest ρ for each round, in these proportions, that compose to (epsilon, delta).

    It claims no gain from sampling: the collector picks the cohorts.
    """
    rounds, whole = Counter(shares), sum(shares)

    def run(log_rho: float) -> dp_accounting.DpEvent:
        return dp_accounting.ComposedDpEvent(
            [
                dp_accounting.SelfComposedDpEvent(
                    dp_accounting.dp_event.ZCDpEvent(math.exp(log_rho) * share / whole), count
                )
                for share, count in rounds.items()
            ]
        )

    log_rho = dp_accounting.calibrate_dp_mechanism(
        lambda: dp_accounting.rdp.RdpAccountant(ORDERS), run, epsilon, delta, _LOG_RHO, tol=1e-10
    )
    return [math.exp(log_rho) * share / whole for share in shares]
