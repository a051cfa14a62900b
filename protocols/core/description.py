"""How a protocol describes itself. Descriptions import nothing heavy, so that help is quick."""

import importlib.util
import pkgutil
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

import msgspec

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.tables import Schema
from veilmesh.protocols.core.task import Task

Weakness = Literal[
    "one-end",
    "partial-epsilon",
    "plaintext",
    "short-key",
    "small-cohort",
    "static-groups",
    "tree-walk",
]
# "one keyserver" is any one of several, and "one server" any one of them or the collector.
Trusted = Literal["keyserver", "one keyserver", "one server", "collector", "peers", "partner"]
Noise = Literal["keyserver", "every-server"]  # each key server, or the collector too
RoleCode = Callable[..., Coroutine[Any, Any, object]]

WHOLE_USER = "user"  # the unit of a budget that covers all of a user's data
SUM_KEYSERVER = "veilmesh.protocols.primitives.secure_sum.keyserver:keyserver"
ORGANISATIONS = ("A", "B")  # the whole roster of a protocol that has a partner


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A protocol's public settings. Each field becomes a flag and a key of `--config`.

    Give each field a default and `Annotated[..., msgspec.Meta(description=...)]`. Check values
    in `__post_init__`, raising `InputError`: every party runs it again on arrival.
    """


S = TypeVar("S", bound=Settings)


@dataclass(frozen=True, kw_only=True)
class Budget:
    """What one run may write in each terminal's ledger."""

    unit: str
    allowance: float  # an epsilon
    delta: float = 0.0  # above 0, terminals charge zCDP ρ, which their ledgers convert
    reports: int = 1  # terminals that report one protected fact; the result's epsilon counts all
    uncovered: str | None = None  # what of a user's rows leaves without noise, all the same
    # Names a question whose noisy answers are kept for good. A later run that asks it gets the
    # same answers, so all such runs share one entry in the ledger.
    lasting: str | None = None
    payer: str | None = None  # the one user who is charged, if the others release nothing
    reserved_delta: float = 0.0  # the part of delta that pays for something other than noise

    @property
    def noise_delta(self) -> float:
        return self.delta - self.reserved_delta


@dataclass(frozen=True, kw_only=True)
class Privacy:
    guarantee: str  # a short name, or "none"
    unit: str
    leaks: tuple[str, ...]  # whole sentences
    budget: Budget | None = None
    weaknesses: tuple[Weakness, ...] = ()  # a peer's policy must allow each
    cohort: int | None = None  # the fewest uploads in a sum that is opened; a policy may ask more
    # How often a run with no budget releases something of a user's rows. None is many times.
    exact_releases: int | None = None
    # Who must follow the protocol and not collude for the guarantee to hold. None does not say.
    trusts: tuple[Trusted, ...] | None = None
    keyservers: int = 1  # the run has this many, each a process that plays the key server's role
    noise: Noise | Literal["nobody"] | None = None  # who adds it to secure sums, if there are any
    relay_leaks: tuple[str, ...] = ()  # what the traffic between terminals adds, if it is relayed


@dataclass(frozen=True, kw_only=True)
class PublicModel:
    """Says that the collector's output is a model, which a run saves for newcomers.

    recommender(settings, catalogue, model) raises `Invalid` if the model is malformed. It returns
    a function of one user's rows and a length, which gives that user's `Recommendations`.
    """

    kind: type | str  # of the collector's output, or its "module:name". Nothing else is saved
    recommender: str  # "module:name"
    ranks_by: str | None = None  # if it predicts ratings, and orders its lists by something else

    @property
    def output_type(self) -> type:
        return pkgutil.resolve_name(self.kind) if isinstance(self.kind, str) else self.kind


@dataclass(frozen=True, kw_only=True)
class Protocol(Generic[S]):
    """Roles are named as "module:function", so a process imports only its own.

    terminal(party, settings, catalogue, rows) returns the user's own output, or None
    collector(party, settings, catalogue) returns the public output, or None
    keyserver(party, settings, catalogue) returns when `serve` does
    central(alone, settings, catalogue, each user's rows) returns both kinds of output
    """

    name: str
    summary: str
    task: str | Task  # splits the data and scores the output: a built-in's name, or its own
    settings: type[S]
    schema: Schema
    owners: Callable[[S], tuple[str, ...]]  # a row belongs to the users in these columns
    privacy: Callable[[S], Privacy]
    terminal: str
    collector: str
    keyserver: str | None = None
    needs_keyserver: Callable[[S], bool] = lambda _: True  # False where that role does nothing
    central: str | None = None  # a protocol that has one also saves its training as it goes
    catalogue: type | None = None
    presets: Mapping[str, Mapping[str, object]] = field(default_factory=dict)
    uses_friends: bool = False  # whether terminals talk to each other, along `Run.friends`
    # What a terminal reads of the roster besides its size. It is sent no more than that.
    #   own: its own id, and those of any friends that the run lists
    #   index: also the place of any id, in `Run.index`
    #   neighbours: as "own", but in a run that lists no friends everyone is a neighbour
    roster: Literal["whole", "own", "index", "neighbours"] = "whole"
    # How many of the collector's questions every terminal gets: `--dropout` strikes at one.
    questions: Callable[[S], int] = lambda _: 1
    extra: str | None = None  # an optional package that terminals import, and the extra that has it
    # With this, the terminals are two organisations on separate hosts, and no user is in the
    # roster. A's rows are a whole table of `schema`, and B's a whole table of `partner`.
    partner: Schema | None = None
    # limits(settings, catalogue) raises `InputError` if no run on that catalogue could finish.
    limits: str | None = None
    with_epsilon: str | None = None  # if it takes none: the protocol for the same data that does
    model: PublicModel | None = None
    # Why a run with these settings leaves nothing for a newcomer, and what to use instead.
    no_model: Callable[[S], str | None] = lambda _: None

    @property
    def noun(self) -> str:
        return "organisation" if self.partner else "terminal"

    def needs_whole_roster(self, friends: object) -> bool:
        return self.roster == "whole" or (self.roster == "neighbours" and friends is None)

    def schema_of(self, user: str) -> Schema:
        return self.partner if self.partner and user == ORGANISATIONS[1] else self.schema

    def missing_extra(self) -> str | None:
        """What to install before a terminal can run here, if anything."""
        if self.extra is None or importlib.util.find_spec(self.extra):
            return None
        return f"{self.name} needs the extra: pip install '.[{self.extra}]'"

    def why_no_model(self, settings: S) -> str | None:
        """None if a run with these settings saves a model."""
        return self.no_model(settings) or (None if self.model else "it offers none")

    def check_limits(self, settings: S, catalogue: object) -> None:
        if self.limits:
            pkgutil.resolve_name(self.limits)(settings, catalogue)

    def role(self, name: str) -> RoleCode | None:
        location: str | None = getattr(self, name)
        return pkgutil.resolve_name(location) if location else None


Range = tuple[float, float]

TOP: Range = (1, 10_000)  # recommendations for one user


def check_ranges(settings: object, ranges: Mapping[str, Range]) -> None:
    """Raise `InputError` for a field outside its range, as NaN is. None is in every range."""
    for name, (low, high) in ranges.items():
        value = getattr(settings, name)
        if value is not None and not low <= value <= high:
            raise InputError(
                f"--{name.replace('_', '-')} must be from {low:,} to {high:,}, not {value}"
            )
