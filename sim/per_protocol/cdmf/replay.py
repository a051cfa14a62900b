"""`cdmf`'s training again, in floating point and with no faults, for its learning curve.

The run's own models are encrypted until the end, and opening one sooner would show its user more.
Given the run's seed, this draws the same examples and walks, and ends with its recommendations.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from veilmesh.protocols.builtin.cdmf.maths.examples import draw_batches, random_start
from veilmesh.protocols.builtin.cdmf.maths.geography import (
    Atlas,
    Home,
    best_places,
    district_profile,
    districts,
)
from veilmesh.protocols.builtin.cdmf.maths.groups import friends_among, groups
from veilmesh.protocols.builtin.cdmf.maths.layout import Layout, public_rate, user_rate
from veilmesh.protocols.builtin.cdmf.settings import CdmfSettings
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.outputs import Places
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.runtime.probes.snapshots import is_kept
from veilmesh.sim.tasks.base import History

Change = tuple[list[int], Floats]  # one batch's places, and its changes to their u


def replay(
    settings: CdmfSettings,
    catalogue: Places,
    checkins: Mapping[str, Sequence[str]],
    history: History,
    seed: int,
) -> dict[int, dict[str, list[str]]]:
    """Each user's recommendations after some of the epochs."""
    atlas = Atlas(catalogue)
    limit = None if settings.candidates == "all" else settings.candidates
    homes = [atlas.home(checkins[user], limit) for user in history.users]
    cities = [home.city for home in homes]
    towns = {city: _Town(settings, atlas, city, cities.count(city), seed) for city in set(cities)}
    lists: dict[int, dict[str, list[str]]] = defaultdict(dict)
    for group in groups(history.friends, cities):
        town = towns[cities[group[0]]]
        common, members = town.start.copy(), set(group)
        learners = {me: _Learner(town, history.users[me], homes[me], common) for me in group}
        if settings.route == "tree":
            for me, learner in learners.items():
                learner.friends = [learners[f] for f in friends_among(history.friends, me, members)]
        for epoch in range(1, settings.epochs + 1):
            with np.errstate(all="ignore"):  # a run that diverges is still drawn
                _epoch(settings, list(learners.values()), common, epoch)
                for learner in learners.values() if is_kept(epoch, settings.epochs) else ():
                    lists[epoch][learner.name] = learner.recommend()
    return lists


def _epoch(settings: CdmfSettings, group: list["_Learner"], common: Floats, epoch: int) -> None:
    trained = [learner.train(epoch) for learner in group]
    for sender, changes in zip(group, trained, strict=True):
        tags = sender.random("tags", epoch)
        for places, change in changes:
            if settings.route == "tour" and len(group) >= settings.min_cohort:
                common[places] += change
            else:
                for learner in {sender, *_walk(settings, sender, epoch, tags.token(16))}:
                    learner.public.add(places, change)


def _walk(
    settings: CdmfSettings, holder: "_Learner", epoch: int, tag: bytes
) -> Iterator["_Learner"]:
    """Whom one batch reaches along the tree."""
    for step in range(1, settings.walk_steps + 1) if holder.friends else ():
        random = holder.random("tree", epoch).child(step).child("friends", tag)
        order = random.permutation(len(holder.friends))[: settings.walk_width]
        drawn = [holder.friends[index] for index in order]
        yield from drawn
        holder = drawn[0]


class _Town:
    def __init__(
        self, settings: CdmfSettings, atlas: Atlas, city: int, size: int, seed: int
    ) -> None:
        self.settings, self.city, self.seed = settings, atlas.cities[city], seed
        self.batch, self.rate = Layout(settings, size).batch, public_rate(settings, size)
        shape = (len(self.city.items), settings.factors)
        if settings.init == "geo":
            self.cells, self.start = districts(self.city.points, settings.factors), np.zeros(shape)
        else:
            key = Random.from_seed(seed, "keyserver", "", "start", city).token(32)
            self.start = random_start(*shape, Random(key))


class _Vectors:
    """A vector for each of a few places, and zero for the rest."""

    def __init__(self, factors: int) -> None:
        self._zero = np.zeros(factors)
        self._rows: dict[int, Floats] = {}

    def at(self, places: list[int]) -> Floats:
        return np.array([self._rows.get(place, self._zero) for place in places])

    def add(self, places: list[int], changes: Floats) -> None:
        self._rows.update(zip(places, self.at(places) + changes, strict=True))

    def add_scores(self, user: Floats, scores: Floats) -> None:
        if places := list(self._rows):
            scores[places] += self.at(places) @ user


class _Learner:
    def __init__(self, town: _Town, name: str, home: Home, common: Floats) -> None:
        self._town, self.name, self._home, self._common = town, name, home, common
        settings, factors = town.settings, town.settings.factors
        self.friends: list[_Learner] = []
        self.public, self._private = _Vectors(factors), _Vectors(factors)
        if settings.init == "geo":
            self._user = district_profile(town.cells, home.visited, factors)
        else:
            start = random_start(1 + len(home.candidates), factors, self.random("start"))
            self._user = start[0].copy()
            if settings.sharing != "global":
                self._private.add(home.candidates, start[1:])

    def random(self, purpose: str, epoch: int = 0) -> Random:
        return Random.from_seed(self._town.seed, "terminal", self.name, purpose, epoch)

    def train(self, epoch: int) -> list[Change]:
        town, settings, user = self._town, self._town.settings, self._user
        rate, changes = user_rate(settings, len(self._home.positives())), []
        sampling = self.random("examples", epoch)
        for places, targets in draw_batches(self._home, settings.negatives, town.batch, sampling):
            public, private = (
                self._common[places] + self.public.at(places),
                self._private.at(places),
            )
            errors = np.array(targets) - (public + private) @ user
            gradient = np.outer(errors, user)
            changes.append((places, town.rate * (gradient - settings.public_penalty * public)))
            if settings.sharing != "global":
                step = gradient - settings.private_penalty * private
                self._private.add(places, settings.private_rate * step)
            user += rate * (
                errors @ (public + private) - len(places) * settings.user_penalty * user
            )
        return changes

    def recommend(self) -> list[str]:
        scores = self._common @ self._user
        for own in (self.public, self._private):
            own.add_scores(self._user, scores)
        town, home = self._town, self._home
        return best_places(town.settings, town.city, home, scores[home.unvisited()])
