"""Ranking among a few random items, as many papers do. It is an extra, and never the headline."""

from collections.abc import Mapping, Set
from dataclasses import dataclass

import numpy as np

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.randomness import Random
from veilmesh.sim.tasks.central import Interactions, Rows, Scorer


@dataclass(frozen=True)
class Candidates:
    """Each user's test items, and `count` that they lack. Every method gets the same ones."""

    seen: Interactions
    truth: Mapping[str, Set[str]]
    count: int
    random: Random

    def rankings(self, scorer: Scorer, top: int) -> dict[str, list[str]]:
        seen = self.seen
        column = {item: at for at, item in enumerate(seen.items)}

        def among_candidates(rows: Rows) -> Floats:
            scores = scorer(rows)
            for row, own, has in zip(rows, scores, seen.matrix[rows].toarray(), strict=True):
                user = seen.users[row]
                wanted = [column[item] for item in self.truth.get(user, ()) if item in column]
                lots = self.random.child(user).uniform(len(own)) + has
                lots[wanted] = -1
                drawn = min(self.count + len(wanted), len(own))
                own[np.argpartition(lots, drawn - 1)[drawn:]] = -np.inf
            return scores

        return seen.recommend(lambda _: among_candidates, top)


def by_popularity(seen: Interactions) -> Scorer:
    holders = seen.matrix.sum(axis=0)
    return lambda rows: np.tile(holders, (len(rows), 1))
