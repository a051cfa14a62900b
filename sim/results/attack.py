"""A run with `--adversary`, as stored: `attack` in `result.json`, or else `stopped.json`."""

from typing import Literal

import msgspec

STOPPED_FORMAT = 1
Defence = Literal["held", "harmless", "partly held", "failed", "stopped", "unclear"]


class Attacker(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    role: str  # terminal, collector, keyserver or network
    share: float | None
    users: list[str]  # whose terminals it held
    tries: str = ""
    did: dict[str, int] = {}
    obtained: dict[str, int] | None = None  # acts that broke a promise; None if it counts none such

    @property
    def learning_is_unmeasured(self) -> bool:
        """A hostile server is after secrets, of which the output's quality says nothing."""
        return self.role in ("collector", "keyserver") and self.obtained is None


class SetAside(msgspec.Struct, frozen=True, kw_only=True):
    """The users whom one kind of role disbelieved or barred, for one reason."""

    by: str  # collector, keyserver or host
    reason: str
    hostile: list[str]
    honest: list[str]


class Figures(msgspec.Struct, frozen=True, kw_only=True):
    quality: dict[str, float]
    epsilon: float | None
    finished: int
    wire_bytes: int
    network_s: float
    peak_rss_bytes: int | None  # of the largest honest process
    honest_set_aside: int = 0  # in either run, of the users whom the adversary does not hold
    honest_unfinished: int = 0


class Damage(msgspec.Struct, frozen=True, kw_only=True):
    """The headline metric under attack, less the clean run's, on those whom both runs scored."""

    metric: str
    difference: float
    ci_low: float
    ci_high: float
    verdict: Literal["better", "level", "worse"]
    unit: str  # user or node
    count: int


class Attempt(msgspec.Struct, frozen=True, kw_only=True):
    """What is known whether or not the attacked run finished."""

    defence: Defence | None = None  # early results lack it, and all else that has a default
    conclusion: str = ""
    adversaries: list[Attacker]
    did: dict[str, int]  # by their own account
    caught: list[str] = []
    wrongly_set_aside: list[str] = []
    set_aside: list[SetAside] = []
    clean: Figures

    @property
    def hostile(self) -> set[str]:
        return {user for each in self.adversaries for user in each.users}


class Attack(Attempt, frozen=True, kw_only=True):
    attacked: Figures
    damage: Damage | None = None  # None if nobody was scored in both runs
    same_output: bool
    detected: dict[str, int]  # by the honest processes' account
    hostile_left_out: int  # terminals that missed a round
    honest_left_out: int
    new_notes: list[str]  # those that the clean run lacks


class Stopped(Attempt, frozen=True, kw_only=True):
    """Only the collector gives an account of a run that failed."""

    format: int = STOPPED_FORMAT
    protocol: str
    failure: str
    command: str
