"""How much noise the two queries add, as the collector models it."""

import math

# No run is large enough to show a flip rarer than this, and the model must not divide by zero.
_SHARPEST = 20.0


def flip_chance(epsilon: float) -> float:
    """The chance that symmetric randomised response reports a column wrongly."""
    return 1 / (1 + math.exp(min(epsilon, _SHARPEST)))


def count_rate(epsilon: float) -> float:
    """How fast the log-probability of a count's noise falls with its size."""
    return min(epsilon, _SHARPEST)


def count_variance(epsilon: float) -> float:
    rate = count_rate(epsilon)
    return 2 * math.exp(-rate) / math.expm1(-rate) ** 2


def pair_variance(epsilon: float, undirected: bool) -> float:
    """The noise that one other user adds to a user's debiased degree.

    A false friendship needs both ends to flip. Arcs tell of a user twice, as a row and a column.
    """
    flip = flip_chance(epsilon)
    variance = flip**2 * (1 - flip**2) if undirected else flip * (1 - flip) / 2
    return variance / math.tanh(min(epsilon, _SHARPEST) / 2) ** 2
