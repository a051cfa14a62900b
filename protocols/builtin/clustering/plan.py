"""Who is asked what: the split of the budget, the size of the core, and the waves."""

import math

import numpy as np

from veilmesh.protocols.builtin.clustering.noise import flip_chance, pair_variance
from veilmesh.protocols.core.arrays import Floats, Integers

MIN_CORE = 100
MAX_CORE = 20_000
MAX_FALSE_ARCS = 3_000_000  # in one round's reports; bounds the collector's time and memory
EVERYONE_SIGNAL = 5.0  # mean degree over a row's noise, from which everyone is in the core
CORE_SIGNAL = 2.5  # one user's degree over a row's noise, from which it joins the core
WITNESS_SIGNAL = 1.5  # the same, from which it is asked about arcs to unplaced users
WAVE_GROWTH = 1.3


def largest_core(epsilon: float) -> int:
    return min(math.isqrt(int(MAX_FALSE_ARCS / flip_chance(epsilon))), MAX_CORE)


def probe_epsilon(allowance: float, users: int) -> float:
    """Enough to learn the mean degree to within one or two."""
    return min(allowance / 40, 1 / math.sqrt(users))


def degree_epsilon(allowance: float) -> float:
    return min(allowance / 10, 0.35)


def everyone_fits(mean_degree: float, users: int, epsilon: float, undirected: bool) -> bool:
    noise = math.sqrt(users * pair_variance(epsilon, undirected))
    return users <= largest_core(epsilon) and mean_degree >= EVERYONE_SIGNAL * noise


def core_size(ranked_degrees: Floats, epsilon: float, undirected: bool) -> int:
    """How many of the best-connected users stand out from the noise of a core that size."""
    sizes = np.arange(1, len(ranked_degrees) + 1)
    noise = np.sqrt(sizes * pair_variance(epsilon, undirected))
    clear = int(np.count_nonzero(ranked_degrees >= CORE_SIGNAL * noise))
    return min(max(clear, MIN_CORE), largest_core(epsilon), len(ranked_degrees))


def waves(ranked: Integers, core: int) -> list[Integers]:
    """The users after the core, in waves that each add a fixed share to those already placed."""
    found = []
    start = core
    while start < len(ranked):
        end = math.floor(start * WAVE_GROWTH) + 1
        found.append(ranked[start:end])
        start = end
    return found


def witness_count(ranked_degrees: Floats, columns: int, epsilon: float) -> int:
    """How many of the best-connected users to ask for their arcs into unplaced columns."""
    sizes = np.arange(1, len(ranked_degrees) + 1)
    noise = np.sqrt(sizes * pair_variance(epsilon, undirected=False))
    clear = int(np.count_nonzero(ranked_degrees >= WITNESS_SIGNAL * noise))
    return min(clear, int(MAX_FALSE_ARCS / (flip_chance(epsilon) * columns)))
