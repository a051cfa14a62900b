"""What a forest learns from: liked items, against disliked ones and a sample of the rest."""

from dataclasses import dataclass

import numpy as np

from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import Positions

WORD = 64  # samples are bits of a word, so any count costs as much as the next multiple of this

_MOST_RATED = 2048


@dataclass(frozen=True)
class Samples:
    liked: Positions
    others: Positions
    random: Random  # of the forest that is grown on them

    @property
    def words(self) -> int:
        return max(-(-(len(self.liked) + len(self.others)) // WORD), 1)


def samples_of(
    liked: Positions, disliked: Positions, items: int, random: Random, *, own: bool
) -> Samples:
    """At least one item is drawn for each like. A user's `own` draws avoid what they rated.

    A group's do not, since between them its members may have rated everything.
    """
    rated = np.concatenate([liked, disliked])
    pool = np.delete(np.arange(items), rated if own else [])
    if len(rated) > _MOST_RATED:
        kept = np.sort(random.permutation(len(rated))[:_MOST_RATED])
        liked, disliked = np.split(rated[kept], [np.searchsorted(kept, len(liked))])
    wanted = len(liked) + -(2 * len(liked) + len(disliked)) % WORD if len(pool) else 0
    drawn = pool[(random.uniform(wanted) * len(pool)).astype(np.intp)]
    return Samples(liked, np.concatenate([disliked, drawn]), random)
