"""The public settings of a dp-cooccurrence run."""

from typing import Annotated

from msgspec import Meta

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.primitives.secure_sum.settings import RecommendingSettings

MOST_POPULAR = 2000  # an upload is then 8 MB


class CooccurrenceSettings(RecommendingSettings, frozen=True, kw_only=True):
    popular: Annotated[
        int, Meta(description="Count pairs among this many of the most popular items")
    ] = 300

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 2 <= self.popular <= MOST_POPULAR:
            raise InputError(f"popular must be from 2 to {MOST_POPULAR:,}, not {self.popular}")
