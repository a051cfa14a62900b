"""Two more views of a sequence, with the items before its longest pauses replaced."""

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.builtin.mirec.maths.history import History
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.learning.arrays import Indices, Singles

_REPLACED_SHARE = 0.2


def replaced_positions(gaps: Floats, random: Random) -> Indices:
    """Equal gaps are taken at random, and so without times all positions are."""
    count = max(int(_REPLACED_SHARE * len(gaps)), 1)
    return np.lexsort((random.words(len(gaps)), -gaps))[:count]


def substitutes(
    item: int, history: History, alike: Singles, listed: NDArray[np.int32] | None
) -> list[int]:
    """The two most similar unseen items: the table's, if any, and then by `alike`, which is spent.

    For a user who has seen everything, the item stands in for itself.
    """
    alike[history.seen] = -np.inf
    offered = iter(() if listed is None else listed[item][listed[item] >= 0].tolist())
    chosen = []
    for _ in range(2):
        best = next((other for other in offered if alike[other] > -np.inf), None)
        best = int(alike.argmax()) if best is None else best
        chosen.append(best if alike[best] > -np.inf else item)
        alike[best] = -np.inf
    return chosen
