"""Known mistakes, planted in the mechanisms' own modules for the length of a block."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.builtin.clustering import terminal
from veilmesh.protocols.builtin.places import sums as places
from veilmesh.protocols.core.arrays import Floats, Integers
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.privacy import bounded, gaussian, mechanisms, samplers
from veilmesh.protocols.primitives.secure_sum import keyserver
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters
from veilmesh.protocols.primitives.secure_sum.proof import Challenge
from veilmesh.sim.adversaries.collector import both_ends

HALVED = "halved noise"
TRUNCATED = "truncating before perturbing"
FLOATING = "floating-point Laplace"
UNCLIPPED = "no clipping"
UNBOOKED = "a key server that clears every query"
COUNTED = "a mark for each check-in"

KEPT_ARCS = 3


@contextmanager
def _halved() -> Iterator[None]:
    def decay(epsilon: float) -> int:
        return samplers.decay(2 * epsilon)

    def draw(random: Random, sigma: int, count: int) -> Integers:
        return gaussian.discrete_gaussian(random, sigma // 2, count)

    with (
        patch.object(mechanisms, "decay", decay),
        patch.object(bounded, "decay", decay),
        patch.object(keyserver, "discrete_gaussian", draw),
    ):
        yield


def _truncated() -> AbstractContextManager[object]:
    """Under a cap on the degree, one more arc pushes another out, and so moves two answers."""
    own_arcs = terminal.own_arcs

    def capped(*arguments: Any) -> Integers:
        return own_arcs(*arguments)[:KEPT_ARCS]

    return patch.object(terminal, "own_arcs", capped)


def _floating() -> AbstractContextManager[object]:
    """Noise of the right size, but 1 + noise cannot reach every float that 0 + noise can."""

    def laplace(random: Random, ratio: int, count: int) -> NDArray[np.float64]:
        scale = -1 / math.log(ratio / samplers.CERTAIN)
        return np.random.default_rng(random.bits(128)).laplace(0, scale, count)

    return patch.object(mechanisms, "two_sided_geometric", laplace)


def _accept(*upload: object) -> bool:
    return True


@contextmanager
def _unclipped() -> Iterator[None]:
    """A curious collector would keep an upload that fails its proof."""
    to_words = SumParameters.to_words
    with (
        patch.object(SumParameters, "to_words", lambda terms, it, _: to_words(terms, it, 0.0)),
        patch.object(Challenge, "accepts", _accept),
    ):
        yield


def _counted() -> AbstractContextManager[object]:
    """The noise is for marks of 1, and a place that was visited often then moves the sum more."""

    def marks(_: object, checkins: Iterable[str], position: Mapping[str, int]) -> Floats:
        at = np.array([position[item] for item in checkins], np.intp)
        return np.bincount(at, minlength=len(position)).astype(np.float64)

    return patch.object(places, "marks", marks)


FAULTS: dict[str, Callable[[], AbstractContextManager[object]]] = {
    HALVED: _halved,
    TRUNCATED: _truncated,
    FLOATING: _floating,
    UNCLIPPED: _unclipped,
    UNBOOKED: both_ends.unguarded,
    COUNTED: _counted,
}
