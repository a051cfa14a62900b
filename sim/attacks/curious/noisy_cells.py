"""Organisation A guesses a coin in each of B's rows, from the cells of `mpa-frf --epsilon`."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from veilmesh.protocols.builtin.mpa_frf.messages import A, NoisyCells
from veilmesh.protocols.core.arrays import Floats
from veilmesh.sim.attacks.base import Control, Finding
from veilmesh.sim.attacks.context import AttackContext
from veilmesh.sim.attacks.curious.tally import EPSILONS, NO_NOISE, Tally, coin_bound, within_bound
from veilmesh.sim.attacks.curious.two_tables import plant
from veilmesh.sim.attacks.curious.watching import chance_for, toss, watch
from veilmesh.sim.engines.launcher import Job

_TARGET = "mpa-frf --epsilon"
_REPEATED_EPSILON, _REPEATS = 1.0, 7


class Prying:
    """A has written the plan: two cells, decided by the coin alone. No plan tells it more."""

    def __init__(self, context: AttackContext, users: int) -> None:
        self._context = context
        planted = plant(context, users, epsilon=1, buckets=2, vertical_trees=1)
        self._coins = toss(chance_for(context, "cells"), len(planted.shared))
        assert planted.job.partner
        columns = {"user": planted.shared, "coin": [str(int(coin)) for coin in self._coins]}
        table = replace(planted.job.partner, columns=columns, lines=range(len(self._coins)))
        self._job = replace(planted.job, partner=table)

    def guess(self, epsilon: float, runs: int = 1, *, remembered: bool = True) -> Tally:
        """By a vote among the runs, each of which has fresh randomness."""
        stores = Path(tempfile.mkdtemp(dir=self._context.folder)) if remembered else None
        settings = msgspec.structs.replace(self._job.settings, epsilon=epsilon)  # type: ignore[type-var]
        job = replace(self._job, settings=settings, stores=stores)
        votes = [self._told(replace(job, seed=self._context.seed + run)) for run in range(runs)]
        return Tally.of_coins(np.sum(votes, axis=0), self._coins)

    def _told(self, job: Job) -> Floats:
        ((_, answer),) = watch(self._context, job, A).received(NoisyCells)
        return np.frombuffer(answer.cells, np.int8).astype(np.float64) - 0.5


def findings(context: AttackContext, name: str, users: int = 400) -> Iterator[Finding]:
    prying = Prying(context, users)
    points = {epsilon: (prying.guess(epsilon), coin_bound(epsilon)) for epsilon in EPSILONS}
    yield within_bound(name, f"{_TARGET}, A on B's rows", points, prying.guess(NO_NOISE))

    bound = coin_bound(_REPEATED_EPSILON)
    tally, control = (
        prying.guess(_REPEATED_EPSILON, _REPEATS, remembered=remembered)
        for remembered in (True, False)
    )
    yield Finding(
        name=name,
        target=f"{_TARGET} {_REPEATED_EPSILON:g}, A over {_REPEATS} runs",
        expected="within the bound of one run",
        observed=f"{tally.rate:.1%} of {tally.total:,}; bound {bound:.1%}",
        holds=not tally.beats(bound),
        control=Control(
            against="a partner that forgets its answers",
            observed=str(control),
            succeeded=control.beats(bound),
        ),
    )
