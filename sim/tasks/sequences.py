"""Recommending each user's next item, from the order of those they have."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from veilmesh.peers.shards import rows_by_owner
from veilmesh.protocols.core import splits
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.metrics import HIT_CUT
from veilmesh.protocols.core.outputs import Interests, SequenceModel
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.schemas import SEQUENCES
from veilmesh.protocols.core.sequences import events, is_liked
from veilmesh.protocols.core.tables import Rows, Table
from veilmesh.sim import generate
from veilmesh.sim.results.pictures import Absent, Curve, Picture, Series
from veilmesh.sim.tasks import SideInputs, held_out, ranking
from veilmesh.sim.tasks.base import Scores
from veilmesh.sim.tasks.ranking import Rankings, Truth
from veilmesh.sim.tasks.top_n import TopNTask
from veilmesh.sim.tasks.uncertainty import Metrics, Score

if TYPE_CHECKING:
    from veilmesh.sim.tasks.central import Interactions, Scorer

_CUTS = (HIT_CUT, 10)
_ITEM_CF = "central-item-cf"


class NextItemTask(TopNTask):
    """All that does not depend on the protocol's kind of model."""

    _without_times = ""  # what else follows when a table has none
    _with_one_item = "who are served from it"

    def _read(self, data: Table, side: SideInputs, seed: int | None) -> None:
        self._above: float = self._settings.rating_above
        self._sampled = side.sampled_negatives
        if self._sampled is not None and self._sampled < 1:
            raise InputError(f"--sampled-negatives must be at least 1, not {self._sampled}")
        if self._sampled and (side.test, side.holdout, side.folds) == (None, None, None):
            raise InputError("--sampled-negatives is a way to score: give --test or --holdout")
        self._liked(data)
        super()._read(data, side, seed)
        self._sequences = {
            user: [own["item"][row] for row in events(own, self._above)]
            for user, (_, own) in _by_user(self.table).items()
        }
        self._notes += self._what_was_assumed()

    @classmethod
    def sample(cls, folder: Path, users: int | None = None) -> dict[str, Path]:
        return generate.sequences(folder, users=users or 200).tables

    def _liked(self, table: Table) -> Table:
        ratings = table.columns.get("rating", [None] * len(table))
        rows = [row for row, rating in enumerate(ratings) if is_liked(rating, self._above)]
        if not rows:
            raise InputError(
                f"{table.source}: no rating is above {self._above:g}, so no row counts; give a "
                "lower --rating-above, or if these are no ratings, --columns rating="
            )
        return table.take(rows)

    def _split(self, data: Table, side: SideInputs, seed: int | None) -> tuple[Table, Table | None]:
        if side.holdout is not None and side.test is None and not side.common_split:
            return _hold_out_last(data, side.holdout, self._above)
        data, test = held_out.split(data, side, SEQUENCES, seed)
        if test is None:
            return data, None
        liked = self._liked(test)
        counts = {
            f"rows rated {self._above:g} or less, which are not scored": len(test) - len(liked),
            "rows older than their user's last training row, so that training has seen what came "
            "after them": _too_early(liked, data),
        }
        self._notes += [f"{test.source}: {what}: {n:,}." for what, n in counts.items() if n]
        return data, liked

    def _what_was_assumed(self) -> list[str]:
        table, lengths = self.table, list(map(len, self._sequences.values()))
        liked, untimed = len(self._liked(table)), list(table.columns.get("time", ())).count(None)
        notes = []
        if "time" not in table.columns or untimed == len(table):
            untimed = 0
            notes.append(
                f"{table.source} has no times: each user's rows are taken in the file's order, "
                f"oldest first{self._without_times}."
            )
        counts = {
            "rows with no time, which count as their user's oldest": untimed,
            f"rows rated {self._above:g} or less, whose items are neither learned from nor "
            "recommended to that user": len(table) - liked,
            "repeats of an item that the user has, of which only the first counts": liked
            - sum(lengths),
            f"users with one item, {self._with_one_item}": lengths.count(1),
            "users with no item that counts, who are served popular ones": lengths.count(0),
        }
        return notes + [f"{table.source}: {what}: {n:,}." for what, n in counts.items() if n]

    def score(self, users: Sequence[str], published: Any, delivered: Mapping[str, Any]) -> Scores:
        scores = super().score(users, published, delivered)
        if not (self._truth and self._sampled):
            return scores
        from veilmesh.sim.tasks import central, sampled  # slow to import

        seen, by_item_cf = self._item_cf
        truth = {user: own for user, own in self._truth.items() if user in delivered} or self._truth
        random, cut = Random.from_seed(self._seed, "sampled"), min(_CUTS[0], self._top)
        candidates = sampled.Candidates(seen, truth, self._sampled, random)
        liked = central.Interactions.of(self._learnt_from(), self.catalogue.items)
        for metrics, scorer in (
            (scores.own, self._scorer(seen, published, delivered)),
            (scores.rivals["popularity"], sampled.by_popularity(liked)),
            (scores.rivals[_ITEM_CF], by_item_cf),
        ):
            easier = _metrics_at(candidates.rankings(scorer, cut), truth, cut)
            metrics[f"hr@{cut} sampled"] = easier[f"hr@{cut}"]
        note = (
            f"The sampled score ranks test items among {self._sampled:,} random others only. "
            "That flatters every method; the other scores rank the whole catalogue."
        )
        return replace(scores, notes=[*scores.notes, note])

    @abstractmethod
    def _scorer(
        self, seen: "Interactions", published: Any, delivered: Mapping[str, Any]
    ) -> "Scorer":
        """The scores that each terminal ranked by. One that delivered nothing ranks nothing."""

    def _without_noise(self, notes: list[str], *given: object) -> dict[str, Any]:
        return super()._without_noise(notes, *given, self._sequences)

    @cached_property
    def _item_cf(self) -> "tuple[Interactions, Scorer]":
        from veilmesh.sim.tasks import central, item_cf  # slow to import

        seen = central.Interactions.of(self._owned, self.catalogue.items)
        return seen, item_cf.scorer(seen, self._sequences)

    def _baselines(self, notes: list[str]) -> dict[str, Rankings]:
        baselines, (seen, by_item_cf) = super()._baselines(notes), self._item_cf
        if several := sum(len(items) > 1 for items in self._truth.values()):
            notes.append(
                f"Users with several test items, of which any is a hit for HR and MRR: {several:,}."
            )
        return baselines | {_ITEM_CF: seen.recommend(lambda _: by_item_cf, self._top)}

    def _learnt_from(self) -> Mapping[str, Set[str]]:
        return {user: set(items) for user, items in self._sequences.items()}

    def _metrics(self, rankings: Rankings, truth: Truth) -> Metrics:
        metrics: Metrics = {}
        for cut in _CUTS:
            metrics |= _metrics_at(rankings, truth, min(cut, self._top))
        return metrics


class SequencesTask(NextItemTask):
    """For a network that is trained in epochs."""

    small_sizes = (20, 60)
    published = SequenceModel
    delivered = Interests
    _without_times = ", and augmentation picks its positions at random"
    _with_one_item = "who teach nothing and are served from it"

    def _scorer(
        self, seen: "Interactions", published: Any, delivered: Mapping[str, Any]
    ) -> "Scorer":
        scorer: Scorer = self._hooks.load("scorer")(seen, published, delivered)
        return scorer

    def pictures(
        self, users: Sequence[str], published: Any, delivered: Mapping[str, Any]
    ) -> list[Picture]:
        model: SequenceModel = published
        if not model.curve:
            return [Absent(title="Learning curve", reason="No user has a validation item.")]
        points = [(point.epoch, point.ndcg) for point in model.curve]
        source = (
            "On each user's last training item, which was left out of these epochs. Only the sum "
            f"over users was used, and it chose epoch {model.chosen}."
        )
        series = [Series(name="validation", points=points)]
        return [Curve(measure="ndcg@10", series=series, source=source)]


def _metrics_at(rankings: Rankings, truth: Truth, cut: int) -> Metrics:
    firsts = [
        next((at for at, item in enumerate(rankings.get(user, ())[:cut], 1) if item in wanted), 0)
        for user, wanted in truth.items()
    ]
    return {
        f"hr@{cut}": Score.mean(list(map(bool, firsts))),
        f"ndcg@{cut}": ranking.ranking_scores(rankings, truth, cut)[f"ndcg@{cut}"],
        f"mrr@{cut}": Score.mean([first and 1 / first for first in firsts]),
    }


def _by_user(table: Table) -> dict[str, tuple[list[int], Rows]]:
    owned = rows_by_owner(table, ("user",), table.columns["user"])
    return {user: (rows, table.take(rows).columns) for user, rows in owned.items()}


def _hold_out_last(data: Table, share: float, above: float) -> tuple[Table, Table]:
    """Each user's last items are the test, and no row after the first of them is trained on."""
    kept, held = [], []
    for rows, own in _by_user(data).values():
        trained_on, tested_on = splits.by_time(own, share, above)
        kept += [rows[row] for row in trained_on]
        held += [rows[row] for row in tested_on]
    test = data.take(sorted(held))
    return ranking.without_held(data, sorted(kept)), Table(
        test.source, test.columns, test.lines, unit=test.unit
    )


def _too_early(test: Table, data: Table) -> int:
    latest: dict[str, float] = {}
    for user, time in zip(data.columns["user"], data.columns.get("time", ()), strict=False):
        if time is not None:
            latest[user] = max(time, latest.get(user, time))
    timed = zip(test.columns["user"], test.columns.get("time", ()), strict=False)
    return sum(time is not None and time < latest.get(user, time) for user, time in timed)
