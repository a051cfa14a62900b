"""How one user's rows become a sequence. Terminals and the experimenter must agree on it."""

import math

from veilmesh.protocols.core.tables import Rows


def is_liked(rating: float | None, above: float) -> bool:
    return rating is None or rating > above


def in_time_order(rows: Rows) -> list[int]:
    """Row numbers. Equal times keep the rows' order, and rows with no time count as oldest."""
    times = [-math.inf if time is None else time for time in rows.get("time", ())]
    return sorted(range(len(rows["item"])), key=times.__getitem__ if times else None)


def events(rows: Rows, rating_above: float) -> list[int]:
    """The row at which the user first liked each item, oldest first."""
    ratings = rows.get("rating")
    first: dict[str, int] = {}
    for row in in_time_order(rows):
        if ratings is None or is_liked(ratings[row], rating_above):
            first.setdefault(rows["item"][row], row)
    return list(first.values())
