"""The settings that all protocols built on secure aggregation have, and the privacy they give."""

import math
from typing import Annotated, ClassVar, NamedTuple

from msgspec import Meta

from veilmesh.protocols.core.description import (
    TOP,
    WHOLE_USER,
    Budget,
    Noise,
    Privacy,
    Settings,
    Trusted,
    check_ranges,
)
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.party import KEYSERVERS

SAFE_COHORT = 5
SAME_TOTALS = ("no_proofs", "keyservers")  # settings that change no exact sum, rounding aside
EPSILONS = (1e-3, 1e6)
DELTAS = (1e-30, 1e-3)
_PADS_SHARE = 0.01  # of delta, which adds under 0.2% to the noise
_EPSILON = Meta(description="Privacy budget of one user's whole data, for the whole run")
_MIN_COHORT = Meta(description="The fewest uploads whose sum the key server will open")
_NO_PROOFS = Meta(description="Do not prove uploads' lengths: half the bytes, and no liar is named")
_KEYSERVERS = Meta(
    description=f"Key servers, up to {len(KEYSERVERS)}. All must answer, and one be honest"
)
_NOISE = Meta(
    description="Who adds the full noise: each key server, or the collector too, so that epsilon "
    "holds if any one server is honest"
)


def _check_sums(settings: "AnySumSettings") -> None:
    if settings.min_cohort < 1:
        raise InputError(f"min-cohort must be at least 1, not {settings.min_cohort}")
    check_ranges(settings, {"keyservers": (1, len(KEYSERVERS))})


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
    no_proofs: Annotated[bool, _NO_PROOFS] = False
    keyservers: Annotated[int, _KEYSERVERS] = 1
    noise: Annotated[Noise, _NOISE] = "keyserver"

    def __post_init__(self) -> None:
        for name, value, (least, most) in (
            ("epsilon", self.epsilon, EPSILONS),
            ("delta", self.delta, DELTAS),
        ):
            if value is not None and not least <= value <= most:
                raise InputError(
                    f"{name} must be finite and positive, from {least:g} to {most:g}, not {value}"
                )
        _check_sums(self)
        if self.collector_adds_noise and self.epsilon is None:
            raise InputError("--noise every-server needs an --epsilon: exact sums have no noise")

    @property
    def collector_adds_noise(self) -> bool:
        return self.noise == "every-server"

    @property
    def pads_delta(self) -> float:
        """The part of delta that pays for proved uploads, whose pads do not hide perfectly."""
        return 0.0 if self.no_proofs else _PADS_SHARE * self.delta

    def allot(self, rho: float) -> tuple[float, float]:
        """For a sum given `rho` at the whole delta: its ρ, and its part of `pads_delta`."""
        if self.epsilon is None or not rho or not self.pads_delta:
            return rho, math.inf
        from veilmesh.protocols.primitives.privacy.zcdp import split_budget  # it loads NumPy

        [whole] = split_budget(self.epsilon, self.delta, [1])
        [left] = split_budget(self.epsilon, self.delta - self.pads_delta, [1])
        return left * rho / whole, self.pads_delta * min(rho / whole, 1)

    @property
    def protected_part(self) -> Part | None:
        """What epsilon is for, if not a user's whole data."""
        return None


class ExactSumSettings(Settings, frozen=True, kw_only=True):
    """For a protocol that offers no epsilon."""

    epsilon: ClassVar[None] = None
    protected_part: ClassVar[None] = None
    collector_adds_noise: ClassVar[bool] = False
    pads_delta: ClassVar[float] = 0.0
    min_cohort: Annotated[int, _MIN_COHORT] = SAFE_COHORT
    no_proofs: Annotated[bool, _NO_PROOFS] = False
    keyservers: Annotated[int, _KEYSERVERS] = 1

    def __post_init__(self) -> None:
        _check_sums(self)

    def allot(self, rho: float) -> tuple[float, float]:
        return rho, math.inf


AnySumSettings = SumSettings | ExactSumSettings


class RecommendingSettings(SumSettings, frozen=True, kw_only=True):
    """For a recommender whose sums are always noised."""

    epsilon: Annotated[float, _EPSILON] = 1.0
    top: Annotated[int, Meta(description="Recommendations for each user")] = 10

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ranges(self, {"top": TOP})


# Counters under `work`, which the operator sees.
NON_FINITE = "non_finite_uploads"
UNPROVED = "unproved_sums"

_COHORTS = "Who took part in each round is visible."
_LIARS = "One lying terminal can spoil a sum, and nobody can tell which."
_SMALL_LIES = (
    "A terminal can lie within the clip, and nobody can tell. A dishonest server can spoil a sum, "
    "or have an honest terminal named as a liar."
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


def _collusion(settings: AnySumSettings) -> str:
    count = settings.keyservers
    servers = f"all {count} key servers" if count > 1 else "the key server"
    text = f"If the collector and {servers} collude, they can read every upload, with no noise."
    if settings.epsilon is not None and not settings.collector_adds_noise:
        text += f" Even without the collector, {servers} can take the noise off what is published."
    return text


def sum_privacy(settings: AnySumSettings, *leaks: str) -> Privacy:
    """`leaks` are the protocol's own."""
    budget, part = None, settings.protected_part
    unit, described = (part.unit, part.described) if part else (WHOLE_USER, "one user's whole data")
    noised = [_TIMING] if part else [_AGAINST_ZEROS, _TIMING]
    if settings.epsilon is not None:
        budget = Budget(
            unit=unit,
            allowance=settings.epsilon,
            delta=settings.delta,
            reserved_delta=settings.pads_delta,
        )
    always = _COHORTS, _collusion(settings), _LIARS if settings.no_proofs else _SMALL_LIES
    trusted: Trusted = "one keyserver" if settings.keyservers > 1 else "keyserver"
    trusted = "one server" if settings.collector_adds_noise else trusted
    return Privacy(
        guarantee="central-dp" if budget else "secure-sum",
        unit=described if budget else "one user's upload, among a round's cohort",
        leaks=(*leaks, *(noised if budget else [_EXACT]), *always),
        budget=budget,
        weaknesses=("small-cohort",) if settings.min_cohort < SAFE_COHORT else (),
        cohort=settings.min_cohort,
        keyservers=settings.keyservers,
        noise=settings.noise if isinstance(settings, SumSettings) and budget else "nobody",
        # Without noise, a collector that picks its cohorts can subtract one sum from another.
        trusts=(trusted,) if budget else (trusted, "collector"),
    )
