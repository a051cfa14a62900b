"""The Party: all that role code sees of the world.

A role may be killed and started again at any point. Three rules make that harmless:

- Nothing leaves a process before all that the process has stored is on disk.
- Whatever is stored between two `await`s is stored together or not at all.
- A request is delivered at least once. Copies that arrive while it is being handled are merged;
  a later copy reaches the handler again, which must answer alike (`once`, `restore`, `random`).
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

import msgspec

from veilmesh.protocols.core.records import Message

if TYPE_CHECKING:
    from veilmesh.protocols.core.randomness import Random

# Terminals are numbered from 0, in the order of `Run.users`.
COLLECTOR = -1
KEYSERVER = -2  # the first, which keeps the roster; most runs have no other
KEYSERVERS = (-2, -3, -4, -5, -6)

# The key of the memo with which roles fix their libraries' threads. A host may claim it first.
THREADS_SET = "threads set"

_LASTING = "lasting answers"  # where a party with no ledger keeps them

T = TypeVar("T")
M = TypeVar("M", bound=Message)


def role_of(party: int) -> str:
    return "terminal" if party >= 0 else "collector" if party == COLLECTOR else "keyserver"


def server_name(party: int) -> str:
    """Of its process, its folder and its certificate."""
    return f"keyserver-{-1 - party}" if party < KEYSERVER else role_of(party)


KEYSERVER_NAMES = tuple(map(server_name, KEYSERVERS))


@cache
def _streams() -> Callable[..., "Random"]:
    # Not at the top: it loads NumPy, and a health check loads this module.
    from veilmesh.protocols.core.randomness import Random, derive_key

    return lambda *labels: Random(derive_key(*labels))


class Step(NamedTuple):
    """With the run, names a request. The name has at most 128 characters."""

    round: int
    name: str


@dataclass(frozen=True)
class Run:
    """Public facts about a run, signed by its operator and the same for every party.

    A terminal can read only as much of `users`, `index` and `friends` as `Protocol.roster` says.
    """

    id: str  # differs between runs with one seed, so no output may depend on it
    users: Sequence[str]
    index: Mapping[str, int]  # the inverse of `users`
    quorum: float
    friends: Sequence[Sequence[int]] | None  # sorted and symmetric; None is the complete graph
    noun: str = "terminal"  # what messages call one

    def needed(self, asked: int) -> int:
        """How many of `asked` terminals make a quorum."""
        return math.ceil(self.quorum * asked - 1e-9)

    def random(self, secret: bytes, party: int, purpose: str, round: int) -> "Random":
        """Keyed by user id rather than host, so that the placement of terminals is immaterial."""
        further = server_name(party) if party < KEYSERVER else ""
        user = self.users[party] if party >= 0 else further
        return _streams()(secret, role_of(party), user, purpose, int(round))

    def describe(self, party: int) -> str:
        if party >= 0:
            return f"{self.noun} {self.users[party]}"
        if party < KEYSERVER:
            return f"key server {-1 - party}"
        return "the collector" if party == COLLECTOR else "the key server"


class Request(msgspec.Struct, Generic[M], frozen=True):
    """A checked message from an authenticated sender. A broadcast's recipients share one."""

    sender: int
    step: Step
    message: M
    digest: bytes  # of the message's type and content, not of the step


class Handler(NamedTuple):
    accepts: type[Message]
    sender: str
    answer: Callable[[Request[Any]], Message | Awaitable[Message]]


def on(
    accepts: type[M], sender: str, answer: Callable[[Request[M]], Message | Awaitable[Message]]
) -> Handler:
    """Answer `accepts` from one role: "terminal", "collector" or "keyserver".

    A plain function runs at once and must be quick; coroutines run concurrently. Raising
    `RunFailed` or a subclass sends the asker a refusal with that text.
    """
    return Handler(accepts, sender, answer)


@dataclass(frozen=True)
class Gathered(Generic[M]):
    """The end of a round. Both mappings are in terminal order, whatever the arrival order."""

    answers: Mapping[int, M]
    missing: Mapping[int, str]  # why: lost, late, refused or invalid


@dataclass(frozen=True)
class Folded:
    """The end of a round whose answers were added up as they came."""

    total: bytes
    terminals: list[int]  # whose answers are in it, in order
    missing: Mapping[int, str]


class PublicState(ABC):
    """State that the terminals of one host share for a run. Nothing private may enter it."""

    @abstractmethod
    def memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute a value once a host, in memory. Errors are not remembered."""

    @abstractmethod
    def forget(self, key: Hashable) -> None:
        """Free a memo, if there is one."""

    @abstractmethod
    def keep(self, key: str, value: object) -> None:
        """Store a value so that it survives a restart."""

    @abstractmethod
    def fetch(self, key: str, kind: type[T]) -> T | None:
        """What `keep` stored."""


class Party(ABC):
    """One role's place in one run.

    Every wait ends with `Unanswered` when the other process has been silent for the run's
    patience, or after the run's deadline plus `allow`, the extra seconds that slow work needs.
    """

    __slots__ = ()

    me: int
    run: Run
    public: PublicState

    @abstractmethod
    async def request(
        self, to: int, step: Step, message: Message, expect: type[M], *, allow: float = 0.0
    ) -> M:
        """Ask one party's handler. Raises `Refused` if it refuses or answers nonsense."""

    @abstractmethod
    async def serve(self, *handlers: Handler) -> None:
        """Answer requests until the run ends. Those that came earlier have waited for this."""

    @abstractmethod
    async def send(self, to: int, step: Step, message: Message, *, allow: float = 0.0) -> None:
        """Return once the recipient has stored the message. The first for a step stands."""

    @abstractmethod
    async def receive(self, sender: int, step: Step, expect: type[M], *, allow: float = 0.0) -> M:
        """The message that `sender` sent for this step, before or after this call."""

    @abstractmethod
    async def gather(
        self,
        step: Step,
        questions: Sequence[tuple[Sequence[int], Message]],
        expect: type[M],
        *,
        check: Callable[[int, M], object] | None = None,
        partial: bool = False,
        allow: float = 0.0,
    ) -> Gathered[M]:
        """Run one of the collector's rounds: put each message to its own terminals.

        `check(terminal, answer)` raises `Invalid` to discard an answer. The run fails unless a
        quorum of those asked answers (`partial` waives this) and a quorum of the whole roster
        is still answering. The outcome is checkpointed: a restarted collector runs its
        coroutine from the top, and finished rounds return at once. So a step is used once.
        """

    @abstractmethod
    async def fold(
        self,
        step: Step,
        questions: Sequence[tuple[Sequence[int], Message]],
        expect: type[M],
        size: int,
        add: Callable[[bytearray, int, M], object],
        *,
        partial: bool = False,
        allow: float = 0.0,
    ) -> Folded:
        """`gather`, keeping one total of `size` bytes, zero at first, in place of the answers.

        `add(total, terminal, answer)` is called once a terminal, in order of arrival, which must
        not matter. To discard an answer it raises `Invalid`, before it changes the total.
        """

    async def broadcast(
        self,
        step: Step,
        message: Message,
        expect: type[M],
        *,
        to: Sequence[int] | None = None,
        check: Callable[[int, M], object] | None = None,
        partial: bool = False,
        allow: float = 0.0,
    ) -> Gathered[M]:
        """`gather` with one message, for all terminals unless `to` names some."""
        asked = range(len(self.run.users)) if to is None else to
        return await self.gather(
            step, [(asked, message)], expect, check=check, partial=partial, allow=allow
        )

    @abstractmethod
    def checkpoint(self, key: str, state: object) -> None:
        """Store anything msgspec can encode, privately, replacing what the key held."""

    @abstractmethod
    def restore(self, key: str, kind: type[T]) -> T | None:
        """What `checkpoint` or `once` stored under this key in this run."""

    def once(self, key: str, kind: type[T], compute: Callable[[], T]) -> T:
        """Compute and store a value the first time; return the stored one ever after."""
        value = self.restore(key, kind)
        if value is None:
            value = compute()
            self.checkpoint(key, value)
        return value

    def keep_for_good(self, answers: object) -> None:
        """Store a terminal's answers to its budget's `lasting` question, for later runs too."""
        self.checkpoint(_LASTING, answers)

    def kept_for_good(self, kind: type[T]) -> T | None:
        """What `keep_for_good` last stored for that question and data set."""
        return self.restore(_LASTING, kind)

    def save_training(self, state: object) -> None:  # noqa: B027
        """Give an experiment the collector's state, from which a later run can go on."""

    def saved_training(self, kind: type[T]) -> T | None:
        """What an interrupted run of this experiment had saved. It stays the same for a run."""
        return None

    @abstractmethod
    def charge(self, total: float) -> None:
        """Raise a terminal's ledger entry for this run to `total`: ρ if its budget has a delta,
        or else epsilon.

        Raises `Refused` past the run's allowance or the terminal's lifetime budget.
        """

    @abstractmethod
    def random(self, purpose: str, round: int = 0) -> "Random":
        """This party's stream for a purpose and round, from its start.

        It is the same on every call and after a restart: never use one for two different secrets.
        """

    @abstractmethod
    async def offload(self, work: Callable[[], T], cost: float) -> T:
        """Run heavy arithmetic off the event loop. `work` must not touch the Party.

        `cost` is its modelled CPU seconds, which the virtual clock charges.
        """

    @abstractmethod
    def worked(self, cost: float) -> None:
        """Declare the modelled CPU seconds of work that was too short to offload."""

    def decrypted(self, request: Request[Any], plaintexts: Sequence[int]) -> None:  # noqa: B027
        """Declare what a request's ciphertexts held, for an experiment that records views."""

    def snapshot(self, epoch: int, epochs: int, state: Callable[[], object]) -> None:  # noqa: B027
        """Offer what this party holds after an epoch, from 1, for an experiment's learning curve.

        It is written to the party's own folder and never sent. A standing cluster keeps none.
        """

    def set_aside(self, terminals: Iterable[int], why: str) -> None:  # noqa: B027
        """Declare whose words this party disbelieved, for the report of a run under attack.

        `why` is a fixed phrase about them. It goes to the operator, so it must hold nothing
        private. A message that was refused with `Invalid` is declared already.
        """

    @abstractmethod
    def count(self, name: str, amount: int) -> None:
        """Add to a counter under `work` in the result."""

    @abstractmethod
    def progress(self, text: str) -> None:
        """Tell the operator what the collector is doing. Other roles cannot."""

    @abstractmethod
    def note(self, text: str) -> None:
        """Add a warning from the collector to the summary and the result."""
