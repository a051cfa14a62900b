"""Every frame that crosses a link. Each is a msgpack array that starts with its tag."""

from typing import Annotated, TypeAlias

import msgspec

from veilmesh.protocols.core.records import Message
from veilmesh.protocols.runtime.wire.parts import PartSignatures
from veilmesh.protocols.runtime.wire.plan import Member, RunId, SignedPlan
from veilmesh.protocols.runtime.wire.reports import Outcome, ProcessStats
from veilmesh.protocols.runtime.wire.revocation import SignedLists
from veilmesh.protocols.runtime.wire.status import ServerStatus

WIRE_VERSION = 3
TAG_BYTES = 8
REASON_LIMIT = 500
LONGEST_REST_S = 3600

Label = Annotated[str, msgspec.Meta(max_length=128)]
Reason = Annotated[str, msgspec.Meta(max_length=REASON_LIMIT)]


class Frame(msgspec.Struct, frozen=True, array_like=True, gc=False, forbid_unknown_fields=True):
    """Surplus fields are refused: a small body would otherwise keep a padded frame in memory."""


# The link itself.


class Hello(Frame, frozen=True, tag=0):
    """Between hosts it carries a fresh X25519 key, signed with the certificate's key."""

    version: int
    key_share: bytes = b""
    signature: bytes = b""


class Beat(Frame, frozen=True, tag=1):
    pass


class Chunk(Frame, frozen=True, tag=2):
    last: bool
    data: bytes


class Sealed(Frame, frozen=True, tag=3):
    counter: bytes
    box: bytes


# Protocol messages.


class Ask(Frame, frozen=True, tag=4):
    run: str
    round: int
    step: Label
    sender: int
    recipients: bytes
    post: bool  # for the recipient's `receive`, rather than for a handler
    kind: Label
    body: msgspec.Raw


class Answer(Frame, frozen=True, tag=5):
    run: str
    round: int
    step: Label
    sender: int
    recipient: int
    tag: bytes  # the start of the question's digest
    kind: Label
    body: msgspec.Raw


class Refusal(Message, frozen=True, omit_defaults=True):
    """The answer of a party that will not, or cannot, give the expected one."""

    reason: Reason
    held_up: bool = False


class Offline(Message, frozen=True):
    """A host's word for one of its terminals that it has lost."""

    reason: Reason


# Control. Each of these is sent again on a new link, so none needs an acknowledgement.


class Enrol(Frame, frozen=True, tag=6):
    """Host to key server."""

    member: Member


class RosterQuery(Frame, frozen=True, tag=7):
    """Operator to key server."""


class Roster(Frame, frozen=True, tag=8):
    members: list[Member]


class Submit(Frame, frozen=True, tag=9):
    """Operator to collector: start this run, or follow it if it has started."""

    plan: SignedPlan
    parts: PartSignatures = msgspec.field(default_factory=PartSignatures)


class Progress(Frame, frozen=True, tag=10):
    text: str


class Finished(Frame, frozen=True, tag=11):
    outcome: Outcome


class Prepare(Frame, frozen=True, tag=12):
    """Collector to hosts and key server. It ends any other run."""

    plan: SignedPlan


class Ready(Frame, frozen=True, tag=13):
    run: RunId
    declined: Reason | None = None
    unable: dict[Reason, list[int]] = {}  # terminals whose ledgers cannot pay for the run
    rationed: bool = False  # whether the run, though it has no budget, uses up what policy allows


class Go(Frame, frozen=True, tag=14):
    run: RunId


class Idle(Frame, frozen=True, tag=15):
    """Collector to hosts and key server: no run of theirs is under way."""


class StatsQuery(Frame, frozen=True, tag=16):
    """Operator to any role. It ends the run there."""

    run: RunId
    issued: float = 0.0  # as in its plan, which the role may never have seen


class StatsReply(Frame, frozen=True, tag=17):
    stats: ProcessStats | None


class HealthQuery(Frame, frozen=True, tag=18):
    """From a process that holds the role's own credentials."""


class Health(Frame, frozen=True, tag=19):
    waiting_for: list[str]
    unreadable: list[str] = []


# Hosts that only call out.


class Rest(Frame, frozen=True, tag=20):
    """Host to server, which echoes it: no heartbeats for this long, or until any other frame."""

    seconds: Annotated[int, msgspec.Meta(ge=1, le=LONGEST_REST_S)]


class CircuitFrame(Frame, frozen=True):
    """To or from the relay, about one of the byte streams that it carries."""

    circuit: Annotated[int, msgspec.Meta(ge=0)]  # its number on this link; the relay's are odd


class Open(CircuitFrame, frozen=True, tag=21):
    name: Label  # of the other end. Only the handshake inside the circuit proves it
    by_operator: bool  # so that its bytes are no part of a run's


class Carry(CircuitFrame, frozen=True, tag=22):
    data: Annotated[bytes, msgspec.Meta(min_length=1)]


class Credit(CircuitFrame, frozen=True, tag=23):
    """From the relay: this many more bytes may be sent."""

    size: Annotated[int, msgspec.Meta(ge=1)]


class Quiet(CircuitFrame, frozen=True, tag=24):
    """From the relay: the other end's heartbeats have stopped, or are back."""

    is_quiet: bool


class Close(CircuitFrame, frozen=True, tag=25):
    reason: Reason = ""


# Looking on. None of these changes anything.


class StatusQuery(Frame, frozen=True, tag=40):
    """Operator to a server."""


class StatusReply(Frame, frozen=True, tag=41):
    status: ServerStatus


class Rehearse(Frame, frozen=True, tag=42):
    """Operator to any role, which answers `Ready` as if the run were real, and begins nothing.

    It has the bytes of a `SignedPlan` and no signature, so nobody can make a run of it.
    """

    plan: bytes
    part: bytes = b""


# Revocations.


class ListFrame(Frame, frozen=True):
    digest: Annotated[bytes, msgspec.Meta(max_length=32)]  # of the lists that the sender holds


class ListQuery(ListFrame, frozen=True, tag=30):
    """Any process to any other."""

    lists: SignedLists = []


class ListReply(ListFrame, frozen=True, tag=31):
    """It leaves once the query's lists are stored."""


class HoldersQuery(ListFrame, frozen=True, tag=32):
    """The authority's courier to a server: which of the hosts on its links hold these lists?"""


class Holders(Frame, frozen=True, tag=33):
    holding: list[Label]
    lacking: list[Label]


AnyFrame: TypeAlias = (
    Hello | Beat | Chunk | Sealed | Ask | Answer | Enrol | RosterQuery | Roster | Submit | Progress
    | Finished | Prepare | Ready | Go | Idle | StatsQuery | StatsReply | HealthQuery | Health
    | Rest | Open | Carry | Credit | Quiet | Close
    | StatusQuery | StatusReply | Rehearse
    | ListQuery | ListReply | HoldersQuery | Holders
)  # fmt: skip
