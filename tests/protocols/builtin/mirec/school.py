"""Twelve users of sixteen items. The last three have two items, one, and none that they liked."""

from functools import cache

import numpy as np

from tests.harness import play, table_of
from veilmesh.protocols.builtin.mirec import MIREC
from veilmesh.protocols.builtin.mirec.settings import MirecSettings
from veilmesh.protocols.core.outputs import Interests, Items, SequenceModel
from veilmesh.sim.engines.launcher import Job
from veilmesh.sim.experiment.central import CentralRun

USERS = [f"u{user:02}" for user in range(12)]
ITEMS = [f"item-{item:02}" for item in range(16)]
CATALOGUE = Items(items=ITEMS, courses=[""] * len(ITEMS))
SMALL = {"epochs": 2, "refit": 1, "cohort": 6, "factors": 8, "negatives": 10, "max_length": 12}


def _sequences():
    random = np.random.default_rng(0)
    return [random.permutation(16)[:n].tolist() for n in (14, 9, 7, 6, 5, 5, 4, 4, 3, 2, 1, 1)]


SEQUENCES = _sequences()


def table(sequences=SEQUENCES):
    rows = [
        (user, ITEMS[item], 1e9 + at // 2 * at, 1.0 if user == USERS[-1] else 5.0)
        for user, own in zip(USERS, sequences, strict=True)
        for at, item in enumerate(own)
    ]
    columns = map(list, zip(*rows, strict=True))
    return table_of(**dict(zip(("user", "item", "time", "rating"), columns, strict=True)))


def federated(settings=SMALL, protocol=MIREC, **job):
    return play(
        protocol, MirecSettings(**settings), table(), USERS,
        catalogue=CATALOGUE, delivered=Interests, **job,
    )  # fmt: skip


@cache
def usual():
    return federated()


def central(settings=SMALL, sequences=SEQUENCES, seed=1):
    job = Job(
        protocol=MIREC, settings=MirecSettings(**settings), table=table(sequences), users=USERS,
        catalogue=CATALOGUE, seed=seed,
    )  # fmt: skip
    return CentralRun(job, None).train()


def outputs(played):
    return played.published(SequenceModel), played.delivered
