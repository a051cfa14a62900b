"""What every recommender's task shares: the hold-out, the output file and ranking metrics."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from dataclasses import replace
from itertools import islice

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Recommendations
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.tables import Table
from veilmesh.sim.results.output import Output
from veilmesh.sim.tasks.base import HELD_OUT, Scores
from veilmesh.sim.tasks.uncertainty import Metrics, Score

Rankings = Mapping[str, Sequence[str]]
Truth = Mapping[str, Set[str]]


def items_by_user(table: Table) -> dict[str, set[str]]:
    items = defaultdict(set)
    for user, item in zip(table.columns["user"], table.columns["item"], strict=True):
        items[user].add(item)
    return dict(items)


def hold_out(table: Table, share: float, random: Random) -> tuple[Table, dict[str, set[str]]]:
    """The rows left to train on, and the share of each user's distinct items that is held out.

    A user with two items or more gives up at least one and keeps at least one. The choice does
    not depend on the order of the rows, or on who else is in the table.
    """
    held = {}
    for user, items in items_by_user(table).items():
        if count := held_count(share, len(items)):
            ordered = sorted(items)
            held[user] = {ordered[at] for at in random.child(user).permutation(len(items))[:count]}
    return _less(table, held), held


def hold_out_fold(
    table: Table, fold: int, folds: int, random: Random
) -> tuple[Table, dict[str, set[str]]]:
    """As `hold_out`. Over the folds, each item is held out once, unless its user has no other."""
    held = {}
    for user, items in items_by_user(table).items():
        if len(items) > 1:
            own, ordered = random.child(user), sorted(items)
            # Dealing starts anywhere, or users with few items would all fill the first folds.
            order, first = own.permutation(len(items)), (fold + own.below(folds)) % folds
            held[user] = {ordered[at] for at in order[first::folds]}
    return _less(table, held), held


def _less(table: Table, held: Mapping[str, Set[str]]) -> Table:
    pairs = zip(table.columns["user"], table.columns["item"], strict=True)
    kept = [row for row, (user, item) in enumerate(pairs) if item not in held.get(user, ())]
    return without_held(table, kept)


def held_count(share: float, items: int) -> int:
    if not 0 < share < 1:
        raise InputError(f"--holdout must be above 0 and below 1, not {share}")
    return min(max(round(share * items), 1), max(items - 1, 0))


def without_held(table: Table, kept: Sequence[int]) -> Table:
    if len(kept) == len(table):
        raise InputError(f"{table.source}: nothing can be held out, as no user has two items")
    dropped = {**table.dropped, HELD_OUT: len(table) - len(kept)}
    return replace(table.take(kept), dropped=dropped)


def first_unseen(ranked: Iterable[str], seen: Set[str], top: int) -> list[str]:
    return list(islice((item for item in ranked if item not in seen), top))


def recommendations_output(
    users: Sequence[str], delivered: Mapping[str, Recommendations]
) -> Output:
    rows = [
        (user, rank, item)
        for user in users
        if user in delivered
        for rank, item in enumerate(delivered[user].items, 1)
    ]
    return Output(filename="recommendations.csv", header=("user", "rank", "item"), rows=rows)


def score_lists(
    measure: Callable[[Rankings, Truth], Metrics],
    lists: Rankings,
    baselines: Mapping[str, Rankings],
    truth: Truth,
    notes: Sequence[str],
) -> Scores:
    """A user who is not in `lists` was lost."""

    def on(rankings: Rankings, users: Sequence[str]) -> Metrics:
        return measure(rankings, {user: truth[user] for user in users})

    return Scores.among_served(on, lists, baselines, truth, truth.keys() - lists.keys(), notes)


def ranking_metrics(rankings: Rankings, truth: Truth, top: int) -> dict[str, float]:
    return {name: score.value for name, score in ranking_scores(rankings, truth, top).items()}


def ranking_scores(rankings: Rankings, truth: Truth, top: int) -> Metrics:
    """Means over the users with a test item. One without a ranking scores zero."""
    recall, precision, ndcg = [], [], []
    for user, wanted in truth.items():
        if not wanted:
            continue
        ranking = list(rankings.get(user, ())[:top])
        hits = [ranking.index(item) for item in set(ranking) if item in wanted]
        recall.append(len(hits) / len(wanted))
        precision.append(len(hits) / top)
        ndcg.append(_gain(hits) / _gain(range(min(len(wanted), top))))
    if not recall:
        return {}
    metrics = {"recall": recall, "precision": precision, "ndcg": ndcg}
    return {f"{name}@{top}": Score.mean(values) for name, values in metrics.items()}


def _gain(positions: Iterable[int]) -> float:
    return math.fsum(1 / math.log2(position + 2) for position in positions)
