"""The paper's solver: stochastic gradient descent, one rating at a time."""

import numpy as np

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.ratings import Positions
from veilmesh.protocols.primitives.learning.mf import Model, Pairs


class Descent:
    """Steps that share no user and no item commute, so each wave of them is taken at once."""

    def __init__(self, pairs: Pairs, order: Positions, rate: float, regulariser: float) -> None:
        self._rate, self._regulariser = rate, regulariser
        self._waves = [(rows, pairs.take(rows)) for rows in _waves(pairs, order)]

    def epoch(self, model: Model, targets: Floats) -> None:
        """A target of NaN is a rating that was not reported, and is passed over."""
        users, items, regulariser = model.users, model.items, self._regulariser
        rates = np.where(np.isnan(targets), 0.0, self._rate)
        targets = np.nan_to_num(targets)
        for rows, wave in self._waves:
            rate, errors = rates[rows], targets[rows] - model.predict(wave)
            p, q = users.factors[wave.users], items.factors[wave.items]
            users.factors[wave.users] += rate[:, None] * (errors[:, None] * q - regulariser * p)
            items.factors[wave.items] += rate[:, None] * (errors[:, None] * p - regulariser * q)
            if model.biased:
                users.biases[wave.users] += rate * (errors - regulariser * users.biases[wave.users])
                items.biases[wave.items] += rate * (errors - regulariser * items.biases[wave.items])


def _waves(pairs: Pairs, order: Positions) -> list[Positions]:
    """Each step goes in the first wave after every earlier step of its user and of its item."""
    after_user: dict[int, int] = {}
    after_item: dict[int, int] = {}
    waves: list[list[int]] = []
    steps = zip(
        order.tolist(), pairs.users[order].tolist(), pairs.items[order].tolist(), strict=True
    )
    for row, user, item in steps:
        wave = max(after_user.get(user, 0), after_item.get(item, 0))
        after_user[user] = after_item[item] = wave + 1
        if wave == len(waves):
            waves.append([])
        waves[wave].append(row)
    return [np.array(rows, np.intp) for rows in waves]
