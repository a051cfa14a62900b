"""The public settings of an `mpa-frf` run."""

import math
from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import force_setattr

from veilmesh.protocols.core.description import Settings, check_ranges
from veilmesh.protocols.core.errors import InputError

PAPER = {"groups": 2, "eta": 0.8, "gamma": 0.2, "popularity": 0.0}

_RANGES: dict[str, tuple[float, float]] = {
    "epsilon": (1e-3, 1e6),
    "top": (1, 1000),
    "groups": (2, 16),
    "eta": (0, 1),
    "gamma": (0, 1),
    "popularity": (0, 1),
    "trees": (1, 200),
    "depth": (1, 8),
    "leaf": (1, 1000),
    "insecure_key_bits": (256, 2046),
    "vertical_trees": (1, 200),
    "vertical_depth": (1, 8),
    "buckets": (2, 64),
}


class MpaFrfSettings(Settings, frozen=True, kw_only=True):
    method: Annotated[
        Literal["full", "static", "own", "forest"] | None,
        Meta(
            description="By default full: MPA-FRF. Its paper compares it with groups from static "
            "columns (stc-MPA-FRF), own preferences only (PA-FRF), or a plain forest's votes"
        ),
    ] = None
    epsilon: Annotated[
        float | None,
        Meta(
            description="Privacy budget of each of the partner's rows: it sends one randomised "
            "cell for each shared user, and A grows the forest alone"
        ),
    ] = None
    cell_columns: Annotated[
        str | list[str] | None,
        Meta(
            description="With --epsilon, the partner's columns that decide a cell; by default all"
        ),
    ] = None
    top: Annotated[int, Meta(description="Recommendations for each user")] = 10
    like: Annotated[
        float | None,
        Meta(description="The lowest rating that is a like; by default the scale's top quarter"),
    ] = None
    groups: Annotated[int, Meta(description="Groups of users with like tastes")] = 4
    eta: Annotated[float, Meta(description="The group's share in an attribute's weight")] = 0.2
    gamma: Annotated[float, Meta(description="The group's share in a value's liking")] = 0.2
    popularity: Annotated[
        float, Meta(description="The share of the score that is popularity within the group")
    ] = 0.35
    tune: Annotated[
        bool, Meta(description="Choose eta, gamma and popularity on held-out training rows")
    ] = False
    trees: Annotated[int, Meta(description="Trees in each user's and group's forest")] = 45
    depth: Annotated[int, Meta(description="Their greatest depth")] = 5
    leaf: Annotated[
        int, Meta(description="Their fewest samples in a leaf; less for users with few likes")
    ] = 5

    key_bits: Annotated[
        Literal[2048, 3072, 4096], Meta(description="Length of A's Paillier key")
    ] = 2048
    key: Annotated[
        Literal["subgroup", "standard"],
        Meta(description="subgroup is faster, and adds the hidden-subgroup assumption"),
    ] = "subgroup"
    insecure_key_bits: Annotated[
        int | None, Meta(description="Use a key this short, which can be broken; for tests")
    ] = None
    plaintext: Annotated[
        bool, Meta(description="The same messages with no cipher: B reads the labels")
    ] = False
    target_domain: Annotated[
        str | None, Meta(description="The partner keeps only the columns most like this one")
    ] = None
    static: Annotated[
        str | list[str] | None,
        Meta(description="Group by these columns of the partner's, as --method static"),
    ] = None
    vertical_trees: Annotated[int, Meta(description="Trees in the vertical forest")] = 40
    vertical_depth: Annotated[int, Meta(description="Their greatest depth")] = 4
    own_features: Annotated[
        bool,
        Meta(
            description="Split on A's features too, as by default: more accurate, and B sees more"
        ),
    ] = True
    buckets: Annotated[
        int,
        Meta(description="Buckets for each feature in its histograms; with --epsilon, also cells"),
    ] = 8

    def __post_init__(self) -> None:
        check_ranges(self, _RANGES)
        if self.method is None:
            force_setattr(self, "method", "static" if self.static else "full")
        if self.modulus_bits % 2:
            raise InputError(f"--insecure-key-bits must be even, not {self.modulus_bits}")
        if self.like is not None and not math.isfinite(self.like):
            raise InputError(f"like must be a rating, not {self.like}")
        if self.tune and not self.uses_groups:
            raise InputError(f"--method {self.method} mixes in no group, so it has nothing to tune")
        self._check_epsilon()

    def _check_epsilon(self) -> None:
        if self.epsilon is None:
            if self.cell_columns:
                raise InputError("--cell-columns needs --epsilon")
        elif not self.uses_groups:
            raise InputError(
                f"--method {self.method} asks the partner nothing, so has no --epsilon"
            )
        elif self.method == "static" or self.static or self.target_domain is not None:
            raise InputError(
                "--epsilon cannot cover --static or --target-domain, which are fitted to all of "
                "the partner's rows; choose its columns with --cell-columns"
            )

    @property
    def modulus_bits(self) -> int:
        return self.insecure_key_bits or self.key_bits

    @property
    def uses_groups(self) -> bool:
        """Without groups, A needs nothing from its partner."""
        return self.method in ("full", "static")
