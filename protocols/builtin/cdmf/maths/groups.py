"""The friend graph, restricted to some terminals. `None` is the complete graph."""

from collections import deque
from collections.abc import Collection, Sequence

Friends = Sequence[Sequence[int]] | None

_FAN_OUT = 3


def friends_among(friends: Friends, terminal: int, members: Collection[int]) -> list[int]:
    if friends is None:
        return sorted(member for member in members if member != terminal)
    return [friend for friend in friends[terminal] if friend in members]


def components(friends: Friends, members: Collection[int]) -> list[list[int]]:
    """The connected parts, each sorted, in the order of their first members."""
    if friends is None:
        return [sorted(members)] if members else []
    parts, left = [], set(members)
    for first in sorted(members):
        if first in left:
            left.remove(first)
            part = [first]
            for terminal in part:
                reached = friends_among(friends, terminal, left)
                left.difference_update(reached)
                part += reached
            parts.append(sorted(part))
    return parts


def groups(friends: Friends, cities: Sequence[int | None]) -> list[list[int]]:
    """The connected groups of friends within each city."""
    residents: dict[int, list[int]] = {}
    for terminal, city in enumerate(cities):
        if city is not None:
            residents.setdefault(city, []).append(terminal)
    return [part for city in sorted(residents) for part in components(friends, residents[city])]


def routes(
    friends: Friends, sources: Collection[int], members: Collection[int]
) -> dict[int, list[int]]:
    """For each member that friend links reach, its chain of friends back to one of `sources`.

    Each terminal serves a few friends at a time, so that no device uploads to everyone.
    """
    found: dict[int, list[int]] = {source: [] for source in sorted(sources)}
    left = set(members).difference(sources)
    serving = deque(found)
    while serving and left:
        parent = serving.popleft()
        waiting = friends_among(friends, parent, left)
        for child in waiting[:_FAN_OUT]:
            found[child] = [parent, *found[parent]]
            left.remove(child)
            serving.append(child)
        if len(waiting) > _FAN_OUT:
            serving.append(parent)
    return found
