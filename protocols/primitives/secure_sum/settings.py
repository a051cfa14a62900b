"""The settings that all protocols built on secure aggregation have, and the privacy they give."""

from typing import Annotated, ClassVar, NamedTuple

from msgspec import Meta

from veilmesh.protocols.core.description import (
    TOP,
    WHOLE_USER,
    Budget,
    Privacy,
    Settings,
    check_ranges,
)
from veilmesh.protocols.core.errors import InputError

SAFE_COHORT = 5
EPSILONS = (1e-3, 1e6)
DELTAS = (1e-30, 1e-3)
_EPSILON = Meta(description="Privacy budget of one user's whole data, for the whole run")
_MIN_COHORT = Meta(description="The fewest uploads whose sum the key server will open")


def _check_cohort(min_cohort: int) -> None:
    if min_cohort < 1:
        raise InputError(f"min-cohort must be at least 1, not {min_cohort}")


class Part(NamedTuple):
    """A unit of privacy that is less than a user's whole data."""

    unit: str  # as the ledger names it
    described: str
    sensitivity: float  # the furthest that adding or removing one moves a vector, before the clip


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

    @property
    def protected_part(self) -> Part | None:
        """What epsilon is for, if not a user's whole data."""
        return None


class ExactSumSettings(Settings, frozen=True, kw_only=True):
    """For a protocol that offers no epsilon."""

    epsilon: ClassVar[None] = None
    protected_part: ClassVar[None] = None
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


NON_FINITE = "non_finite_uploads"  # a counter under `work`, which the operator sees

_ALWAYS = (
    "Who took part in each round is visible.",
    "If the collector and the key server collude, they can read every upload, with no noise.",
    "One lying terminal can spoil a sum, and nobody can tell which.",
)
_EXACT = (
    "A sum without noise is not differential privacy: two rounds whose cohorts differ by one "
    "terminal expose that one. No ledger counts or limits such a run."
)
_AGAINST_ZEROS = (
    "Epsilon compares a user's data with an upload of zeros. Between two different sets of data "
    "the distance can double, which at the default delta turns an epsilon of 1 into 2.14."
)
_TIMING = (
    "Epsilon does not cover time. The collector sees how long each answer takes, and the operator "
    "each host's CPU time; both grow with the user's data."
)


def sum_privacy(settings: AnySumSettings, *leaks: str) -> Privacy:
    """`leaks` are the protocol's own."""
    budget, part = None, settings.protected_part
    unit, described = (part.unit, part.described) if part else (WHOLE_USER, "one user's whole data")
    noised = [_TIMING] if part else [_AGAINST_ZEROS, _TIMING]
    if settings.epsilon is not None:
        budget = Budget(unit=unit, allowance=settings.epsilon, delta=settings.delta)
    return Privacy(
        guarantee="central-dp" if budget else "secure-sum",
        unit=described if budget else "one user's upload, among a round's cohort",
        leaks=(*leaks, *(noised if budget else [_EXACT]), *_ALWAYS),
        budget=budget,
        weaknesses=("small-cohort",) if settings.min_cohort < SAFE_COHORT else (),
        cohort=settings.min_cohort,
        # Without noise, a collector that picks its cohorts can subtract one sum from another.
        trusts=("keyserver",) if budget else ("keyserver", "collector"),
    )
