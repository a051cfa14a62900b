"""Explained recommendations, which organisation A makes for all of its users."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from veilmesh.protocols.builtin.mpa_frf.records import Advice, Catalogue
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.builtin.mpa_frf.tastes.grouping import check_enough_active
from veilmesh.protocols.builtin.mpa_frf.tastes.history import History, lowest_like
from veilmesh.protocols.core.description import ORGANISATIONS
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.schemas import PAIRS, RATINGS
from veilmesh.protocols.core.tables import Table
from veilmesh.sim.generate import cars
from veilmesh.sim.per_protocol.mpa_frf.baselines import without_partner
from veilmesh.sim.per_protocol.mpa_frf.items import read_catalogue
from veilmesh.sim.per_protocol.mpa_frf.partner import read_partner, with_placing
from veilmesh.sim.results.output import Output
from veilmesh.sim.results.pictures import Absent, Group, Groups, Picture, Trait
from veilmesh.sim.tasks import SideInputs, held_out, ranking
from veilmesh.sim.tasks.base import Scores, Task
from veilmesh.sim.tasks.popularity import most_popular
from veilmesh.sim.tasks.ranking import Rankings, Truth
from veilmesh.sim.tasks.top_n import central_ease, new_items
from veilmesh.sim.tasks.uncertainty import Metrics, Score

# A test file may list likes alone, with no ratings.
_TEST = replace(PAIRS, columns=(*PAIRS.columns, replace(RATINGS.columns[2], required=False)))


class ExplainedTask(Task):
    large_sizes = (2200, 22_000)
    _settings: MpaFrfSettings
    delivered = Advice
    catalogue: Catalogue

    def _read(self, data: Table, side: SideInputs, seed: int | None) -> None:
        self.catalogue = read_catalogue(side.items, self._notes)
        listed = set(self.catalogue.items)
        for row, item in enumerate(data.columns["item"]):
            if item not in listed:
                raise InputError(
                    f"{data.where(row)}: item {item!r} is not in {side.items}; add it "
                    "there, with blanks for the attributes that are not known"
                )
        self.table, test = held_out.split(data, side, _TEST, seed)
        self._like = lowest_like(self.table.columns["rating"], self._settings.like)
        if self._settings.uses_groups:
            history = History.of(self.catalogue, self.table.columns, self._like)
            check_enough_active(history, self._settings.groups)
        self.users = ORGANISATIONS
        self.partner = read_partner(side.partner, self.table, self._settings, self._notes)
        self._owned = ranking.items_by_user(self.table)
        likes = self._likes(self.table)
        self._liked = {user: set[str]() for user in self._owned} | ranking.items_by_user(likes)
        self._notes.append(
            f"A rating of {self._like:g} or more is a like: {len(likes):,} of {len(self.table):,} "
            f"rows.{' --like sets another.' if self._settings.like is None else ''}"
        )
        self._truth = {}
        if test is not None:
            if not (wanted := self._likes(test)):
                raise InputError(f"{test.source}: nothing to score, as no test row is a like")
            self._truth = new_items(wanted, self._owned, self.catalogue.items, self._notes)

    @classmethod
    def sample(cls, folder: Path, users: int | None = None) -> dict[str, Path]:
        users = users or 400
        made = cars.tastes(folder, users=users, rows=users * 82 // 22)  # as in its paper
        return {**made.tables, "partner": made.partner}

    @classmethod
    def public_catalogue(cls, side: SideInputs) -> Catalogue:
        return read_catalogue(side.items, [])

    @classmethod
    def tabulate(cls, users: Sequence[str], published: Any, delivered: Mapping[str, Any]) -> Output:
        lists = advice.users if (advice := _advice(delivered)) else {}
        rows = [
            (user, rank, item, why)
            for user, own in lists.items()
            for rank, (item, why) in enumerate(zip(own.items, own.why, strict=True), 1)
        ]
        header = ("user", "rank", "item", "why")
        return Output(filename="recommendations.csv", header=header, rows=rows)

    def score(self, users: Sequence[str], published: Any, delivered: Mapping[str, Any]) -> Scores:
        advice = _advice(delivered)
        return with_placing(self._scores(advice), advice.placing if advice else None)

    def _scores(self, advice: Advice | None) -> Scores:
        notes = list(self._notes)
        if advice and self._settings.tune:
            notes.append(
                f"Tuning chose --eta {advice.mix.eta:g} --gamma {advice.mix.gamma:g} "
                f"--popularity {advice.mix.popularity:g}."
            )
        if not self._truth:
            return Scores(notes=notes)
        items, top = self.catalogue.items, self._settings.top
        # The baselines learn from likes, and like the protocol they skip whatever was rated.
        history = History.of(self.catalogue, self.table.columns, self._like)
        baselines = {
            **without_partner(self._settings, history, self._seed),
            **self._without_noise(notes, history, self.partner, self._seed),
            "popularity": most_popular(items, self._owned, self._truth, top, self._liked),
            **central_ease(self._liked, items, top, notes, self._owned),
        }
        lists = {user: own.items for user, own in advice.users.items()} if advice else {}
        return ranking.score_lists(self._metrics, lists, baselines, self._truth, notes)

    def pictures(
        self, users: Sequence[str], published: Any, delivered: Mapping[str, Any]
    ) -> list[Picture]:
        advice = _advice(delivered)
        if not (advice and advice.profiles):
            return [Absent(title="Groups", reason="This run put its users in no groups.")]
        groups = [
            Group(
                name=f"Group {number}",
                size=profile.size,
                traits=[
                    Trait(
                        attribute=t.attribute, weight=t.weight, liked=t.liked, disliked=t.disliked
                    )
                    for t in profile.leanings
                ],
            )
            for number, profile in enumerate(advice.profiles, 1)
        ]
        source = "Organisation A read these from a forest on each group's ratings."
        return [Groups(groups=groups, source=source)]

    def _likes(self, table: Table) -> Table:
        ratings = enumerate(table.columns.get("rating", [None] * len(table)))
        return table.take([row for row, given in ratings if given is None or given >= self._like])

    def _metrics(self, rankings: Rankings, truth: Truth) -> Metrics:
        """All over the scored users. Popularity is the mean share of users who rated an item."""
        top = self._settings.top
        usual = ranking.ranking_scores(rankings, truth, top)
        precision, recall = usual[f"precision@{top}"], usual[f"recall@{top}"]
        shown = [item for user in truth for item in rankings.get(user, ())]
        raters = Counter(self.table.columns["item"])
        metrics = {
            "precision": precision,
            "recall": recall,
            "f1": Score(2 * precision.value * recall.value / (precision.value + recall.value or 1)),
            "coverage": Score(len(set(shown)) / len(self.catalogue.items)),
            "popularity": Score(fmean([raters[item] for item in shown] or [0]) / len(self._owned)),
        }
        return {f"{name}@{top}": value for name, value in metrics.items()}


def _advice(delivered: Mapping[str, Any]) -> Advice | None:
    advice: Advice | None = delivered.get("A")
    return advice
