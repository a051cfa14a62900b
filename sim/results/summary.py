"""The typed form of `result.json`."""

from typing import Any, Literal

import msgspec

from veilmesh.protocols.core.task import ERROR_METRIC
from veilmesh.sim.results.attack import Attack

FORMAT = 1
CENTRAL = "central"  # the engine, and the role, of a run with no network
CONFIDENCE = 0.95  # of a verdict's interval
NO_NOISE = "no-noise"  # the baseline that is the protocol's own method, on exact answers
OURS = "veilmesh"  # as `claimed_by`
RELAY_LEAK = (
    "Some peers were reached through the collector's relay. It cannot read what it carries, but "
    "sees who talks to whom, when, and the size of each message, the operator's calls included."
)
SEED_LEAK = (
    "This run was seeded, so it is an experiment and protects no one: "
    "whoever knows the seed can replay its noise, masks and keys."
)


def lower_is_better(metric: str) -> bool:
    return ERROR_METRIC.fullmatch(metric) is not None


class Process(msgspec.Struct, frozen=True, kw_only=True):
    role: str  # keyserver, collector or host
    name: str
    pid: int
    cpu_s: float
    peak_rss_bytes: int
    restarts: int = 0


class Terminals(msgspec.Struct, frozen=True, kw_only=True):
    enrolled: int
    finished: int
    dropped: int
    refused: int
    returned: int = 0  # of those that finished, how many missed a round on the way
    missing: dict[str, str] = {}  # why each user who missed a round first did so
    rejected: list[str] = []  # the users whose proofs failed; those uploads were left out
    organisations: bool = False  # whether the terminals are the organisations A and B, not users


class ScoringSpent(msgspec.Struct, frozen=True, kw_only=True):
    """What `submit --holdout` cost, in central differential privacy."""

    unit: str
    epsilon: float
    delta: float
    trusts: list[str]


class PrivacySpent(msgspec.Struct, frozen=True, kw_only=True):
    guarantee: str
    unit: str
    epsilon: float | None  # read back from the ledgers; None without differential privacy
    delta: float | None
    leaks: list[str]
    weaknesses: list[str] = []  # what a peer's policy had to allow, such as "plaintext"
    claimed_by: str | None = None  # the package whose word all this is; early results lack it
    trusts: list[str] | None = None  # who must be honest, if the protocol says
    holdout: ScoringSpent | None = None  # `epsilon` and `delta` include it, unless they are None


class Verdict(msgspec.Struct, frozen=True, kw_only=True):
    """The protocol's score less a baseline's, whichever way the metric runs, and its interval."""

    difference: float
    ci_low: float
    ci_high: float
    verdict: Literal["better", "level", "worse"]


class Scored(msgspec.Struct, frozen=True, kw_only=True):
    """Whom the protocol and its baselines were all scored on."""

    unit: str  # user or node
    count: int
    lost: int = 0  # further users with test rows, who got no output
    with_lost: float | None = None  # the headline metric, had those counted as unserved


class Interval(msgspec.Struct, frozen=True, kw_only=True):
    ci_low: float
    ci_high: float


class Holdout(msgspec.Struct, frozen=True, kw_only=True):
    """The terminals scored themselves, so the result's scores are noised estimates."""

    noised: bool = True
    share: float
    split: str  # lot, coin or time
    needed: int  # the fewest scored users from whom anything can be told
    conclusive: bool = False  # if not, the scores are noise, and each interval is the whole range
    uploads: int = 0  # exact, and 0 if the sum failed
    users: int | None = None  # who had something to score; noised
    users_interval: Interval | None = None
    quality: Interval | None = None
    baselines: dict[str, Interval] = {}


class PerTerminal(msgspec.Struct, frozen=True, kw_only=True):
    p50: int
    max: int


class Traffic(msgspec.Struct, frozen=True, kw_only=True):
    """`wire_bytes` crossed sockets. The rest count as if each terminal were its own device."""

    wire_bytes: int
    messages: int
    by_link: dict[str, int]
    by_type: dict[str, int]
    per_terminal_bytes: PerTerminal


class Round(msgspec.Struct, frozen=True, kw_only=True):
    """How long the terminals asked in one round took to answer the collector."""

    name: str
    p50_ms: float
    p99_ms: float
    round: int = 0
    asked: int = 0
    answered: int = 0
    start_s: float = 0.0
    duration_s: float = 0.0


class Time(msgspec.Struct, frozen=True, kw_only=True):
    wall_s: float
    network_s: float
    rounds: list[Round]


class Data(msgspec.Struct, frozen=True, kw_only=True):
    """What was understood of a table. Counts are of the rows that were kept."""

    source: str
    rows: int
    dropped: dict[str, int]  # rows left out, by reason
    columns: dict[str, str | int] = {}  # the header taken for each, or its position from 1
    unused: list[str | int] = []  # the other columns, likewise
    counts: dict[str, int] = {}  # users and items; for a graph, nodes and arcs or friendships
    held_out: int = 0  # those of the dropped rows that --holdout set aside
    side: "dict[str, Data]" = {}  # the run's other tables, by option: labels, test, items...


class Conditions(msgspec.Struct, frozen=True, kw_only=True):
    """With the settings and the seed, all that a virtual run needs to be replayed."""

    hosts: int
    quorum: float
    deadline: float
    patience: float
    cores: int | None = None  # modelled, on the virtual engine
    slowdown: float | None = None  # likewise
    topology: str | None = None
    links: dict[str, Any] | None = None  # the whole profile
    dropout: float = 0.0
    churn: float = 0.0
    outage: float | None = None
    relay: bool = False  # whether any host was outbound-only


class Device(msgspec.Struct, frozen=True, kw_only=True):
    """What one user's own device would pay. `Traffic.per_terminal_bytes` is its messages alone."""

    bytes: PerTerminal | None = None  # all that it would send and receive; None if not counted
    setup_bytes: PerTerminal | None = None  # the part of that before the first round
    cpu_s: float | None = None  # these hosts' measured CPU over their terminals; None if unmeasured
    hosts: int = 0  # the honest ones that gave an account
    terminals: int = 0


class Input(msgspec.Struct, frozen=True, kw_only=True):
    option: str  # "data" for the main table
    path: str
    sha256: str | None  # None for a pipe or a graph in memory


class Recipe(msgspec.Struct, frozen=True, kw_only=True):
    command: str  # quoted for a shell, in the run's working directory
    inputs: list[Input]
    caveats: list[str]  # why it may not give the same output


class Summary(msgspec.Struct, frozen=True, kw_only=True):
    """Everything in `result.json`."""

    format: int = FORMAT
    protocol: str
    engine: str
    seed: int | None
    settings: dict[str, Any]
    processes: list[Process]
    terminals: Terminals
    quality: dict[str, float]  # the headline metric comes first
    baselines: dict[str, dict[str, float]]
    verdicts: dict[str, Verdict] = {}  # on the headline metric, by baseline
    scored: Scored | None = None
    holdout: Holdout | None = None
    privacy: PrivacySpent
    traffic: Traffic
    time: Time
    work: dict[str, int]
    data: Data | None = None  # None on a standing cluster, whose operator sees no data
    conditions: Conditions | None = None
    attack: Attack | None = None
    notes: list[str] = []
    warnings: list[str] = []  # those of the notes that a reader must not miss
    versions: dict[str, str] = {}
    about: str = ""  # what the protocol does
    own_task: str | None = None  # the name of the task, if the protocol brought its own
    device: Device | None = None
    recipe: Recipe | None = None
