"""How much noise the two queries add, as the collector models it."""

import math
from typing import Literal

# Who reports a tie: the owner of an arc, both ends of a friendship, or one of them.
Reporters = Literal["owner", "both ends", "one end"]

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


def false_tie_chance(epsilon: float, reporters: Reporters) -> float:
    """Where both ends report, a false friendship needs both to flip."""
    return flip_chance(epsilon) ** (2 if reporters == "both ends" else 1)


def pair_variance(epsilon: float, reporters: Reporters) -> float:
    """The noise that one other user adds to a user's debiased degree.

    Arcs tell of a user twice, as a row and a column.
    """
    false = false_tie_chance(epsilon, reporters)
    variance = false * (1 - false) / (2 if reporters == "owner" else 1)
    return variance / math.tanh(min(epsilon, _SHARPEST) / 2) ** 2
