"""The public settings of a clustering run."""

import math
from typing import Annotated

from msgspec import Meta

from veilmesh.protocols.builtin.clustering.noise import Reporters, flip_chance
from veilmesh.protocols.core.description import Settings
from veilmesh.protocols.core.errors import InputError

MIN_EPSILON = 1e-6
MAX_CLUSTERS = 256
DEGREE_SHARE = 0.02  # of lf-gdpr's budget; rows tell of degrees too, and need all they can get
MAX_ROW_NOISE = 32_000_000  # false arcs; bounds the collector's memory, and 8,000 nodes always fit


class ClusteringSettings(Settings, frozen=True, kw_only=True):
    epsilon: Annotated[
        float, Meta(description="Privacy budget of one arc, or one friendship, for the whole run")
    ] = 4.0
    undirected: Annotated[
        bool, Meta(description="Each row is a friendship, and epsilon covers both of its reports")
    ] = False
    clusters: Annotated[
        int | None,
        Meta(description="Find at most this many clusters; by default the protocol chooses"),
    ] = None

    def __post_init__(self) -> None:
        if not MIN_EPSILON <= self.epsilon < math.inf:
            raise InputError(
                f"epsilon must be finite and positive (at least {MIN_EPSILON:g}), "
                f"not {self.epsilon}"
            )
        if self.clusters is not None and self.clusters < 1:
            raise InputError(f"clusters must be at least 1, not {self.clusters}")

    @property
    def reporters(self) -> Reporters:
        return "both ends" if self.undirected else "owner"

    @property
    def reports(self) -> int:
        """How many terminals may each spend their allowance on one row."""
        return 2 if self.reporters == "both ends" else 1

    @property
    def allowance(self) -> float:
        """What one terminal may spend on one column."""
        return self.epsilon / self.reports

    def check_size(self, users: int) -> None:
        """Raise `InputError` if the protocol cannot take a graph this large."""


class DgcSettings(ClusteringSettings, frozen=True, kw_only=True):
    screen: Annotated[
        bool, Meta(description="Set aside answers that look made up; on unless --no-screen")
    ] = True
    one_end: Annotated[
        bool,
        Meta(
            description="With --undirected, one end reports each friendship, with the whole "
            "budget. This trusts the key server"
        ),
    ] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.one_end and not self.undirected:
            raise InputError("--one-end needs --undirected: an arc is known to one end already")

    @property
    def reporters(self) -> Reporters:
        return "one end" if self.one_end else super().reporters


class WholeRowSettings(ClusteringSettings, frozen=True, kw_only=True):
    """For lf-gdpr, whose reports grow with the square of the number of nodes."""

    def check_size(self, users: int) -> None:
        flip = flip_chance((1 - DEGREE_SHARE) * self.allowance)
        if users**2 * flip > MAX_ROW_NOISE:
            raise InputError(
                f"{users:,} nodes are too many for lf-gdpr at epsilon {self.epsilon:g}: their "
                f"whole rows would hold {users**2 * flip / 1e6:,.0f} million false arcs. It takes "
                f"up to {math.isqrt(int(MAX_ROW_NOISE / flip)):,} nodes at this epsilon; use "
                "dgc-ldp or ldpgen for more"
            )
