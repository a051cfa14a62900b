"""Predicting ratings."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from veilmesh.peers.tables import read_table
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import ItemModel, Items, Profile
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Positions, Predictor, positions_of
from veilmesh.protocols.core.schemas import FEEDBACK, FRIENDS, RATED
from veilmesh.protocols.core.tables import Table
from veilmesh.protocols.runtime.wire.framing import MESSAGE_LIMIT
from veilmesh.sim import generate
from veilmesh.sim.results.output import Output
from veilmesh.sim.results.pictures import Picture
from veilmesh.sim.tasks import SideInputs, catalogue, feedback, held_out, ranking, rating_baselines
from veilmesh.sim.tasks.base import History, Scores, Task
from veilmesh.sim.tasks.crowd import too_few_users
from veilmesh.sim.tasks.popularity import most_popular
from veilmesh.sim.tasks.rating_baselines import Ratings
from veilmesh.sim.tasks.rating_curves import rating_curve
from veilmesh.sim.tasks.uncertainty import Metrics, Score, verdict

_POOR_LIST = 0.5  # of popularity's score


class RatingsTask(Task):
    """Predictions are made here, from the models that roles export: no role sees a test row."""

    published = ItemModel
    delivered = Profile
    catalogue: Items

    def _read(self, data: Table, side: SideInputs, seed: int | None) -> None:
        is_log = feedback.is_activity(data)
        data = data if is_log else feedback.last_ratings(data)
        self.table, self._test = held_out.split(data, side, FEEDBACK if is_log else RATED, seed)
        self._known = self.table  # as ratings, whatever the terminals get
        # Held-out rows are checked against what was given, and shape nothing that was not.
        courses = catalogue.courses_for(data if side.items else self.table, side.items, self._notes)
        if is_log:
            scale = catalogue.parse_scale(side.scale or "0:1")
            self._notes += feedback.activity_notes(data, self._settings)
            self._known = feedback.activity_ratings(self.table, self._settings, scale)
            if self._test is not None and feedback.is_activity(self._test):
                self._test = feedback.activity_ratings(self._test, self._settings, scale)
        else:
            scale = catalogue.scale_for(data if side.scale else self.table, side.scale, self._notes)
        self.catalogue = catalogue.catalogue_of(courses, scale)
        _check_model_size(len(courses), getattr(self._settings, "factors", 0))
        self._positions = positions_of(self.catalogue)
        users = set(self.table.columns["user"])
        if side.friends is not None:
            users.update(read_table(side.friends, FRIENDS).columns["user"])
        self.users = sorted(users)
        self._owned = ranking.items_by_user(self.table)
        self._warnings += too_few_users(self._hooks, self._settings, self._owned, self.catalogue)
        if self._test is not None:
            self._check_test(self._test)

    @classmethod
    def sample(cls, folder: Path, users: int | None = None) -> dict[str, Path]:
        return generate.ratings(folder, users=users or 200).tables

    @classmethod
    def public_catalogue(cls, side: SideInputs) -> Items:
        courses = catalogue.listed_courses(side.items, [])
        if side.scale is None:
            raise InputError("give the scale of ratings with --scale, such as 1:5")
        return catalogue.catalogue_of(courses, catalogue.parse_scale(side.scale))

    @classmethod
    def tabulate(cls, users: Sequence[str], published: Any, delivered: Mapping[str, Any]) -> Output:
        return ranking.recommendations_output(users, delivered)

    def answers(self, published: Any, delivered: Mapping[str, Any]) -> list[Output]:
        if self._test is None:
            return []
        predictions = self._predict(self._test, published, delivered).round(4).tolist()
        columns = self._test.columns
        rows = list(zip(columns["user"], columns["item"], predictions, strict=True))
        header = ("user", "item", "prediction")
        return [Output(filename="predictions.csv", header=header, rows=rows)]

    def score(self, users: Sequence[str], published: Any, delivered: Mapping[str, Any]) -> Scores:
        notes, test = list(self._notes), self._test
        if test is None:
            return Scores(notes=notes, warnings=self._warnings)
        known, asked = self._numbered(self._known), self._numbered(test)
        random = Random.from_seed(self._seed, "rating baselines")
        baselines = rating_baselines.for_run(known, random)
        if further := self._hooks.load("baselines"):
            baselines |= further(self._settings, known, random)
        predicted = {name: predict(asked.users, asked.items) for name, predict in baselines.items()}
        predicted |= self._without_noise(notes, known, asked, random.child("no noise"))
        scores = Scores.among_served(
            partial(_errors, asked, test.columns["user"]),
            self._predict(test, published, delivered),
            predicted,
            set(test.columns["user"]),
            set(self.users).difference(delivered),
            notes,
        )
        return self._with_lists(replace(scores, warnings=self._warnings), test, delivered)

    def curves(self, history: History) -> list[Picture]:
        if self._test is None or not (predictions := self._hooks.load("curve")):
            return []
        known, test = (self._numbered(rows, history.users) for rows in (self._known, self._test))
        curve = rating_curve(predictions(self._settings, history, known, test), test)
        return [curve] if curve.series else []

    def _with_lists(self, scores: Scores, test: Table, profiles: Mapping[str, Profile]) -> Scores:
        """A good guess at ratings can be a poor guess at what a user picks, so score both."""
        owned, top = self._owned, self._settings.top
        truth = {
            user: items - owned[user]
            for user, items in sorted(ranking.items_by_user(test).items())
            if user in owned and user in profiles
        }
        lists = {user: profile.items for user, profile in profiles.items()}
        if not (scored := ranking.ranking_scores(lists, truth, top)):
            return scores
        name = f"ndcg@{top}"
        most = most_popular(self.catalogue.items, owned, truth, top)
        own, popular = scored[name], ranking.ranking_scores(most, truth, top)[name]
        scores = replace(scores, own=scores.own | {name: own})
        note = (
            f"As a guess at which items users have in the test rows, the recommendations score "
            f"NDCG@{top} {own.value:.3f}, and the most popular items {popular.value:.3f}."
        )
        if (
            own.value < _POOR_LIST * popular.value
            and verdict(name, own, popular).verdict == "worse"
        ):
            warning = f"Its lists are poor. {note}"
            return replace(scores, warnings=[*scores.warnings, warning])
        return replace(scores, notes=[*scores.notes, note])

    def _item_numbers(self, table: Table) -> Positions:
        return np.array([self._positions.get(item, -1) for item in table.columns["item"]], np.intp)

    def _numbered(self, table: Table, roster: Sequence[str] = ()) -> Ratings:
        number = {user: at for at, user in enumerate(roster or self.users)}
        users = np.array([number.get(user, -1) for user in table.columns["user"]], np.intp)
        values = np.array(table.columns["rating"], np.float64)
        return Ratings(users, self._item_numbers(table), values, len(number), self.catalogue)

    def _predict(self, test: Table, model: ItemModel, profiles: Mapping[str, Profile]) -> Floats:
        predictor, items = Predictor(model, self.catalogue), self._item_numbers(test)
        rows_of = defaultdict(list)
        for row, user in enumerate(test.columns["user"]):
            rows_of[user].append(row)
        predictions = np.empty(len(test))
        for user, rows in rows_of.items():
            predictions[rows] = predictor.predict(profiles.get(user), items[rows])
        return predictions

    def _check_test(self, test: Table) -> None:
        asked = self._numbered(test)
        if (asked.users < 0).all():
            raise InputError(
                f"{test.source}: nothing to score, as no row is by a user in the data file"
            )
        trained = set(zip(self.table.columns["user"], self.table.columns["item"], strict=True))
        pairs = zip(test.columns["user"], test.columns["item"], strict=True)
        low, high = self.catalogue.low, self.catalogue.high
        counts = {
            "by users with no terminal, predicted from the item alone": (asked.users < 0).sum(),
            "of items outside the catalogue, predicted from the user alone": (
                asked.items < 0
            ).sum(),
            "outside the scale, scored as they stand": (
                (asked.values < low) | (asked.values > high)
            ).sum(),
        }
        if seen := sum(pair in trained for pair in pairs):
            self._warnings.append(
                f"{test.source}: test rows that are also in training, which flatters every score: "
                f"{seen:,}."
            )
        self._notes += test.notes
        self._notes += [f"{test.source}: test rows {w}: {n:,}." for w, n in counts.items() if n]


def _errors(
    truth: Ratings, raters: Sequence[str], predictions: Floats, users: Sequence[str]
) -> Metrics:
    """Over the rows of `users`. One user's errors go together, so a user is left out whole."""
    number = {user: at for at, user in enumerate(users)}
    owners = np.array([number.get(rater, -1) for rater in raters])
    errors = predictions.clip(truth.catalogue.low, truth.catalogue.high) - truth.values
    owners, errors = owners[owners >= 0], errors[owners >= 0]
    others = np.maximum(len(errors) - np.bincount(owners), 1)

    def mean_without_each(values: Floats) -> Floats:
        sums = np.bincount(owners, values)
        return np.asarray((sums.sum() - sums).clip(0) / others)

    squares, sizes = errors**2, np.abs(errors)
    return {
        "rmse": Score.jackknife(float(squares.mean() ** 0.5), mean_without_each(squares) ** 0.5),
        "mae": Score.jackknife(float(sizes.mean()), mean_without_each(sizes)),
    }


def _check_model_size(items: int, factors: int) -> None:
    """An `ItemModel` travels as one message, with a bias and the factors of each item."""
    most = (MESSAGE_LIMIT - 4096) // (4 * items) - 1
    if factors > most:
        raise InputError(
            f"a model of {items:,} items with {factors} factors is past the limit of "
            f"{MESSAGE_LIMIT >> 20} MiB a message; give --factors {most} or fewer, or fewer items"
        )
