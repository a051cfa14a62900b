"""The public settings of a dp-mf run."""

from typing import Annotated, Literal

from msgspec import Meta

from veilmesh.protocols.core.description import TOP, Settings, check_ranges
from veilmesh.protocols.core.errors import InputError

PAPER = {"solver": "sgd", "epochs": 30, "refit": False}

_RANGES = {
    "epsilon": (1e-6, 1e6),
    "factors": (1, 64),
    "epochs": (1, 1000),
    "top": TOP,
    "clip": (0.001, 1),
    "rate": (1e-6, 1),
    "regulariser": (0, 100),
    "views_cap": (1, 1e9),
    "watched_cap": (1e-6, 1e9),
    "pauses_cap": (1, 1e9),
}
_PAPER_RATE_AND_REGULARISER = {"input": (0.02, 0.1), "gradient": (0.01, 0.05)}


class DpmfSettings(Settings, frozen=True, kw_only=True):
    epsilon: Annotated[
        float, Meta(description="Privacy budget of one rating's value, for the whole run")
    ] = 1.0
    perturb: Annotated[
        Literal["input", "gradient"],
        Meta(description="Add noise once to each rating, or in every epoch to its error"),
    ] = "input"
    factors: Annotated[int, Meta(description="The rank of the factorisation")] = 3
    bias: Annotated[
        bool, Meta(description="Learn a mean, and biases of users and items. On by default")
    ] = True
    epochs: Annotated[
        int, Meta(description="Passes over the ratings; with --perturb gradient, each is a round")
    ] = 5
    refit: Annotated[
        bool,
        Meta(description="Terminals refit their own part on their exact ratings. On by default"),
    ] = True
    clip: Annotated[
        float,
        Meta(description="With --perturb gradient: the largest error, as a share of the scale"),
    ] = 0.1
    solver: Annotated[
        Literal["ridge", "sgd"],
        Meta(description="Least squares that allow for the noise, or the paper's descent"),
    ] = "ridge"
    rate: Annotated[
        float | None,
        Meta(description="Of --solver sgd. Default: 0.02 for input, 0.01 for gradient"),
    ] = None
    regulariser: Annotated[
        float | None, Meta(description="Of --solver sgd. Default: 0.1 for input, 0.05 for gradient")
    ] = None
    negatives: Annotated[
        Literal["none", "thompson", "uniform"],
        Meta(description="Match each rating with a lowest one, of an unseen item of its course"),
    ] = "none"
    views_cap: Annotated[
        float, Meta(description="In an activity log, the views that count as 1")
    ] = 5
    watched_cap: Annotated[
        float, Meta(description="The share watched that counts as 1; 100 for percentages")
    ] = 1
    pauses_cap: Annotated[float, Meta(description="The pauses and seeks that count as 1")] = 10
    top: Annotated[int, Meta(description="Recommendations for each user")] = 10

    def __post_init__(self) -> None:
        check_ranges(self, _RANGES)
        if self.solver != "sgd" and (self.rate, self.regulariser) != (None, None):
            raise InputError("--rate and --regulariser belong to --solver sgd")

    @property
    def releases(self) -> int:
        """How often a terminal reports on each rating."""
        return self.epochs if self.perturb == "gradient" else 1

    @property
    def rate_and_regulariser(self) -> tuple[float, float]:
        rate, regulariser = _PAPER_RATE_AND_REGULARISER[self.perturb]
        return self.rate or rate, regulariser if self.regulariser is None else self.regulariser

    @property
    def sends_portions(self) -> bool:
        """Whether a terminal needs more from the collector than the public model."""
        return not self.refit or self.negatives != "none"
