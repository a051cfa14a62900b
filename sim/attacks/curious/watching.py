"""Recorded runs, and the experimenter's own knowledge of what went into them."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import positions_of
from veilmesh.protocols.core.tables import Table
from veilmesh.protocols.primitives.learning.mf import Pairs
from veilmesh.sim.attacks.context import AttackContext
from veilmesh.sim.cluster.folders import in_roster_order
from veilmesh.sim.engines.launcher import Job, launch
from veilmesh.sim.experiment.transcripts import View

Coins = NDArray[np.bool_]


def chance_for(context: AttackContext, *labels: str) -> np.random.Generator:
    """The experimenter's draws, which share nothing with the data's or the roles'."""
    return np.random.default_rng(Random.from_seed(context.seed, "curious", *labels).bits(128))


def toss(random: np.random.Generator, count: int) -> Coins:
    return random.random(count) < 0.5


def record(context: AttackContext, job: Job) -> Path:
    folder = Path(tempfile.mkdtemp(dir=context.folder))
    launch(replace(job, transcripts=folder))
    return folder


def watch(context: AttackContext, job: Job, party: int) -> View:
    return View(record(context, job), party)


def has_fesog() -> bool:
    return registry.find("fesog").missing_extra() is None


def terminals_of(job: Job) -> dict[str, int]:
    return {user: at for at, user in enumerate(in_roster_order(job.users))}


def with_columns(job: Job, columns: Mapping[str, Sequence[Any]]) -> Job:
    """The same roster and catalogue, on other rows."""
    count = len(next(iter(columns.values())))
    return replace(job, table=Table(job.table.source, columns, range(count)))


def pairs_in(job: Job) -> Pairs:
    """Each row's terminal, and its item's position in the catalogue."""
    terminals, positions = terminals_of(job), positions_of(cast(Items, job.catalogue))
    return Pairs(
        np.array([terminals[user] for user in job.table.columns["user"]]),
        np.array([positions[item] for item in job.table.columns["item"]]),
    )


def ratings_in(job: Job) -> Floats:
    return np.array(job.table.columns["rating"], float)


def with_extremes(job: Job, rows: NDArray[np.intp], coins: Coins) -> Job:
    """Those rows get the highest rating for heads, and the lowest for tails."""
    catalogue, ratings = cast(Items, job.catalogue), ratings_in(job)
    ratings[rows] = np.where(coins, catalogue.high, catalogue.low)
    return with_columns(job, {**job.table.columns, "rating": ratings.tolist()})
