"""Gaussian noise for a run's epsilon and delta. `dp-accounting` is slow to import: not on hosts."""

import math
from collections import Counter
from collections.abc import Sequence

import dp_accounting

from veilmesh.protocols.primitives.privacy.zcdp import ORDERS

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
