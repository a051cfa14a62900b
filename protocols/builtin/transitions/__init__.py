"""Next items from two noised sums: recent popularity, then transitions among popular items."""

import math
from typing import Annotated

from msgspec import Meta

from veilmesh.protocols.core.description import Privacy, Protocol, PublicModel, check_ranges
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.schemas import SEQUENCES
from veilmesh.protocols.primitives.secure_sum.settings import RecommendingSettings, sum_privacy

MOST_POPULAR = 1400  # an upload then has two million entries


class TransitionsSettings(RecommendingSettings, frozen=True, kw_only=True):
    epsilon: Annotated[
        float, Meta(description="Privacy budget of one user's whole data, for the whole run")
    ] = 4.0
    popular: Annotated[
        int, Meta(description="Count transitions among at most this many of the most popular items")
    ] = 300
    rating_above: Annotated[
        float, Meta(description="Where rows have ratings, only those above this count")
    ] = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ranges(self, {"popular": (2, MOST_POPULAR)})
        if not math.isfinite(self.rating_above):
            raise InputError(f"rating-above must be finite, not {self.rating_above}")


def _privacy(settings: TransitionsSettings) -> Privacy:
    return sum_privacy(
        settings,
        "The catalogue is public. Where it is read from the data file, being listed shows that "
        "someone has an item.",
    )


DP_TRANSITIONS = Protocol(
    name="dp-transitions",
    summary="Recommend each user's next item, from noised counts of what follows what",
    task="sequences",
    settings=TransitionsSettings,
    schema=SEQUENCES,
    owners=lambda _: ("user",),
    privacy=_privacy,
    roster="own",
    terminal="veilmesh.protocols.builtin.transitions.terminal:terminal",
    collector="veilmesh.protocols.builtin.transitions.collector:collector",
    keyserver="veilmesh.protocols.primitives.secure_sum.keyserver:keyserver",
    catalogue=Items,
    questions=lambda _: 3,
    model=PublicModel(
        kind="veilmesh.protocols.builtin.transitions.sums:Transitions",
        recommender="veilmesh.protocols.builtin.transitions.terminal:Recommender",
    ),
)
