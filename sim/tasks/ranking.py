"""What every recommender's task shares: the hold-out, the output file and ranking metrics."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import replace

from veilmesh.protocols.core import metrics, splits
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
        if own := splits.by_lot(items, share, random.child(user)):
            held[user] = own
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


def without_held(table: Table, kept: Sequence[int]) -> Table:
    if len(kept) == len(table):
        raise InputError(f"{table.source}: nothing can be held out, as no user has two items")
    dropped = {**table.dropped, HELD_OUT: len(table) - len(kept)}
    return replace(table.take(kept), dropped=dropped)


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
    scored = [(rankings.get(user, ()), wanted) for user, wanted in truth.items() if wanted]
    return {
        f"{measure.__name__}@{top}": Score.mean([measure(*each, top) for each in scored])
        for measure in (metrics.recall, metrics.precision, metrics.ndcg)
        if scored
    }
