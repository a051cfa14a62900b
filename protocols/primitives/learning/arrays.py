"""Arrays as they travel: little-endian, 32 bits an entry."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from veilmesh.protocols.core.arrays import Floats, Indices
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.randomness import Random

Singles = NDArray[np.float32]
Parameters = NDArray[Any]  # doubles at the collector, and singles once they have travelled


def pack(values: ArrayLike) -> bytes:
    with np.errstate(over="ignore"):  # `unpack` refuses what became infinite
        return np.asarray(values).astype("<f4").tobytes()


def unpack(data: bytes, count: int, what: str) -> Singles:
    if len(data) != 4 * count:
        raise Invalid(f"{what} must have {count:,} entries")
    values = np.frombuffer(data, "<f4")
    if not np.isfinite(values).all():
        raise Invalid(f"{what} must be finite")
    return values


def pack_indices(indices: ArrayLike) -> bytes:
    return np.asarray(indices).astype("<u4").tobytes()


def unpack_indices(data: bytes, bound: int, what: str) -> Indices:
    if len(data) % 4 == 0:
        indices = np.frombuffer(data, "<u4").astype(np.intp)
        if not len(indices) or (indices[-1] < bound and (indices[1:] > indices[:-1]).all()):
            return indices
    raise Invalid(f"{what} must be ascending numbers below {bound:,}")


def normal(random: Random, count: int) -> Floats:
    """Box-Muller, for starting values only."""
    radii, turns = random.uniform(count), random.uniform(count)
    draws: Floats = np.sqrt(-2 * np.log1p(-radii)) * np.cos(2 * np.pi * turns)
    return draws
