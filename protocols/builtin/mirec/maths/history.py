"""One user's sequence, and its augmentation: the items before its longest pauses are replaced."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.builtin.mirec.settings import MirecSettings
from veilmesh.protocols.core.arrays import Floats, Indices
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.sequences import events
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.learning.arrays import Singles

_FEWEST_TO_VALIDATE = 3  # with fewer, nothing would be left to learn from


@dataclass(frozen=True, slots=True)
class History:
    items: Indices  # distinct positions in the catalogue, oldest first
    gaps: Floats  # from each item to the next; 0 where a time is not known
    seen: Indices  # never recommended: also the items that are too old, or rated too low

    @property
    def examples(self) -> int:
        """Each item but the first is predicted from those before it."""
        return max(len(self.items) - 1, 0)


@dataclass(frozen=True, slots=True)
class User:
    whole: History
    training: History  # as if the validation item had not happened
    validation: int | None

    @classmethod
    def of(cls, rows: Rows, index: Mapping[str, int], settings: MirecSettings) -> "User":
        """Items outside the catalogue are left out."""
        order = [row for row in events(rows, settings.rating_above) if rows["item"][row] in index]
        items = np.array([index[rows["item"][row]] for row in order], np.intp)
        times = np.array([rows["time"][row] if "time" in rows else None for row in order], float)
        seen = np.array(sorted({index[item] for item in rows["item"] if item in index}), np.intp)

        def until(end: int, seen: Indices) -> History:
            recent = slice(max(end - settings.max_length, 0), end)
            gaps = np.diff(times[recent])
            return History(items[recent], np.where(np.isnan(gaps), 0, gaps), seen)

        whole = until(len(items), seen)
        if len(items) < _FEWEST_TO_VALIDATE:
            return cls(whole, whole, None)
        return cls(whole, until(len(items) - 1, seen[seen != items[-1]]), int(items[-1]))

    def history(self, *, refitting: bool) -> History:
        return self.whole if refitting else self.training


_REPLACED_SHARE = 0.2


def replaced_positions(gaps: Floats, random: Random) -> Indices:
    """Equal gaps are taken at random, and so without times all positions are."""
    count = max(int(_REPLACED_SHARE * len(gaps)), 1)
    return np.lexsort((random.words(len(gaps)), -gaps))[:count]


def substitutes(
    item: int, history: History, alike: Singles, listed: NDArray[np.int32] | None
) -> list[int]:
    """The two most similar unseen items: the table's, if any, and then by `alike`, which is spent.

    For a user who has seen everything, the item stands in for itself.
    """
    alike[history.seen] = -np.inf
    offered = iter(() if listed is None else listed[item][listed[item] >= 0].tolist())
    chosen = []
    for _ in range(2):
        best = next((other for other in offered if alike[other] > -np.inf), None)
        best = int(alike.argmax()) if best is None else best
        chosen.append(best if alike[best] > -np.inf else item)
        alike[best] = -np.inf
    return chosen
