"""The settings that every protocol built on secure sums has."""

from typing import Annotated, ClassVar

from msgspec import Meta

from veilmesh.protocols.core.description import Settings
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.ranges import TOP, check_ranges

SAFE_COHORT = 5
EPSILONS = (1e-3, 1e6)
DELTAS = (1e-30, 1e-3)
_EPSILON = Meta(description="Privacy budget of one user's whole data, for the whole run")
_MIN_COHORT = Meta(description="The fewest uploads whose sum the key server will open")


def _check_cohort(min_cohort: int) -> None:
    if min_cohort < 1:
        raise InputError(f"min-cohort must be at least 1, not {min_cohort}")


class SumSettings(Settings, frozen=True, kw_only=True):
    """Without an epsilon, sums are exact."""

    epsilon: Annotated[float | None, _EPSILON] = None
    delta: Annotated[float, Meta(description="The delta that goes with epsilon")] = 1e-5
    min_cohort: Annotated[int, _MIN_COHORT] = SAFE_COHORT

    def __post_init__(self) -> None:
        for name, value, (least, most) in (
            ("epsilon", self.epsilon, EPSILONS),
            ("delta", self.delta, DELTAS),
        ):
            if value is not None and not least <= value <= most:
                raise InputError(
                    f"{name} must be finite and positive, from {least:g} to {most:g}, not {value}"
                )
        _check_cohort(self.min_cohort)


class ExactSumSettings(Settings, frozen=True, kw_only=True):
    """For a protocol that offers no epsilon."""

    epsilon: ClassVar[None] = None
    min_cohort: Annotated[int, _MIN_COHORT] = SAFE_COHORT

    def __post_init__(self) -> None:
        _check_cohort(self.min_cohort)


AnySumSettings = SumSettings | ExactSumSettings


class RecommendingSettings(SumSettings, frozen=True, kw_only=True):
    """For a recommender whose sums are always noised."""

    epsilon: Annotated[float, _EPSILON] = 1.0
    top: Annotated[int, Meta(description="Recommendations for each user")] = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ranges(self, {"top": TOP})
