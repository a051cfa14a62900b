"""Item-to-item recommendation by secure aggregation with noise, private for a user's whole data."""

from typing import Annotated

from msgspec import Meta

from veilmesh.protocols.core.description import Privacy, Protocol, PublicModel
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.schemas import UNORDERED
from veilmesh.protocols.primitives.secure_sum.settings import RecommendingSettings, sum_privacy

MOST_POPULAR = 2000  # an upload is then 8 MB


class CooccurrenceSettings(RecommendingSettings, frozen=True, kw_only=True):
    popular: Annotated[
        int, Meta(description="Count pairs among this many of the most popular items")
    ] = 300

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 2 <= self.popular <= MOST_POPULAR:
            raise InputError(f"popular must be from 2 to {MOST_POPULAR:,}, not {self.popular}")


def _privacy(settings: CooccurrenceSettings) -> Privacy:
    return sum_privacy(
        settings,
        "The catalogue is public. Where it is read from the data file, being listed shows that "
        "someone has an item.",
    )


DP_COOCCURRENCE = Protocol(
    name="dp-cooccurrence",
    summary="Recommend items that go together, counted by secure aggregation with noise",
    task="top-n",
    settings=CooccurrenceSettings,
    schema=UNORDERED,
    owners=lambda _: ("user",),
    privacy=_privacy,
    roster="own",
    terminal="veilmesh.protocols.builtin.cooccurrence.terminal:terminal",
    collector="veilmesh.protocols.builtin.cooccurrence.collector:collector",
    keyserver="veilmesh.protocols.primitives.secure_sum.keyserver:keyserver",
    catalogue=Items,
    limits="veilmesh.protocols.builtin.cooccurrence.collector:check_catalogue",
    questions=lambda _: 3,
    model=PublicModel(
        kind="veilmesh.protocols.builtin.cooccurrence.sums:Counts",
        recommender="veilmesh.protocols.builtin.cooccurrence.terminal:Recommender",
    ),
)
