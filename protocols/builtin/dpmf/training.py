"""From noised reports to a model. All of it is post-processing, which costs no privacy."""

import math
from collections.abc import Callable

import numpy as np

from veilmesh.protocols.builtin.dpmf.settings import DpmfSettings
from veilmesh.protocols.core.arrays import Floats, Integers
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Positions
from veilmesh.protocols.primitives.learning.mf import Model, Pairs
from veilmesh.protocols.primitives.learning.ridge import SPREAD, Ridge
from veilmesh.protocols.primitives.privacy.bounded import STEPS, BoundedLaplace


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


LARGEST_PARAMETER = 1e4  # times the scale's largest rating; past it, training has diverged


def largest_parameter(catalogue: Items) -> float:
    return LARGEST_PARAMETER * max(abs(catalogue.low), abs(catalogue.high), 1)


class Training:
    """`rated` are the real ratings. `negatives` are known to be lowest, and need no reports."""

    def __init__(
        self,
        settings: DpmfSettings,
        catalogue: Items,
        users: int,
        rated: Pairs,
        negatives: Pairs,
        random: Random,
    ) -> None:
        self._settings, self._catalogue, self._rated = settings, catalogue, rated
        self._span = catalogue.high - catalogue.low
        self._mechanism = BoundedLaplace(settings.epsilon, settings.releases)
        self.pairs = Pairs(
            np.append(rated.users, negatives.users), np.append(rated.items, negatives.items)
        )
        middle, items = catalogue.low + self._span / 2, len(catalogue.items)
        self.model = Model.start(
            users, items, settings.factors, middle, settings.bias, random.child("start")
        )
        self._descent = None
        if settings.solver == "sgd":
            order = random.child("order").permutation(len(self.pairs))
            self._descent = Descent(self.pairs, order, *settings.rate_and_regulariser)
        # For each rating, the sum and the number of its estimates so far.
        self._sums, self._reports = np.zeros(len(rated)), np.zeros(len(rated))

    def predictions(self) -> Floats:
        return self.model.predict(self._rated).clip(self._catalogue.low, self._catalogue.high)

    def learn_ratings(
        self, answers: Integers, after_epoch: Callable[[int], None] = lambda _: None
    ) -> None:
        """Input perturbation: all epochs, on one answer for each rating."""
        ratings = self._catalogue.low + self._span * self._decoded(answers)
        self._record(np.arange(len(answers)), ratings)
        for epoch in range(1, self._settings.epochs + 1):
            self._epoch(ratings, self._mechanism.variance)
            after_epoch(epoch)

    def learn_errors(self, rows: Positions, answers: Integers) -> None:
        """Gradient perturbation: one epoch, on the errors of `predictions` at some rows.

        A prediction plus its error estimates the rating, so both solvers serve here too.
        """
        width = 2 * self._settings.clip
        if self._descent is None:  # clipping shrinks the mean error to the share left unclipped
            width /= math.erf(self._settings.clip / (SPREAD * math.sqrt(2)))
        latest = np.full(len(self._rated), np.nan)
        latest[rows] = self.predictions()[rows] + self._span * width * (
            self._decoded(answers) - 0.5
        )
        self._record(rows, latest[rows])
        self._epoch(latest, width**2 * self._mechanism.variance)

    def _decoded(self, answers: Integers) -> Floats:
        """The paper takes clamped answers as they are, which draws them towards the middle."""
        return self._mechanism.unbiased(answers) if self._descent is None else answers / STEPS

    def _record(self, rows: Positions, estimates: Floats) -> None:
        self._sums[rows] += estimates
        self._reports[rows] += 1

    def _epoch(self, latest: Floats, noise: float) -> None:
        """Descent follows the latest estimates, and ridge the mean of all so far."""
        heard = np.flatnonzero(self._reports)
        if not len(heard):
            return
        lowest = np.full(len(self.pairs) - len(self._rated), self._catalogue.low)
        means = np.append(self._sums[heard] / self._reports[heard], lowest)
        model = self.model
        if self._descent is None:
            used = self.pairs.take(np.append(heard, np.arange(len(self._rated), len(self.pairs))))
            noise *= float(np.sum(1 / self._reports[heard])) / len(used)
            Ridge(self._catalogue, noise).sweep(model, used, means)
        else:
            model.usual = float(means.mean().clip(self._catalogue.low, self._catalogue.high))
            with np.errstate(over="ignore", invalid="ignore"):
                self._descent.epoch(model, np.append(latest, lowest))
        parts = (
            part for side in (model.users, model.items) for part in (side.biases, side.factors)
        )
        if not all((np.abs(part) <= largest_parameter(self._catalogue)).all() for part in parts):
            raise RunFailed("the collector's training diverged; try a lower --rate")
