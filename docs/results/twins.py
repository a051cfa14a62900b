"""Plaintext twins that score a run in a fraction of a second, for tuning and for long sweeps.

Each runs the protocol's own collector on plain sums, with the noise that the key server draws
from the same seed. tests/docs/test_twins.py holds them equal to the protocols.
"""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np

from veilmesh.peers.shards import rows_by_owner
from veilmesh.peers.tables import read_table
from veilmesh.protocols.builtin.cdmf.maths.geography import Home, best_places
from veilmesh.protocols.builtin.cdmf.settings import CdmfSettings
from veilmesh.protocols.builtin.places import PlacesSettings
from veilmesh.protocols.builtin.places import collector as places_collector
from veilmesh.protocols.builtin.places import sums as places
from veilmesh.protocols.builtin.transitions import TransitionsSettings
from veilmesh.protocols.builtin.transitions import collector as transitions_collector
from veilmesh.protocols.builtin.transitions import sums as transitions
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.party import Step
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Positions, best_unseen, positions_of
from veilmesh.protocols.core.schemas import PAIRS, PLACES, SEQUENCES
from veilmesh.protocols.primitives.learning.geography import Cities, City
from veilmesh.protocols.primitives.privacy.gaussian import discrete_gaussian
from veilmesh.protocols.primitives.secure_sum.collector import Summed
from veilmesh.protocols.primitives.secure_sum.messages import SumQuestion
from veilmesh.sim.per_protocol.cdmf import replay
from veilmesh.sim.per_protocol.places.noise import exact_sum
from veilmesh.sim.tasks import ranking
from veilmesh.sim.tasks.base import History
from veilmesh.sim.tasks.place_catalogue import listed_places

HELD_OUT = 0.1
Scored = list[tuple[City, Home, Floats]]  # cdmf's own scores, user by user


def _model(
    module: ModuleType, given: tuple[Any, Any], users: int, exact: Callable[..., Floats], seed: int
) -> Any:
    """What the collector in `module` sends to everyone, `given` its settings and catalogue."""
    sent = []

    async def secure_sum(party: object, step: Step, question: SumQuestion) -> Summed:
        terms = question.terms
        random = Random.from_seed(seed, "keyserver", "", f"sum/{step.round}/{step.name}", 0)
        noise = discrete_gaussian(random, terms.noise, terms.length) / terms.scale
        return Summed(exact(question) + noise, range(users), {})

    async def broadcast(step: Step, model: object, answer: type) -> None:
        sent.append(model)

    run = SimpleNamespace(users=range(users))
    party = SimpleNamespace(run=run, broadcast=broadcast, progress=len, note=len)
    with patch.object(module, "secure_sum", secure_sum):
        asyncio.run(module.collector(party, *given))
    return sent[0]


class Town:
    """Check-ins, scored by recall@10 on `test`, or on the numbered hold-out of `train`."""

    def __init__(self, train: Path, items: Path, test: Path | int) -> None:
        table = read_table(train, PAIRS)
        if isinstance(test, int):
            table, self._truth = ranking.hold_out(
                table, HELD_OUT, Random.from_seed(test, "validation")
            )
        else:
            self._truth = ranking.items_by_user(read_table(test, PAIRS))
        self._catalogue = listed_places(read_table(items, PLACES))
        self._checkins: dict[str, list[str]] = defaultdict(list)
        for user, item in zip(table.columns["user"], table.columns["item"], strict=True):
            self._checkins[user].append(item)
        self._users, cities = sorted(self._checkins), Cities(self._catalogue)
        self._homes = {}
        for user in self._users:
            number, own = cities.resident(self._checkins[user])
            city = cities.cities[number]
            self._homes[user] = city, np.array(list(own), np.intp), city.lift(own)
        self._sums: dict[str, Floats] = {}

    def dp_places(self, settings: PlacesSettings, seed: int) -> float:
        if settings.unit not in self._sums:
            self._sums[settings.unit] = exact_sum(settings, self._catalogue, self._checkins)
        total, given = self._sums[settings.unit], (settings, self._catalogue)
        model = _model(places_collector, given, len(self._users), lambda _: total, seed)
        prior = places.prior_of(model, len(total))
        return self._recall(
            [
                best_unseen(prior[city.positions] * lift, seen, 10, city)
                for city, seen, lift in self._homes.values()
            ]
        )

    def train_cdmf(self, seed: int) -> Scored:
        """At the defaults, by the replay that draws a run's learning curve."""
        scored: Scored = []
        history = History(users=self._users, friends=None, snapshots=())
        with (
            patch.object(replay, "is_kept", lambda epoch, last: epoch == last),
            patch.object(replay, "best_places", lambda _, *own: scored.append(own)),
        ):
            replay.replay(CdmfSettings(), self._catalogue, self._checkins, history, seed)
        return scored

    def cdmf(self, settings: CdmfSettings, scored: Scored) -> float:
        """For one city. The lifts are not worked out again."""
        lifts = (lift for *_, lift in self._homes.values())
        with patch.object(City, "lift", lambda *_: next(lifts)):
            return self._recall([best_places(settings, *own) for own in scored])

    def baselines(self) -> dict[str, float]:
        position = positions_of(self._catalogue)
        marks = [position[item] for own in self._checkins.values() for item in set(own)]
        visitors, homes = np.bincount(marks, minlength=len(position)), self._homes.values()
        lists = {
            "popularity": [best_unseen(visitors[c.positions], seen, 10, c) for c, seen, _ in homes],
            "own-area": [best_unseen(lift, seen, 10, city) for city, seen, lift in homes],
        }
        return {name: self._recall(own) for name, own in lists.items()}

    def _recall(self, lists: Sequence[list[str]]) -> float:
        rankings = dict(zip(self._users, lists, strict=True))
        return ranking.ranking_metrics(rankings, self._truth, 10)["recall@10"]


class Log:
    """Sequences, scored by HR@5 on `test`, or on each user's item that far from the end."""

    def __init__(self, train: Path, test: Path | int) -> None:
        table = read_table(train, SEQUENCES)
        items = sorted(set(table.columns["item"]))
        self._catalogue = Items(items=items, courses=[""] * len(items))
        position = positions_of(self._catalogue)
        liked = {
            user: transitions.History.of(table.take(rows).columns, position, -np.inf).liked
            for user, rows in rows_by_owner(table, ("user",), table.columns["user"]).items()
        }
        wanted: Mapping[str, int]
        if isinstance(test, int):
            wanted = {user: own[-test] for user, own in liked.items() if len(own) > test}
            liked |= {user: liked[user][:-test] for user in wanted}
        else:
            rows = read_table(test, SEQUENCES).columns
            wanted = {
                u: position.get(i, -1) for u, i in zip(rows["user"], rows["item"], strict=True)
            }
        self._users = len(liked)
        self._tested = [(liked[user], item) for user, item in wanted.items()]
        self._items = np.concatenate(list(liked.values()))
        self._owners = np.repeat(np.arange(len(liked)), [len(own) for own in liked.values()])
        self._ages = np.concatenate([np.arange(len(own))[::-1] for own in liked.values()])

    def dp_transitions(self, settings: TransitionsSettings, seed: int) -> float:
        given = settings, self._catalogue
        model = _model(transitions_collector, given, self._users, self._exact, seed)
        return self._hits(transitions.Scorer(model, len(given[1].items)).scores, model.chosen)

    def popularity(self) -> float:
        owners = np.bincount(self._items, minlength=len(self._catalogue.items))
        return self._hits(lambda _: owners, [])

    def _hits(self, scores: Callable[[Positions], Floats], chosen: list[int]) -> float:
        # An item that was not chosen can only fall from its rank for a newcomer.
        ranks = np.argsort(np.argsort(-scores(np.zeros(0, np.intp)), kind="stable"))
        ranks[chosen] = 0
        hits = sum(
            self._catalogue.items[item] in best_unseen(scores(own), own, 5, self._catalogue)
            for own, item in self._tested
            if item >= 0 and ranks[item] < 5 + len(own)
        )
        return hits / len(self._tested)

    def _exact(self, question: SumQuestion) -> Floats:
        entries, owners, weights = self._items, self._owners, transitions.RECENCY**self._ages
        if isinstance(question, transitions.TransitionsQuery):
            rows = np.flatnonzero(np.isin(self._items, question.chosen))
            owners, slots = owners[rows], np.searchsorted(question.chosen, entries[rows])
            later = np.searchsorted(owners, owners, "right") - np.arange(len(rows)) - 1
            before = np.repeat(np.arange(len(rows)), later)
            after = before + 1 + np.arange(len(before)) - np.searchsorted(before, before)
            entries, owners = slots[before] * len(question.chosen) + slots[after], owners[before]
            weights = transitions.GAP ** (rows[after] - rows[before])
        lengths = np.sqrt(np.bincount(owners, weights**2))
        return np.bincount(entries, weights / lengths[owners], question.terms.length)
