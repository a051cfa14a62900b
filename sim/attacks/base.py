"""One row of `veilmesh attack`.

An attack is a function from an `AttackContext` to its findings, one for each target, and a line in
`ATTACKS`. It runs in a process of its own, so a control may patch a guard away for one virtual run.
"""

from collections.abc import Callable, Iterable

import msgspec

from veilmesh.sim.attacks.context import AttackContext


class Control(msgspec.Struct, frozen=True, kw_only=True):
    """The same attack on the unprotected form. If it fails there too, the row shows nothing."""

    against: str  # such as "no column ledger"
    observed: str
    succeeded: bool


class Point(msgspec.Struct, frozen=True, kw_only=True):
    epsilon: float
    success: float
    bound: float  # what the check holds it to
    margin: float = 0.0  # half the width of the 95% interval around `success`
    # What the guarantee alone allows, as in a run's report, if the bound relies on Gaussian noise.
    any_noise_bound: float | None = None


class Curve(msgspec.Struct, frozen=True, kw_only=True):
    measure: str  # what success is, such as "balanced accuracy"
    points: list[Point]
    chance: float | None = None  # the success of a blind guess


class Finding(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    target: str  # a protocol, with any flags that matter
    expected: str  # a short phrase, as is `observed`
    observed: str
    holds: bool  # whether what was observed is what was promised; False makes the exit code 1
    control: Control | None = None  # None only for a known leak, which is its own control
    known_leak: bool = False  # the attack is expected to succeed
    curve: Curve | None = None


Attack = Callable[[AttackContext], Iterable[Finding]]
