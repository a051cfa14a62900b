"""Runs whose terminals score themselves, and a plaintext twin that shares none of their sums."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from msgspec.structs import replace

from tests.harness import play
from veilmesh.peers.shards import split_rows
from veilmesh.peers.tables import read_table
from veilmesh.protocols.core.party import Run
from veilmesh.protocols.core.randomness import seed_secret
from veilmesh.protocols.primitives.holdout import tally
from veilmesh.protocols.primitives.holdout.roles import terms_of
from veilmesh.protocols.primitives.holdout.scorers import scorer_for
from veilmesh.protocols.primitives.holdout.settings import STEP_NAME, Holdout
from veilmesh.sim import generate
from veilmesh.sim.hooks import hooks_of
from veilmesh.sim.tasks import SideInputs, find_task

SEED = 1
NEARLY_EXACT = Holdout(share=0.25, epsilon=1e6)
_MAKERS = {
    "ratings": generate.ratings,
    "places": generate.checkins,
    "sequences": generate.sequences,
    "top-n": generate.choices,
}


@dataclass
class Town:
    protocol: Any
    settings: Any
    task: Any

    @classmethod
    def of(cls, protocol, folder, users=30, **settings):
        made = _MAKERS[protocol.task](folder, users=users)
        settings, table = protocol.settings(**settings), read_table(made.train, protocol.schema)
        task = find_task(protocol)(table, SideInputs(), settings, SEED, hooks_of(protocol))
        return cls(protocol, settings, task)

    @property
    def scorer(self):
        return scorer_for(self.protocol, self.settings, self.task.catalogue)

    def play(self, holdout=NEARLY_EXACT, table=None, protocol=None, **job):
        task = self.task
        job = {"catalogue": task.catalogue, "delivered": task.delivered, "seed": SEED} | job
        protocol, table = protocol or self.protocol, table or task.table
        return play(protocol, self.settings, table, task.users, holdout=holdout, **job)

    def means(self, played, holdout=NEARLY_EXACT):
        found, scorer = played.reports.outcome.tally, self.scorer
        assert found.failure is None
        sigma = terms_of(holdout, scorer, len(self.task.users)).sigma
        return tally.means_of(found.total, sigma, found.uploads, [*scorer.baselines.values()])

    def splits(self, share=NEARLY_EXACT.share):
        """As seeded terminals draw them."""
        users, scorer = self.task.users, self.scorer
        run, rows = Run("", users, {}, 1, None), split_rows(self.task.table, ["user"], users)
        keys = (run.random(seed_secret(SEED), at, STEP_NAME, 0) for at in range(len(users)))
        return {
            user: scorer.split(rows[user], share, key.child("split"))
            for user, key in zip(users, keys, strict=True)
        }

    def kept_table(self):
        kept = {user: set(split.kept["item"]) for user, split in self.splits().items()}
        table = self.task.table
        pairs = enumerate(zip(table.columns["user"], table.columns["item"], strict=True))
        return table.take([row for row, (user, item) in pairs if item in kept[user]])

    def unowned(self, delivered):
        """The same outputs, without any item that their user has a row of."""
        rows = split_rows(self.task.table, ["user"], self.task.users)
        return {
            user: replace(own, items=[item for item in own.items if item not in rows[user]["item"]])
            for user, own in delivered.items()
        }


def squared_errors(town, played):
    """By method and then user, as shares of the cap, from the model's own numbers."""
    catalogue, model = town.task.catalogue, played.published()
    low, high = catalogue.low, catalogue.high
    biases = np.frombuffer(model["biases"], "<f4")
    factors = np.frombuffer(model["factors"], "<f4").reshape(len(biases), -1)
    found = defaultdict(list)
    for user, (kept, held) in town.splits().items():
        if not held["item"]:
            continue
        at, own = [catalogue.items.index(item) for item in held["item"]], played.delivered[user]
        total, count = math.fsum(kept["rating"]), len(kept["rating"])
        for name, guess in {
            "own": own.bias + biases[at] + factors[at] @ np.array(own.factors),
            "own-mean": total / count if count else (low + high) / 2,
            "own-mean-shrunk": (total + 3 * (low + 0.75 * (high - low))) / (count + 3),
            "item-biases": model["usual"] + biases[at],
        }.items():
            errors = np.clip(guess, low, high) - np.array(held["rating"])
            found[name].append(min(np.mean(errors**2) / (2 / 3 * (high - low)) ** 2, 1))
    return {name: np.array(each) for name, each in found.items()}
