"""Rankings that are the same for everyone, less what each user has."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set

from veilmesh.protocols.primitives.learning.alone import first_unseen

Owned = Mapping[str, Set[str]]


def same_for_all(
    ranked: Sequence[str], owned: Owned, users: Iterable[str], top: int
) -> dict[str, list[str]]:
    return {user: first_unseen(ranked, owned[user], top) for user in users}


def most_popular(
    items: Sequence[str], owned: Owned, users: Iterable[str], top: int, counted: Owned | None = None
) -> dict[str, list[str]]:
    """By how many users have each item, or have it in `counted`."""
    holders = Counter(item for own in (counted or owned).values() for item in own)
    return same_for_all(sorted(items, key=lambda item: -holders[item]), owned, users, top)
