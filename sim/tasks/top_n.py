"""Recommending items from who has which. Ratings and times are not used."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Items, Recommendations
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.schemas import PAIRS
from veilmesh.protocols.core.tables import Table
from veilmesh.protocols.primitives.learning.alone import Courses
from veilmesh.sim import generate
from veilmesh.sim.results.output import Output
from veilmesh.sim.tasks import SideInputs, held_out, ranking
from veilmesh.sim.tasks.base import Scores, Task
from veilmesh.sim.tasks.catalogue import catalogue_of, courses_for, listed_courses
from veilmesh.sim.tasks.crowd import too_few_users
from veilmesh.sim.tasks.popularity import Owned, most_popular, same_for_all
from veilmesh.sim.tasks.ranking import Rankings, Truth
from veilmesh.sim.tasks.uncertainty import Metrics


class Words(NamedTuple):
    """What messages about a test file call its items."""

    one: str
    known: str
    unlisted: str


_ITEM_WORDS = Words("an item", "items that their user has in training", "test items")


class TopNTask(Task):
    delivered: ClassVar[type] = Recommendations
    catalogue: Items

    def _read(self, data: Table, side: SideInputs, seed: int | None) -> None:
        self._top: int = self._settings.top
        self.table, test = self._split(data, side, seed)
        listed = data if side.items else self.table  # held-out rows must not shape the catalogue
        self.catalogue = catalogue_of(courses_for(listed, side.items, self._notes))
        self._owned = ranking.items_by_user(self.table)
        self.users = sorted(self._owned)
        self._warnings += too_few_users(self._hooks, self._settings, self._owned, self.catalogue)
        items = self.catalogue.items
        self._truth = {} if test is None else new_items(test, self._owned, items, self._notes)

    @classmethod
    def sample(cls, folder: Path, users: int | None = None) -> dict[str, Path]:
        return generate.choices(folder, users=users or 200).tables

    def _split(self, data: Table, side: SideInputs, seed: int | None) -> tuple[Table, Table | None]:
        return held_out.split(data, side, PAIRS, seed)

    @classmethod
    def public_catalogue(cls, side: SideInputs) -> Items:
        return catalogue_of(listed_courses(side.items, []))

    @classmethod
    def tabulate(cls, users: Sequence[str], published: Any, delivered: Mapping[str, Any]) -> Output:
        return ranking.recommendations_output(users, delivered)

    def score(self, users: Sequence[str], published: Any, delivered: Mapping[str, Any]) -> Scores:
        notes = list(self._notes)
        if not self._truth:
            return Scores(notes=notes, warnings=self._warnings)
        lists = {user: own.items for user, own in delivered.items()}
        baselines = self._baselines(notes)
        scores = ranking.score_lists(self._metrics, lists, baselines, self._truth, notes)
        return replace(scores, warnings=self._warnings)

    def _baselines(self, notes: list[str]) -> dict[str, Rankings]:
        items, owned, liked = self.catalogue.items, self._owned, self._learnt_from()
        order = Random.from_seed(self._seed, "random baseline").permutation(len(items))
        shuffled, users, top = [items[at] for at in order], self._truth, self._top
        baselines: dict[str, Rankings] = {"random": same_for_all(shuffled, owned, users, top)}
        if len(set(self.catalogue.courses)) > 1:
            rank = Courses(self.catalogue, shuffled).rank
            baselines["own-courses"] = {user: rank(liked[user], owned[user], top) for user in users}
        return baselines | {
            "popularity": most_popular(items, owned, users, top, liked),
            **central_ease(liked, items, top, notes, owned),
            **self._without_noise(notes, self.catalogue, owned),
        }

    def _learnt_from(self) -> Owned:
        """Each user's items that count, for the protocol and its baselines alike."""
        return self._owned

    def _metrics(self, rankings: Rankings, truth: Truth) -> Metrics:
        metrics = ranking.ranking_scores(rankings, truth, self._top)
        headline = f"ndcg@{self._top}"
        return {headline: metrics[headline]} | metrics


def central_ease(
    owned: Owned, items: Sequence[str], top: int, notes: list[str], skipped: Owned | None = None
) -> dict[str, Rankings]:
    """The strong baseline, if the data is small enough. `skipped` is as for `recommend`."""
    from veilmesh.sim.tasks import central  # slow to import, and only a scored run needs it

    seen = central.Interactions.of(owned, items)
    if min(seen.matrix.shape) <= central.EASE_LARGEST_SIDE:
        return {"central-ease": seen.recommend(central.ease, top, skipped)}
    notes.append(
        f"There is no central-ease baseline: the data has over {central.EASE_LARGEST_SIDE:,} "
        "users and as many items."
    )
    return {}


def new_items(
    test: Table, owned: Owned, items: Sequence[str], notes: list[str], words: Words = _ITEM_WORDS
) -> dict[str, set[str]]:
    """What each user's list is scored against."""
    wanted = ranking.items_by_user(test)
    new = {u: own - owned[u] for u, own in wanted.items() if u in owned}
    truth = {user: own for user, own in new.items() if own}
    if not truth:
        cause = f"is of {words.one} new to its user" if new else "is by a user in the data file"
        raise InputError(f"{test.source}: nothing to score, as no row {cause}")
    counts = {
        "users with no training rows, who are not scored": len(wanted) - len(new),
        f"{words.known}, which are not scored": sum(
            len(wanted[user]) - len(new[user]) for user in new
        ),
        f"{words.unlisted} outside the catalogue, which count as misses": len(
            set().union(*truth.values()) - set(items)
        ),
    }
    notes += test.notes
    notes += [f"{test.source}: {what}: {n:,}." for what, n in counts.items() if n]
    return truth
