"""The collector notes which rows of each summed gradient move, and who was in that cohort."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from veilmesh.protocols.builtin.mirec.maths.model import Layout
from veilmesh.protocols.builtin.mirec.messages import Train
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.party import COLLECTOR
from veilmesh.sim.attacks.base import Finding
from veilmesh.sim.attacks.context import AttackContext, Dataset
from veilmesh.sim.attacks.curious.sums import opened_sums
from veilmesh.sim.attacks.curious.tally import Tally, known_leak
from veilmesh.sim.attacks.curious.watching import chance_for, pairs_in, watch
from veilmesh.sim.generate import sequences

_NAME = "cohort-rows"
_SMALL = {"epochs": 3, "refit": 3, "cohort": 8, "factors": 8, "no_global": True, "start": "random"}


def attack(context: AttackContext) -> Iterator[Finding]:
    if registry.find("mirec").missing_extra() is None:
        made = sequences(context.folder / _NAME, users=32, items=150, each=6, seed=context.seed)
        tally = guess_items(context, Dataset(made.train, {"items": made.items}), **_SMALL)
        yield known_leak(_NAME, "mirec", "users' items named", tally)


def guess_items(context: AttackContext, data: Dataset, **options: object) -> Tally:
    _, job = context.prepare("mirec", data, **options)
    view, pairs = watch(context, job, COLLECTOR), pairs_in(job)
    sums = ((cohort, total) for _, cohort, total in opened_sums(view, (Train,)))
    suspicion = weigh_rows(Layout(view.settings, len(view.catalogue.items)), len(view.users), sums)
    owned = (set(pairs.items[pairs.users == user].tolist()) for user in range(len(view.users)))
    return Tally.of_rankings(zip(suspicion, owned, strict=True), chance_for(context, _NAME))


def weigh_rows(layout: Layout, users: int, sums: Iterable[tuple[Sequence[int], Floats]]) -> Floats:
    """For each user and item: how much longer its row is in the user's rounds than in others."""
    cohorts, lengths = [], []
    for cohort, total in sums:
        cohorts.append(cohort)
        lengths.append(np.linalg.norm(layout.embeddings(total), axis=1))
    moved = np.sqrt(lengths)
    moved = (moved - moved.mean(axis=0)) / (moved.std(axis=0) + 1e-9)
    suspicion = np.zeros((users, layout.items))
    for cohort, row in zip(cohorts, moved, strict=True):
        suspicion[list(cohort)] += row
    return suspicion
