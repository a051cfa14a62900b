"""Places from one noised sum of their popularity, and geography that stays on the terminal."""

from typing import Annotated, Literal

from msgspec import Meta

from veilmesh.protocols.core.description import Privacy, Protocol, PublicModel
from veilmesh.protocols.core.outputs import Places
from veilmesh.protocols.core.schemas import CHECKINS
from veilmesh.protocols.primitives.secure_sum.settings import (
    Part,
    RecommendingSettings,
    sum_privacy,
)

ONE_PLACE = Part("place", "one place in one user's history", 1.0)


class PlacesSettings(RecommendingSettings, frozen=True, kw_only=True):
    epsilon: Annotated[float, Meta(description="Privacy budget of one unit, for the whole run")] = (
        4.0
    )
    unit: Annotated[
        Literal["user", "place"],
        Meta(description="Protect a user's whole data, or only all their visits to one place"),
    ] = "user"

    @property
    def protected_part(self) -> Part | None:
        return ONE_PLACE if self.unit == "place" else None


_OF_ONE_PLACE = (
    "Epsilon is for one place, however often the user went there. It weakens with each further "
    "place, so the sum can show a user's city and neighbourhoods, and that their data was used."
)
_ALWAYS = (
    "The catalogue is public. Where it is read from the data file, being listed shows that "
    "someone went to a place.",
    "A host's CPU time also grows with the size of its users' cities.",
)


def _privacy(settings: PlacesSettings) -> Privacy:
    return sum_privacy(settings, *[_OF_ONE_PLACE] * (settings.unit == "place"), *_ALWAYS)


DP_PLACES = Protocol(
    name="dp-places",
    summary="Recommend places from noised popularity, and geography that stays on the device",
    task="places",
    settings=PlacesSettings,
    schema=CHECKINS,
    owners=lambda _: ("user",),
    privacy=_privacy,
    roster="own",
    terminal="veilmesh.protocols.builtin.places.terminal:terminal",
    collector="veilmesh.protocols.builtin.places.collector:collector",
    keyserver="veilmesh.protocols.primitives.secure_sum.keyserver:keyserver",
    catalogue=Places,
    questions=lambda _: 2,
    model=PublicModel(
        kind="veilmesh.protocols.builtin.places.sums:Popularity",
        recommender="veilmesh.protocols.builtin.places.terminal:Recommender",
    ),
)
