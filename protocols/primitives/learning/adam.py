"""The collector's optimiser. It is NumPy, so that a collector needs no torch."""

import numpy as np

from veilmesh.protocols.core.arrays import Floats

_FIRST_DECAY, _SECOND_DECAY = 0.9, 0.99


class Adam:
    """Its rates fall in a straight line to nothing after `steps`.

    `floor` is Adam's ε, and large: with a tiny one, a single rating, or pure noise, would move an
    item as far as a hundred ratings do.
    """

    def __init__(self, rates: Floats, steps: int) -> None:
        self._rates, self._steps, self._taken = rates, steps, 0
        self._first, self._second = np.zeros_like(rates), np.zeros_like(rates)

    def change(self, gradient: Floats, floor: float) -> Floats:
        rates = self._rates * (1 - self._taken / self._steps)
        self._taken += 1
        self._first += (1 - _FIRST_DECAY) * (gradient - self._first)
        self._second += (1 - _SECOND_DECAY) * (gradient**2 - self._second)
        first = self._first / (1 - _FIRST_DECAY**self._taken)
        second = self._second / (1 - _SECOND_DECAY**self._taken)
        return -rates * first / (np.sqrt(second) + floor)

    def state(self) -> Floats:
        return np.concatenate([[self._taken], self._first, self._second])

    def resume(self, state: Floats) -> None:
        self._taken = int(state[0])
        self._first[:], self._second[:] = np.split(state[1:], 2)
