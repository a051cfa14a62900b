"""The public settings of a `fesog` run."""

from typing import Annotated, Literal

from msgspec import Meta

from veilmesh.protocols.core.description import TOP, check_ranges
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.primitives.secure_sum.settings import SumSettings

PAPER = {"method": "paper", "epochs": 40}

_USUAL_COHORT = 256
_RANGES: dict[str, tuple[float, float]] = {
    "epochs": (1, 10_000),
    "top": TOP,
    "factors": (1, 128),
    "cohort": (1, 10_000_000),
    "rate": (1e-6, 10),
    "clip": (1e-3, 1000),
    "min_raters": (1, 1_000_000),
    "max_items": (0, 1_000_000),
    "max_embeddings": (0, 100_000),
    "max_friends": (0, 1000),
    "user_penalty": (1e-3, 10_000),
    "item_penalty": (0, 10_000),
    "pseudo_items": (0, 10_000),
    "laplace": (0, 100),
}


class FesogSettings(SumSettings, frozen=True, kw_only=True):
    method: Annotated[
        Literal["secure", "paper"],
        Meta(
            description="Secure aggregation, or the paper's sparse uploads, which protect nothing"
        ),
    ] = "secure"
    epochs: Annotated[int, Meta(description="Rounds that each terminal takes part in")] = 8
    top: Annotated[int, Meta(description="Recommendations for each user")] = 10
    factors: Annotated[int, Meta(description="Length of the user and item embeddings")] = 8
    cohort: Annotated[
        int | None,
        Meta(description="Terminals in a round; by default about 256, or all with an epsilon"),
    ] = None
    rate: Annotated[float, Meta(description="The collector's learning rate")] = 0.1
    clip: Annotated[
        float | None,
        Meta(
            description="A gradient's greatest length: by default 3, which also limits liars. "
            "In the paper's method, its greatest entry: by default 0.3"
        ),
    ] = None
    min_raters: Annotated[
        int, Meta(description="Learn no item with fewer raters (secure method, with no epsilon)")
    ] = 5
    max_items: Annotated[
        int, Meta(description="Only this many items, the most popular, get a bias (secure method)")
    ] = 20_000
    max_embeddings: Annotated[
        int, Meta(description="Only this many of those get an embedding (secure method)")
    ] = 300
    max_friends: Annotated[
        int, Meta(description="Ask at most this many friends for embeddings (secure method)")
    ] = 10
    user_penalty: Annotated[
        float, Meta(description="L2 penalty on a user's embedding (secure method)")
    ] = 15.0
    item_penalty: Annotated[
        float, Meta(description="L2 penalty on an item's embedding (secure method)")
    ] = 10.0
    pseudo_items: Annotated[
        int, Meta(description="Unrated items mixed into each upload (paper's method)")
    ] = 10
    laplace: Annotated[
        float, Meta(description="Noise, as a share of a gradient's mean size (paper's method)")
    ] = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ranges(self, _RANGES)
        if self.method == "paper" and self.epsilon is not None:
            raise InputError("the paper's method has no guarantee, so it takes no epsilon")
        if self.method == "paper" and self.keyservers > 1:
            raise InputError("the paper's method has no secure sum, so it takes no --keyservers")
        if self.method == "secure" and self.cohort is not None and self.cohort < self.min_cohort:
            raise InputError(
                f"cohort must be at least min-cohort, {self.min_cohort}, not {self.cohort}"
            )

    @property
    def bound(self) -> float:
        """`clip`, or its default."""
        return self.clip or (0.3 if self.method == "paper" else 3.0)

    @property
    def shares_embeddings(self) -> bool:
        """Under an epsilon, an embedding would enter friends' gradients uncharged."""
        return self.method == "secure" and self.epsilon is None and self.max_friends > 0

    def rounds_an_epoch(self, users: int) -> int:
        """Sampling earns no privacy here, so under an epsilon more rounds are only more noise."""
        cohort = self.cohort or (_USUAL_COHORT if self.epsilon is None else users)
        most = users // self.min_cohort if self.method == "secure" else users
        return max(1, min(round(users / cohort), most))
