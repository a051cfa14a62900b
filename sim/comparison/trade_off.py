"""The epsilon that best trades error for privacy, by the rule of dp-mf's paper."""

from collections import defaultdict
from collections.abc import Sequence

from veilmesh.sim.comparison.grid import label
from veilmesh.sim.comparison.table import Row

ERROR_WEIGHT = 0.6
_FEWEST_EPSILONS = 3  # between two, the weight alone decides


def trade_off_points(rows: Sequence[Row]) -> list[Row]:
    """On each curve of RMSE against epsilon, the row with the least weighted sum of the two."""
    curves = defaultdict(list)
    for row in rows:
        if not row.is_baseline and "rmse" in row.quality and "epsilon_spent" in row.costs:
            others = {name: value for name, value in row.swept.items() if name != "epsilon"}
            curves[label(row.method, others)].append(row)
    return [_best(curve) for curve in curves.values() if len(curve) >= _FEWEST_EPSILONS]


def _best(curve: Sequence[Row]) -> Row:
    errors = _scaled([row.quality["rmse"].mean for row in curve])
    epsilons = _scaled([row.costs["epsilon_spent"].mean for row in curve])
    sums = [
        ERROR_WEIGHT * error + (1 - ERROR_WEIGHT) * epsilon
        for error, epsilon in zip(errors, epsilons, strict=True)
    ]
    return curve[sums.index(min(sums))]


def _scaled(values: Sequence[float]) -> list[float]:
    low, span = min(values), max(values) - min(values)
    return [(value - low) / span if span else 0.0 for value in values]
