"""The ratings that a table stands for, which for an activity log only terminals work out."""

from collections import Counter
from dataclasses import replace
from typing import Any

from veilmesh.protocols.core import activity
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.tables import Table


def is_activity(table: Table) -> bool:
    """Raises `InputError` for a table that holds neither ratings nor activity."""
    if "rating" in table.columns:
        ratings = table.columns["rating"]
        if None in ratings:
            raise InputError(f"{table.where(ratings.index(None))}: the rating is blank")
        return False
    if not any(name in table.columns for name in activity.MEASURES):
        raise InputError(
            f"{table.source}: there is no rating column, nor any of {', '.join(activity.MEASURES)}"
        )
    return True


def last_ratings(table: Table) -> Table:
    """One row for each user and item: the last, as a terminal would choose."""
    pairs = zip(table.columns["user"], table.columns["item"], strict=True)
    rows = sorted({pair: row for row, pair in enumerate(pairs)}.values())
    dropped = Counter(table.dropped) + Counter({"repeated user and item": len(table) - len(rows)})
    return replace(table.take(rows), dropped=dict(dropped))


def activity_ratings(log: Table, settings: Any, scale: tuple[float, float]) -> Table:
    ratings = activity.rated(log.columns, settings, *scale)
    if not ratings:
        raise InputError(f"{log.source}: every measure of activity is blank")
    kept = log.take(list(ratings))
    return replace(kept, columns={**kept.columns, "rating": list(ratings.values())})


def activity_notes(log: Table, settings: Any) -> list[str]:
    measures = ", ".join(name for name in activity.MEASURES if name in log.columns)
    notes = [f"{log.source} is an activity log: terminals made ratings from {measures}."]
    watched = zip(log.lines, log.columns.get("watched", ()), strict=False)
    if above := [line for line, share in watched if (share or 0) > settings.watched_cap]:
        notes.append(
            f"{log.source}: rows whose share watched is above {settings.watched_cap:g}, and counts "
            f"as that: {len(above):,}, the first on {log.unit} {above[0]}. For percentages, "
            "give --watched-cap 100."
        )
    return notes
