"""Recommending places from check-ins."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from veilmesh.peers.tables import read_table
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Places, Recommendations
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.schemas import PAIRS, PLACES
from veilmesh.protocols.core.tables import Table
from veilmesh.protocols.primitives.learning import alone
from veilmesh.protocols.primitives.learning.geography import Cities
from veilmesh.sim import generate
from veilmesh.sim.results.output import Output
from veilmesh.sim.results.pictures import Curve, Picture, Series
from veilmesh.sim.tasks import SideInputs, held_out, ranking, sketches
from veilmesh.sim.tasks.base import History, Scores, Task
from veilmesh.sim.tasks.crowd import too_few_users
from veilmesh.sim.tasks.place_catalogue import check_listed, listed_places, places_in
from veilmesh.sim.tasks.top_n import Words, new_items

_WORDS = Words("a place", "visits to a place that the user has in training", "places")
# About 100 m. Rows of one place that differ by less are rounding, and get no note.
_SAME_SPOT_DEGREES = 1e-3
_CENTRAL_FACTORS = 10  # for a protocol that has none of its own
_REPLAYED = (
    "The run's own models cannot be scored before the end without opening them, so the "
    "experimenter replayed the training in the clear, with no faults, and scored that on the test "
    "data. The replay draws the same samples as the run only if the run had a seed."
)


class PlacesTask(Task):
    """The catalogue alone says where a place is: terminals' rows are made to agree with it."""

    small_sizes, large_sizes = (10, 30), (20, 200)
    delivered = Recommendations
    catalogue: Places

    def _read(self, data: Table, side: SideInputs, seed: int | None) -> None:
        self._top: int = self._settings.top
        self._factors: int = getattr(self._settings, "factors", _CENTRAL_FACTORS)
        kept, test = held_out.split(data, side, PAIRS, seed)
        if side.items is None:
            self.catalogue = places_in(kept if side.common_split else data)
        else:
            listed = read_table(side.items, PLACES)
            self.catalogue = listed_places(listed)
            self._notes += listed.notes
            check_listed(data, self.catalogue, listed.source)
            if "city" in data.columns and "city" not in listed.columns:
                self._notes.append(
                    f"{listed.source} has no city column, so all places count as one city; "
                    f"the cities in {data.source} were not used."
                )
        self._index = {item: at for at, item in enumerate(self.catalogue.items)}
        self.table = self._placed_by_catalogue(kept)
        self._visited = ranking.items_by_user(self.table)
        self.users = sorted(self._visited)
        self._warnings += self._too_few_residents()
        self._truth: dict[str, set[str]] = {}
        if test is not None:
            self._truth = new_items(test, self._visited, self.catalogue.items, self._notes, _WORDS)

    @classmethod
    def sample(cls, folder: Path, users: int | None = None) -> dict[str, Path]:
        if users is None:
            return generate.checkins(folder).tables
        return generate.checkins(folder, users=users, places=150).tables

    @classmethod
    def public_catalogue(cls, side: SideInputs) -> Places:
        if side.items is None:
            raise InputError("give the catalogue of places with --items")
        return listed_places(read_table(side.items, PLACES))

    @classmethod
    def tabulate(cls, users: Sequence[str], published: Any, delivered: Mapping[str, Any]) -> Output:
        return ranking.recommendations_output(users, delivered)

    def score(self, users: Sequence[str], published: Any, delivered: Mapping[str, Any]) -> Scores:
        notes = list(self._notes)
        if not self._truth:
            return Scores(notes=notes, warnings=self._warnings)
        lists = {user: recommended.items for user, recommended in delivered.items()}
        homes, checkins = self._homes(), self._checkins()
        cities = Cities(self.catalogue)
        baselines: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for user in self._truth:
            for name, items in alone.by_geography(cities, checkins[user], self._top).items():
                baselines[name][user] = items
        baselines["popularity"] = self._popular(homes)
        baselines |= self._central(homes, notes)
        baselines |= self._without_noise(notes, self.catalogue, checkins)
        measure = partial(ranking.ranking_scores, top=self._top)
        scores = ranking.score_lists(measure, lists, baselines, self._truth, notes)
        return replace(scores, warnings=self._warnings)

    def pictures(
        self, users: Sequence[str], published: Any, delivered: Mapping[str, Any]
    ) -> list[Picture]:
        """A map for the user with the median number of places, however well they were served."""
        served = sorted(
            (len(self._visited[user]), user)
            for user, own in delivered.items()
            if user in self._visited and own.items and all(i in self._index for i in own.items)
        )
        if not served:
            return []
        _, user = served[len(served) // 2]
        return [sketches.user_map(self.catalogue, self._visited[user], delivered[user].items)]

    def curves(self, history: History) -> list[Picture]:
        if not self._truth or not (replay := self._hooks.load("curve")):
            return []
        lists = replay(self._settings, self.catalogue, self._checkins(), history, self._seed)
        measure = f"recall@{self._top}"
        points = [
            (epoch, ranking.ranking_metrics(own, self._truth, self._top)[measure])
            for epoch, own in lists.items()
        ]
        series = [Series(name="a replay of the training", points=points)]
        return [Curve(measure=measure, series=series, source=_REPLAYED, on_test_data=True)]

    def _placed_by_catalogue(self, data: Table) -> Table:
        places = self.catalogue
        at = [self._index[item] for item in data.columns["item"]]
        columns = {**data.columns, "lat": [places.lat[i] for i in at]}
        columns["lon"] = [places.lon[i] for i in at]
        moved = np.zeros(len(data), bool)
        for axis in data.columns.keys() & {"lat", "lon"}:
            moved |= np.abs(np.subtract(columns[axis], data.columns[axis])) > _SAME_SPOT_DEGREES
        columns.pop("city", None)
        if any(places.city):
            columns["city"] = [places.city[i] or None for i in at]
            for row, city in enumerate(data.columns.get("city", ())):
                moved[row] |= city not in (None, columns["city"][row])
        if moved.any():
            self._notes.append(
                f"{data.source}: rows whose coordinates or city differ from the catalogue's, which "
                f"were used instead: {moved.sum():,}, the first on {data.unit} "
                f"{data.lines[int(moved.argmax())]}."
            )
        return replace(data, columns=columns)

    def _homes(self) -> dict[str, str]:
        """Each user's city: the one with most check-ins, and the first by name among equals."""
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for user, item in zip(self.table.columns["user"], self.table.columns["item"], strict=True):
            counts[user][self.catalogue.city[self._index[item]]] += 1
        return {
            user: max(sorted(cities), key=cities.__getitem__) for user, cities in counts.items()
        }

    def _by_city(self) -> dict[str, list[str]]:
        cities = defaultdict(list)
        for item, city in zip(self.catalogue.items, self.catalogue.city, strict=True):
            cities[city].append(item)
        return cities

    def _popular(self, homes: Mapping[str, str]) -> dict[str, list[str]]:
        """The places with most distinct visitors, which takes everyone's rows in the clear."""
        visitors = Counter(item for items in self._visited.values() for item in items)
        ranked = {
            city: sorted(items, key=lambda item: -visitors[item])
            for city, items in self._by_city().items()
        }
        return {
            user: alone.first_unseen(ranked[homes[user]], self._visited[user], self._top)
            for user in self._truth
        }

    def _central(
        self, homes: Mapping[str, str], notes: list[str]
    ) -> dict[str, dict[str, list[str]]]:
        """Models of each city's residents and places, as the protocol trains one for each city."""
        from veilmesh.sim.tasks import central  # slow to import, and only a scored run needs it

        residents: dict[str, dict[str, set[str]]] = defaultdict(dict)
        for user, city in homes.items():
            residents[city][user] = self._visited[user]
        places = self._by_city()
        scored = sorted({homes[user] for user in self._truth})
        cities = {city: central.Interactions.of(residents[city], places[city]) for city in scored}
        has_ease = all(
            min(seen.matrix.shape) <= central.EASE_LARGEST_SIDE for seen in cities.values()
        )
        if not has_ease:
            notes.append(
                f"There is no central-ease baseline: a city has over {central.EASE_LARGEST_SIDE:,} "
                "users and as many places."
            )
        rankings: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for city, seen in cities.items():
            for name, model in (("central-mf", central.mf), ("central-bpr", central.bpr)):
                random = Random.from_seed(self._seed, name, city)
                fit = partial(model, factors=self._factors, random=random)
                rankings[name] |= seen.recommend(fit, self._top)
            if has_ease:
                rankings["central-ease"] |= seen.recommend(central.ease, self._top)
        return rankings

    def _too_few_residents(self) -> list[str]:
        """Nobody is helped by users of another city, so the median user's city is judged."""
        if not self._hooks.crowd:
            return []
        homes = self._homes()
        sizes = Counter(homes.values())
        city = sorted(homes.values(), key=lambda name: (sizes[name], name))[len(homes) // 2]
        residents = {user: self._visited[user] for user in homes if homes[user] == city}
        where = f" That counts only {city}, and at least half of the users live where no more do."
        warnings = too_few_users(self._hooks, self._settings, residents, self.catalogue)
        return [warning + where * (len(sizes) > 1) for warning in warnings]

    def _checkins(self) -> dict[str, list[str]]:
        checkins = defaultdict(list)
        for user, item in zip(self.table.columns["user"], self.table.columns["item"], strict=True):
            checkins[user].append(item)
        return checkins
