"""Who is asked what: the split of the budget, the size of the core, and the waves."""

import math

import numpy as np

from veilmesh.protocols.builtin.clustering.noise import Reporters, flip_chance, pair_variance
from veilmesh.protocols.core.arrays import Floats, Integers

MIN_CORE = 100
MAX_CORE = 20_000
MAX_FALSE_ARCS = 3_000_000  # in one round's reports; bounds the collector's time and memory
EVERYONE_SIGNAL = 5.0  # mean degree over a row's noise, from which everyone is in the core
CORE_SIGNAL = 2.5  # one user's degree over a row's noise, from which it joins the core
# Below this epsilon so few stand out that fainter users are worth their noise, up to a point.
FAINT_EPSILON, FAINT_SIGNAL, MAX_FAINT_CORE = 1.2, 1.4, 400
LEAST_WITNESS_EPSILON = 1.5  # below it, bits about the unsure tell less than counts over them
WAVE_GROWTH = 1.3
# Sureness runs from 0, at a cluster's prior probability, to 1.
PLACED = 0.1  # from which arcs to a user are worth counting
SURE = 0.45
FINISHED = 0.7  # as PLACED where one end reports, since a user who is counted answers no more
SETTLED = 0.999  # from which another answer would change nothing


def largest_core(epsilon: float) -> int:
    return min(math.isqrt(int(MAX_FALSE_ARCS / flip_chance(epsilon))), MAX_CORE)


def probe_epsilon(allowance: float, users: int) -> float:
    """Enough to learn the mean degree to within one or two."""
    return min(allowance / 40, 1 / math.sqrt(users))


def degree_epsilon(allowance: float) -> float:
    return min(allowance / 10, 0.35)


def everyone_fits(mean_degree: float, users: int, epsilon: float, reporters: Reporters) -> bool:
    noise = math.sqrt(users * pair_variance(epsilon, reporters))
    return users <= largest_core(epsilon) and mean_degree >= EVERYONE_SIGNAL * noise


def core_size(ranked_degrees: Floats, epsilon: float, reporters: Reporters) -> int:
    """How many of the best-connected users stand out from the noise of a core that size."""
    sizes = np.arange(1, len(ranked_degrees) + 1)
    noise = np.sqrt(sizes * pair_variance(epsilon, reporters))
    clear = int(np.count_nonzero(ranked_degrees >= CORE_SIGNAL * noise))
    faint = int(np.count_nonzero(ranked_degrees >= FAINT_SIGNAL * noise))
    faint = min(faint, MAX_FAINT_CORE) if epsilon < FAINT_EPSILON else 0
    return min(max(clear, faint, MIN_CORE), largest_core(epsilon), len(ranked_degrees))


def waves(ranked: Integers, core: int) -> list[Integers]:
    """The users after the core, in waves that each add a fixed share to those already placed."""
    found = []
    start = core
    while start < len(ranked):
        end = math.floor(start * WAVE_GROWTH) + 1
        found.append(ranked[start:end])
        start = end
    return found


def feedback_rounds(reporters: Reporters) -> int:
    """Where one end reports, few users are listed at first, and each round lists more."""
    return 3 if reporters == "one end" else 1


def witness_count(core: int, columns: int, epsilon: float) -> int:
    """How many of the core to ask for their arcs into the columns of unsure users."""
    if not columns or epsilon < LEAST_WITNESS_EPSILON:
        return 0
    return min(core, int(MAX_FALSE_ARCS / (flip_chance(epsilon) * columns)))
