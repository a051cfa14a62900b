"""The options that a run takes, whatever its protocol."""

import math
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from veilmesh.protocols.core.description import check_ranges
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.primitives.holdout.settings import DEFAULT_EPSILON
from veilmesh.protocols.primitives.secure_sum.settings import EPSILONS
from veilmesh.sim.options.columns import (
    COLUMNS_HELP,
    DATE_ORDER_HELP,
    LAYOUT_HELP,
    SKIP_HELP,
    parse_columns,
    parse_layouts,
)

LONGEST_WAIT_S = 1e6
MOST_CORES = 4096
MOST_FOLDS = 100
HOLDOUT_OPTIONS = ("holdout", "holdout_epsilon", "holdout_cohort")  # of `submit`
FIXED_BY_PARTNER = {"hosts": 2, "quorum": 1.0, "dropout": 0.0}

Patience = Annotated[
    float, Meta(description="Seconds of silence after which a process counts as lost.")
]


class Options(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What every run takes, whatever its cluster."""

    out: Annotated[
        Path | None, Meta(description="Where results go. Default: a new folder under runs/.")
    ] = None
    overwrite: Annotated[bool, Meta(description="Replace results that are already there.")] = False
    data_pictures: Annotated[
        bool, Meta(description="Draw the report's pictures of raw data. On by default.")
    ] = True
    items: Annotated[Path | None, Meta(description="The public catalogue of items.")] = None
    scale: Annotated[
        str | None, Meta(description="The public scale of ratings, as LOW:HIGH, such as 1:5.")
    ] = None
    friends: Annotated[Path | None, Meta(description="A table of user, friend.")] = None
    partner: Annotated[
        Path | None, Meta(description="The other organisation's table: user, then features.")
    ] = None
    labels: Annotated[Path | None, Meta(description="True clusters to score against.")] = None
    test: Annotated[Path | None, Meta(description="Held-out rows to score against.")] = None
    columns: Annotated[str | None, Meta(description=COLUMNS_HELP)] = None
    layout: Annotated[str | None, Meta(description=LAYOUT_HELP)] = None
    skip_bad_rows: Annotated[bool, Meta(description=SKIP_HELP)] = False
    date_order: Annotated[Literal["dmy", "mdy"] | None, Meta(description=DATE_ORDER_HELP)] = None
    preset: Annotated[
        str | None, Meta(description="'paper': the published settings, not the tuned defaults.")
    ] = None
    topology: Annotated[
        str | None,
        Meta(
            description="Who may talk to whom: complete, ring, small-world, scale-free or "
            "geographic, with :N for about N friends each, or a file of friends."
        ),
    ] = None
    quorum: Annotated[float, Meta(description="The share of terminals a round needs.")] = 0.5
    deadline: Annotated[
        float, Meta(description="Seconds for any answer, besides the time that its work needs.")
    ] = 120.0
    patience: Patience = 15.0
    timeout: Annotated[float, Meta(description="Seconds for the whole run.")] = 86_400.0

    def __post_init__(self) -> None:
        parse_columns(self.columns)
        parse_layouts(self.layout)
        if not 0 < self.quorum <= 1:
            raise InputError(f"--quorum must be above 0 and at most 1, not {self.quorum:g}")
        for name in ("deadline", "patience", "timeout"):
            seconds = getattr(self, name)
            if not (math.isfinite(seconds) and 0.1 <= seconds <= LONGEST_WAIT_S):
                raise InputError(
                    f"--{name} must be 0.1 to {LONGEST_WAIT_S:,.0f} s, not {seconds:g}"
                )


class RunOptions(Options, frozen=True, kw_only=True):
    """With those of a cluster that is made for the run."""

    holdout: Annotated[
        float | None,
        Meta(description="Hold out this share of each user's items, to score against."),
    ] = None
    folds: Annotated[
        int | None,
        Meta(
            description="Hold out one of this many parts of each user's items. The seed picks it."
        ),
    ] = None
    common_split: Annotated[
        bool | None,
        Meta(
            description="Draw --holdout as `compare` does across tasks: the same for any protocol."
        ),
    ] = None
    sampled_negatives: Annotated[
        int | None,
        Meta(description="Also rank among this many random items only: an easier test."),
    ] = None
    central: Annotated[
        bool, Meta(description="Train in one process: nothing is private, and nothing is sent.")
    ] = False
    device: Annotated[
        str | None, Meta(description="Where --central trains, as torch names it. Default: cpu.")
    ] = None
    seed: Annotated[
        int | None, Meta(description="Make the run repeatable. A seeded run protects no one.")
    ] = None
    engine: Annotated[
        Literal["processes", "virtual", "dask"],
        Meta(description="Real processes, one process on a virtual clock, or a Dask cluster."),
    ] = "processes"
    scheduler: Annotated[str | None, Meta(description="The Dask scheduler's address.")] = None
    cores: Annotated[
        int | None,
        Meta(description="Cores of the virtual machine. Default: as here."),
    ] = None
    slowdown: Annotated[
        float | None,
        Meta(description="Multiplies the virtual machine's CPU times. `bench latency` fits it."),
    ] = None
    hosts: Annotated[
        int | Literal["all"] | None,
        Meta(
            description="Host processes, or 'all' for one a user. Default: one a core, 2 or more."
        ),
    ] = None
    links: Annotated[
        str | None, Meta(description="Each terminal's link: lan, wan, mobile or a TOML file.")
    ] = None
    relay: Annotated[
        bool, Meta(description="Make every terminal outbound-only: the collector relays to it.")
    ] = False
    dropout: Annotated[
        float, Meta(description="The share of terminals that vanish for good during the run.")
    ] = 0.0
    churn: Annotated[
        float, Meta(description="The share of the time that each terminal is offline.")
    ] = 0.0
    outage: Annotated[float, Meta(description="Seconds that a spell offline lasts.")] = 5.0
    adversary: Annotated[
        str | None,
        Meta(
            description="NAME[:SHARE]: run once clean and once under this adversary. "
            "'veilmesh attack --list' names them; your own is module.Class."
        ),
    ] = None
    record: Annotated[
        bool, Meta(description="Keep what each role saw, secrets included, beside the results.")
    ] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("dropout", "churn"):
            if not 0 <= (share := getattr(self, name)) < 1:
                raise InputError(f"--{name} is a share, at least 0 and below 1, not {share:g}")
        if not 0.01 <= self.outage <= LONGEST_WAIT_S:
            raise InputError(
                f"--outage must be 0.01 to {LONGEST_WAIT_S:,.0f} s, not {self.outage:g}"
            )
        if self.folds is not None and not 2 <= self.folds <= MOST_FOLDS:
            raise InputError(f"--folds must be 2 to {MOST_FOLDS}, not {self.folds}")
        if self.folds is not None and (self.test is not None or self.holdout is not None):
            raise InputError("--folds makes the test rows, so leave out --test and --holdout")
        if self.device is not None and not self.central:
            raise InputError("--device goes with --central: terminals train on their CPUs")
        if (self.engine == "dask") != (self.scheduler is not None):
            raise InputError("--engine dask and --scheduler ADDRESS go together")
        if self.adversary is not None and self.engine == "dask":
            raise InputError("--adversary stays on this machine: use --engine processes or virtual")
        if self.record and self.engine == "dask":
            raise InputError("--record needs every role on this machine: leave out --engine dask")
        if self.cores is not None and self.engine != "virtual":
            raise InputError("--cores sets what --engine virtual models; real runs use all cores")
        if self.cores is not None and not 1 <= self.cores <= MOST_CORES:
            raise InputError(f"--cores must be 1 to {MOST_CORES:,}, not {self.cores}")
        if self.slowdown is not None and self.engine != "virtual":
            raise InputError("--slowdown sets what --engine virtual models")
        if self.slowdown is not None and not 0.01 <= self.slowdown <= 100:
            raise InputError(f"--slowdown must be 0.01 to 100, not {self.slowdown}")
        if isinstance(self.hosts, int) and self.hosts < 1:
            raise InputError(f"--hosts must be at least 1, or 'all', not {self.hosts}")
        if self.seed is not None and not 0 <= self.seed < 2**63:
            raise InputError(f"--seed must be from 0 to 2^63 - 1, not {self.seed}")


class SubmitOptions(Options, frozen=True, kw_only=True):
    """With those of a standing cluster, whose processes may take a while to come back."""

    patience: Patience = 60.0
    score_with: Annotated[
        Path | None,
        Meta(description="The whole table, for an experimenter who has it and wants scores."),
    ] = None
    holdout: Annotated[
        float | None,
        Meta(
            description="Have each terminal hold out this share of its items, and score itself "
            "on them. A noised sum gives the means."
        ),
    ] = None
    holdout_epsilon: Annotated[
        float | None,
        Meta(
            description="What that sum costs of each user's budget, on top of the run. "
            f"Default: {DEFAULT_EPSILON:g}."
        ),
    ] = None
    holdout_cohort: Annotated[
        int | None,
        Meta(description="The fewest uploads in that sum. Default: as --min-cohort, or 5."),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in HOLDOUT_OPTIONS[1:]:
            if self.holdout is None and getattr(self, name) is not None:
                raise InputError(f"{flag(name)} goes with --holdout")
        check_ranges(self, {"holdout_epsilon": EPSILONS, "holdout_cohort": (1, 1_000_000_000)})
        if self.holdout is not None and (self.score_with or self.test):
            raise InputError(
                "with --holdout the terminals score themselves: leave out --score-with and --test"
            )


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")
