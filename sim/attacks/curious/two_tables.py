"""Two organisations' tables with planted secrets, for the attacks on `mpa-frf`."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from veilmesh.protocols.builtin.mpa_frf import tastes
from veilmesh.protocols.builtin.mpa_frf.messages import Labels, unpack_flags
from veilmesh.protocols.builtin.mpa_frf.records import Catalogue
from veilmesh.protocols.core.arrays import Indices
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.tables import Table
from veilmesh.sim.attacks.context import AttackContext, Dataset
from veilmesh.sim.attacks.curious.watching import Coins, chance_for
from veilmesh.sim.engines.launcher import Job
from veilmesh.sim.experiment.transcripts import View
from veilmesh.sim.generate import cars

YES_SHARE = 0.3
_AMOUNTS = 9
# No attack makes an attempt on the key, or reads the recommendations.
_QUICK = {"insecure_key_bits": 512, "trees": 1, "depth": 1}


@dataclass(frozen=True)
class Planted:
    """B's columns are random, so whatever it learns of A's groups came from the protocol."""

    job: Job
    shared: Sequence[str]
    only_a: Sequence[str]
    only_b: Sequence[str]
    amounts: Sequence[float]  # every number in B's table
    said_yes: Coins  # B's one yes-or-no column, for each shared user
    clusters: Indices  # for each shared user; -1 if they are sparse


def plant(context: AttackContext, users: int = 400, **options: object) -> Planted:
    """Ids and amounts are long and random, so that neither turns up in a message by luck."""
    folder = Path(tempfile.mkdtemp(dir=context.folder))
    made = cars.tastes(folder, users=users, rows=12 * users, items=100, seed=context.seed)
    data = Dataset(made.train, {"items": made.items, "partner": made.partner})
    job, random = (
        context.prepare("mpa-frf", data, **_QUICK | options)[1],
        chance_for(context, "ids"),
    )
    ids = [f"user-{random.bytes(6).hex()}" for _ in range(users + users // 4)]
    renamed = dict(zip(sorted(set(job.table.columns["user"])), ids, strict=False))
    ratings = {**job.table.columns, "user": [renamed[u] for u in job.table.columns["user"]]}
    shared, only_b = sorted(ids[users // 4 : users]), ids[users:]
    amounts = random.uniform(1e5, 1e6, (_AMOUNTS, len(shared) + len(only_b))).round(4)
    said_yes = random.random(len(amounts.T)) < YES_SHARE
    columns: dict[str, list[Any]] = {
        "user": shared + only_b,
        "answer": np.where(said_yes, "yes", "no").tolist(),
        **{f"amount {at}": list(map(str, cells)) for at, cells in enumerate(amounts.tolist())},
    }
    job = replace(
        job,
        table=replace(job.table, columns=ratings),
        partner=Table("partner", columns, range(len(said_yes))),
    )
    return Planted(
        job, shared, ids[: users // 4], only_b, amounts.ravel().tolist(),
        said_yes[: len(shared)], _clusters(job, shared),
    )  # fmt: skip


def _clusters(job: Job, users: Sequence[str]) -> Indices:
    """As A finds them, which the seed lets the experimenter repeat."""
    settings: Any = job.settings
    history = tastes.History.of(cast(Catalogue, job.catalogue), job.table.columns, settings.like)
    random = Random.from_seed(cast(int, job.seed), "terminal", "A", "clusters", 0)
    found = tastes.cluster_active(history, settings.groups, random)
    return found[np.searchsorted(history.users, users)]


def labels_in(view: View, shared: int) -> tuple[Labels, Indices]:
    """From either organisation's view: the message, and which shared users it is about."""
    _, labels = next(iter([*view.sent(Labels), *view.received(Labels)]))
    return labels, np.flatnonzero(unpack_flags(labels.labelled, shared))
