"""The public settings of a `mirec` run."""

import math
from typing import Annotated, Literal

from msgspec import Meta

from veilmesh.protocols.core.description import TOP, check_ranges
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.primitives.secure_sum.settings import ExactSumSettings

PAPER = {"factors": 16, "rate": 0.005, "neighbours": "item-cf"}
START_HOPS = 6  # graph sums that shape the first embeddings

_RANGES: dict[str, tuple[float, float]] = {
    "epochs": (1, 1000),
    "refit": (0, 1000),
    "top": TOP,
    "factors": (4, 256),
    "interests": (1, 16),
    "max_length": (2, 200),
    "cohort": (1, 10_000_000),
    "rate": (1e-6, 1),
    "negatives": (1, 100_000),
    "contrast_weight": (0, 100),
    "unit_dropout": (0, 0.9),
}


class MirecSettings(ExactSumSettings, frozen=True, kw_only=True):
    epochs: Annotated[
        int, Meta(description="Passes over all users; the best on validation items is kept")
    ] = 8
    refit: Annotated[
        int, Meta(description="Further epochs from that one, with the validation items put back")
    ] = 3
    top: Annotated[int, Meta(description="Recommendations for each user")] = 10
    factors: Annotated[int, Meta(description="Length of an embedding, a multiple of 4")] = 64
    interests: Annotated[int, Meta(description="Interests of each user")] = 4
    max_length: Annotated[int, Meta(description="Learn from this many of a user's last items")] = 50
    cohort: Annotated[int, Meta(description="Terminals in a round, roughly")] = 256
    rate: Annotated[float, Meta(description="The collector's learning rate")] = 0.01
    negatives: Annotated[
        int, Meta(description="Items in the softmax: a new sample each round, if there are more")
    ] = 1024
    unit_dropout: Annotated[
        float, Meta(description="The share of the network's units that training leaves out")
    ] = 0.4
    start: Annotated[
        Literal["graph", "random"],
        Meta(description="Whether sums over the user-item graph shape the first embeddings"),
    ] = "graph"
    no_global: Annotated[
        bool, Meta(description="Leave out the graph term and its sum in each epoch: an ablation")
    ] = False
    no_contrast: Annotated[
        bool, Meta(description="Leave out augmentation and the contrastive loss: an ablation")
    ] = False
    contrast_weight: Annotated[float, Meta(description="The contrastive loss's weight, β")] = 1.0
    neighbours: Annotated[
        Literal["embedding", "item-cf"],
        Meta(description="Where similar items come from. The summed ItemCF table shows baskets"),
    ] = "embedding"
    rating_above: Annotated[
        float, Meta(description="Where rows have ratings, only those above this count")
    ] = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_ranges(self, _RANGES)
        if self.factors % 4:
            raise InputError(f"factors must be a multiple of 4, not {self.factors}")
        if not math.isfinite(self.rating_above):
            raise InputError(f"rating-above must be finite, not {self.rating_above}")
        if self.cohort < self.min_cohort:
            raise InputError(
                f"cohort must be at least min-cohort, {self.min_cohort}, not {self.cohort}"
            )

    @property
    def contrasts(self) -> bool:
        """One interest has no others to be told from."""
        return not self.no_contrast and self.contrast_weight > 0 and self.interests > 1

    @property
    def sums_pairs(self) -> bool:
        return self.contrasts and self.neighbours == "item-cf"

    @property
    def graph_sums(self) -> int:
        in_epochs = 0 if self.no_global else self.epochs + self.refit
        return START_HOPS * (self.start == "graph") + in_epochs

    @property
    def questions(self) -> int:
        """The census and the finish; an epoch's graph sum, training and validation; the start."""
        return 2 + self.sums_pairs + self.graph_sums + 2 * self.epochs + self.refit

    def rounds_an_epoch(self, users: int) -> int:
        return max(1, min(round(users / self.cohort), users // self.min_cohort))
