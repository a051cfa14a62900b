"""The public settings of a `cdmf` run."""

from typing import Annotated, Literal

from msgspec import Meta

from veilmesh.protocols.core.description import TOP, Settings, check_ranges
from veilmesh.protocols.core.errors import InputError

SLOT_BITS = 80
MIN_RATE = 1e-4  # below it, an error times the rate is lost in rounding
USUAL_COHORT = 5  # a host must choose to allow a smaller one

PAPER = {
    "walk": "tree",
    "walk_steps": 4,
    "walk_width": 2,
    "candidates": 300,
    "init": "random",
    "ranking": "plain",
    "epochs": 180,
    "user_rate": 0.1,
    "public_rate": 0.1,
    "private_rate": 0.1,
}

_RANGES: dict[str, tuple[float, float]] = {
    "epochs": (1, 10_000),
    "top": TOP,
    "negatives": (0, 100),
    "walk_steps": (1, 32),
    "walk_width": (1, 32),
    "min_cohort": (2, 1_000_000),
    "user_rate": (MIN_RATE, 1),
    "public_rate": (MIN_RATE, 1),
    "private_rate": (MIN_RATE, 1),
    "user_penalty": (0, 1),
    "public_penalty": (0, 1),
    "private_penalty": (0, 1),
    "insecure_key_bits": (256, 2046),
}


class CdmfSettings(Settings, frozen=True, kw_only=True):
    epochs: Annotated[int, Meta(description="Passes over each user's places")] = 2
    top: Annotated[int, Meta(description="Recommendations for each user")] = 10
    factors: Annotated[int, Meta(description="Length of the user and place vectors")] = 10
    negatives: Annotated[
        int, Meta(description="Unvisited places sampled for each visited one, each epoch")
    ] = 3
    candidates: Annotated[
        int | Literal["all"],
        Meta(
            description="Learn and rank only this many places nearest the user, or all the city's"
        ),
    ] = "all"
    init: Annotated[
        Literal["geo", "random"],
        Meta(description="Start from the districts a user visits, or from small random values"),
    ] = "geo"
    ranking: Annotated[
        Literal["blended", "plain"],
        Meta(description="Weigh the scores by closeness to the user's own places, or leave them"),
    ] = "blended"
    sharing: Annotated[
        Literal["both", "local", "global"],
        Meta(
            description="local sends no gradients (LCDMF); global keeps no private vectors (GCDMF)"
        ),
    ] = "both"
    walk: Annotated[
        Literal["tour", "tree"],
        Meta(description="Gradients travel as one padded sum, or labelled to a few random friends"),
    ] = "tour"
    walk_steps: Annotated[int, Meta(description="Steps of a tree walk")] = 4
    walk_width: Annotated[int, Meta(description="Friends reached at each step of a tree walk")] = 2
    min_cohort: Annotated[int, Meta(description="Fewest users whose sum a tour may release")] = (
        USUAL_COHORT
    )
    user_rate: Annotated[
        float | None,
        Meta(description="Learning rate of user vectors; by default about 0.3 / places visited"),
    ] = None
    public_rate: Annotated[
        float | None,
        Meta(description="Learning rate of public place vectors; by default 2 / users in the city"),
    ] = None
    private_rate: Annotated[float, Meta(description="Learning rate of private place vectors")] = (
        0.02
    )
    user_penalty: Annotated[float, Meta(description="L2 penalty on user vectors")] = 0.1
    public_penalty: Annotated[float, Meta(description="L2 penalty on public place vectors")] = 0.1
    private_penalty: Annotated[float, Meta(description="L2 penalty on private place vectors")] = 0.1
    plaintext: Annotated[
        bool, Meta(description="The same messages with no cipher: fast, and protects nothing")
    ] = False
    key: Annotated[
        Literal["subgroup", "standard"],
        Meta(description="subgroup is faster, and adds the hidden-subgroup assumption"),
    ] = "subgroup"
    key_bits: Annotated[int, Meta(description="Length of the key: 2048, 3072 or 4096")] = 2048
    insecure_key_bits: Annotated[
        int | None, Meta(description="Use a key this short, which can be broken; for tests")
    ] = None

    def __post_init__(self) -> None:
        check_ranges(self, _RANGES)
        if self.key_bits not in (2048, 3072, 4096):
            raise InputError(
                f"key-bits must be 2048, 3072 or 4096, not {self.key_bits}; "
                "shorter keys need --insecure-key-bits"
            )
        if self.modulus_bits % 2:
            raise InputError(f"insecure-key-bits must be even, not {self.modulus_bits}")
        if self.candidates != "all" and self.candidates < 1:
            raise InputError(f"candidates must be at least 1, or all, not {self.candidates}")
        most = (self.modulus_bits - 2) // SLOT_BITS
        if not 1 <= self.factors <= most:
            raise InputError(
                f"factors must be from 1 to {most} with a {self.modulus_bits}-bit key, "
                f"not {self.factors}"
            )

    @property
    def modulus_bits(self) -> int:
        return self.insecure_key_bits or self.key_bits

    @property
    def route(self) -> Literal["tour", "tree"] | None:
        """How gradients travel, if they do."""
        return None if self.sharing == "local" else self.walk
