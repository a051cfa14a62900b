"""Which end of a friendship sends its one bit."""

import numpy as np

from veilmesh.protocols.core.arrays import Integers, Mask

_MIXERS = (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)


def falls_to(users: Integers, others: Integers) -> Mask:
    """Whether each user, and not the other, reports the bit of their pair under `--one-end`.

    A fixed hash of the pair decides. So half of a user's bits come from others, who can belie it.
    """
    low, high = np.minimum(users, others), np.maximum(users, others)
    word = (low << 32 | high).astype(np.uint64)
    for mixer in _MIXERS:
        word = (word ^ word >> np.uint64(31)) * np.uint64(mixer)
    chosen: Mask = (np.where(word >> np.uint64(63), low, high) == users) & (low != high)
    return chosen
