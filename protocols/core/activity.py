"""From an activity log to ratings. Caps are public, so one item's rows decide one rating."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

from veilmesh.protocols.core.tables import Rows

MEASURES = ("views", "watched", "pauses", "seeks")

_Measure = tuple[tuple[str, ...], Callable[[Iterable[float]], float], float, int]


class Caps(Protocol):
    """The amount of each measure that counts in full."""

    @property
    def views_cap(self) -> float: ...
    @property
    def watched_cap(self) -> float: ...
    @property
    def pauses_cap(self) -> float: ...


def rated(rows: Rows, caps: Caps, low: float, high: float) -> dict[int, float]:
    """A rating for each user and item with any measure, under the number of the pair's last row."""
    rows_of = defaultdict(list)
    for row, pair in enumerate(zip(rows["user"], rows["item"], strict=True)):
        rows_of[pair].append(row)
    shares = {own[-1]: _share(rows, own, caps) for own in rows_of.values()}
    return {
        row: min(low + share * (high - low), high)
        for row, share in sorted(shares.items())
        if share is not None
    }


def _share(rows: Rows, own: Sequence[int], caps: Caps) -> float | None:
    measures: list[_Measure] = [  # columns, how their cells combine, cap and weight
        (("views",), sum, caps.views_cap, 1),
        (("watched",), max, caps.watched_cap, 5),
        (("pauses", "seeks"), sum, caps.pauses_cap, 4),
    ]
    total, weights = 0.0, 0
    for names, combine, cap, weight in measures:
        cells = [rows[name][row] for name in names if name in rows for row in own]
        if filled := [cell for cell in cells if cell is not None]:
            total += weight * min(combine(filled) / cap, 1)
            weights += weight
    return total / weights if weights else None
