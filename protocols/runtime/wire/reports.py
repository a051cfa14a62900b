"""What roles tell the operator about a run."""

from veilmesh.protocols.core.arithmetic import Arithmetic
from veilmesh.protocols.core.records import Record
from veilmesh.protocols.runtime.wire.meter import Meter


class RoundTiming(Record, frozen=True, kw_only=True):
    name: str
    round: int
    asked: int
    answered: int
    start_s: float
    duration_s: float
    p50_ms: float
    p99_ms: float


class Absence(Record, frozen=True, kw_only=True):
    reason: str
    refused: bool = False
    held_up: bool = False  # it refused because somebody else did not answer it
    disproved: bool = False  # its answer failed its proof


class Tally(Record, frozen=True, kw_only=True):
    """The noised sum of the terminals' scores on their held-out rows, or why there is none."""

    total: list[float] = []
    uploads: int = 0
    failure: str | None = None


class Outcome(Record, frozen=True, kw_only=True):
    """The collector's result."""

    failure: str | None
    output: bytes
    notes: list[str]
    rounds: list[RoundTiming]
    absences: dict[int, Absence]  # the first round that each terminal missed
    network_s: float
    returned: list[int] = []  # those of them who answered the last round that they were asked
    began: bool = True  # if not, no terminal was asked anything, or charged
    rejected: list[int] = []  # the terminals whose answer failed its proof, in any round
    tally: Tally | None = None


class ProcessStats(Record, frozen=True, kw_only=True):
    """One process's costs. It goes straight to the operator: message sizes can be telling."""

    meter: Meter
    pid: int
    peak_rss_bytes: int
    most_spent: float  # the largest ledger entry for the run among its terminals
    seeded: bool
    arithmetic: Arithmetic | None = None
    undelivered: list[int] = []  # its terminals that failed, or were too slow, to leave an output
    handshake_bytes: int = 0  # both ways, for one TLS link
    scoring_spent: float = 0.0  # as `most_spent`, for the entry that pays for --holdout
