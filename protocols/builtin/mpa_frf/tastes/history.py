"""Organisation A's ratings, as each user's liked and disliked items."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.builtin.mpa_frf.records import Catalogue
from veilmesh.protocols.builtin.mpa_frf.tastes.coding import Coding
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.ratings import Positions
from veilmesh.protocols.core.tables import Rows

MOST_SPARSE = 6  # a user with more items is active


def lowest_like(ratings: Sequence[float], given: float | None) -> float:
    """The top quarter of the ratings' range, widened if need be to hold a quarter of the rows.

    The widening is for counts and other skewed scales. It never takes in the lowest rating.
    """
    if not len(ratings):
        raise InputError("there are no ratings")
    ordered = np.sort(np.asarray(ratings, np.float64))
    low, high = ordered[0], ordered[-1]
    if given is not None:
        if given > high:
            raise InputError(f"--like {given:g} leaves no likes: the highest rating is {high:g}")
        return given
    cut = min(0.25 * low + 0.75 * high, ordered[len(ordered) * 3 // 4])
    return float(ordered[(ordered >= cut) & (ordered > low)].min(initial=high))


@dataclass(frozen=True)
class History:
    """Users are sorted by id. Items are sorted positions in the catalogue."""

    coding: Coding
    users: Sequence[str]
    liked: Sequence[Positions]
    disliked: Sequence[Positions]

    @classmethod
    def of(cls, catalogue: Catalogue, rows: Rows, like: float | None) -> "History":
        """A repeated pair's last rating counts. Items outside the catalogue are left out."""
        position = {item: at for at, item in enumerate(catalogue.items)}
        lowest = lowest_like(rows["rating"], like)
        verdicts: dict[str, dict[int, bool]] = {user: {} for user in sorted(set(rows["user"]))}
        for user, item, rating in zip(rows["user"], rows["item"], rows["rating"], strict=True):
            if item in position:
                verdicts[user][position[item]] = rating >= lowest

        def items_found(liked: bool) -> list[Positions]:
            return [
                np.array(sorted(at for at in own if own[at] == liked), np.intp)
                for own in verdicts.values()
            ]

        return cls(Coding(catalogue), list(verdicts), items_found(True), items_found(False))

    def seen(self, user: int) -> Positions:
        return np.concatenate([self.liked[user], self.disliked[user]])

    @cached_property
    def active(self) -> NDArray[np.bool_]:
        """Who has rated enough, and liked something, to be clustered."""
        pairs = zip(self.liked, self.disliked, strict=True)
        return np.array([len(yes) > 0 and len(yes) + len(no) > MOST_SPARSE for yes, no in pairs])
