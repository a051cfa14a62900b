"""One running total of what a terminal has spent in a run, whichever mechanisms spent it."""

import math

from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.party import Party
from veilmesh.protocols.primitives.privacy.zcdp import split_budget

_SPENT = "sum/rho"  # the name in stores of earlier releases


def spend(party: Party, cost: float) -> None:
    """Charge `cost` on top of the run's earlier costs: ρ if the budget has a delta, else epsilon.

    Raises `Refused` past the budget. Every call adds, so call it inside `party.once`.
    """
    if not 0 <= cost < math.inf:
        raise Refused(f"a cost must be finite and not negative, not {cost}")
    if cost:
        spent = (party.restore(_SPENT, float) or 0.0) + float(cost)
        party.charge(spent)
        party.checkpoint(_SPENT, spent)


def rho_of(epsilon: float, delta: float) -> float:
    """The zCDP ρ that a budget of (epsilon, delta) allows. Costs in ρ add."""
    if not (0 < epsilon < math.inf and 0 < delta < 1):
        raise Refused(f"epsilon must be positive and delta between 0 and 1, not {epsilon}, {delta}")
    return split_budget(epsilon, delta, [1])[0]
