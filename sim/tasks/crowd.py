"""Whether a run has enough users for its epsilon, judged from the training rows alone."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

from veilmesh.protocols.core.ratings import Listed
from veilmesh.protocols.primitives.privacy.zcdp import split_budget
from veilmesh.sim.hooks import Hooks
from veilmesh.sim.tasks.popularity import Owned

_LEADING_ITEMS = 10  # a model that knows fewer cannot fill a list


def whole(items: int) -> float:
    return 1.0


def diluted(items: int) -> float:
    return 1 / math.sqrt(items)


class Crowd(NamedTuple):
    """How many users must have an item for it to stand out from a protocol's noise."""

    users: float
    mark: Callable[[int], float]  # what a user with so many items counts for at each, on average

    @classmethod
    def of_sum(cls, settings: Any, catalogue: int, share: float) -> "Crowd":
        """For marks of length 1 that get this share of ρ: the most that noise gives any item."""
        [rho] = split_budget(settings.epsilon, settings.delta, [1])
        servers = settings.keyservers + settings.collector_adds_noise  # each adds the full noise
        return cls(math.sqrt(servers * math.log(catalogue + 1) / (share * rho)), diluted)


def too_few_users(hooks: Hooks, settings: Any, owned: Owned, catalogue: Listed) -> list[str]:
    """A warning, if even the leading items drown. Further users are taken to be like these."""
    hook = hooks.load("crowd")
    if (crowd := hook and hook(settings, len(catalogue.items))) is None:
        return []
    marks: dict[str, float] = defaultdict(float)
    for items in owned.values():
        for item in items:
            marks[item] += crowd.mark(len(items))
    needed = len(owned) * crowd.users / sorted(marks.values())[-_LEADING_ITEMS:][0]
    if (about := int(float(f"{needed:.2g}"))) <= len(owned):
        return []
    return [
        f"Too few users for epsilon {settings.epsilon:g}: noise drowns even popular items. It "
        f"takes about {about:,} users like these {len(owned):,}, or a larger epsilon."
    ]
