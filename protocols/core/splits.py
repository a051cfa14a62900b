"""Which of one user's rows are held out. The experimenter and terminals must agree on it."""

from collections.abc import Iterable

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.sequences import events, in_time_order
from veilmesh.protocols.core.tables import Rows


def held_count(share: float, items: int) -> int:
    """A user with two items or more gives up at least one, and keeps at least one."""
    if not 0 < share < 1:
        raise InputError(f"--holdout must be above 0 and below 1, not {share}")
    return min(max(round(share * items), 1), max(items - 1, 0))


def by_lot(items: Iterable[str], share: float, random: Random) -> set[str]:
    """That share of the distinct items. One more item can change the fate of any other."""
    ordered = sorted(set(items))
    count = held_count(share, len(ordered))
    return {ordered[at] for at in random.permutation(len(ordered))[:count]}


def by_coin(items: Iterable[str], share: float, random: Random) -> set[str]:
    """Each item has a coin of its own, so its fate depends on no other item."""
    return {item for item in set(items) if random.child(item).uniform(1)[0] < share}


def by_time(rows: Rows, share: float, rating_above: float) -> tuple[list[int], list[int]]:
    """The rows to train on, and those of the last liked items. No later row is trained on."""
    liked, order = events(rows, rating_above), in_time_order(rows)
    if count := held_count(share, len(liked)):
        return sorted(order[: order.index(liked[-count])]), sorted(liked[-count:])
    return sorted(order), []
