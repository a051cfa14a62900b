"""Active adversaries by name, imported on first use.

The names in `__all__` are what a user's own adversary may rely on. `base` says how to write one.
"""

import math
import os
import pkgutil
from typing import TYPE_CHECKING, Any

from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError, Refused

if TYPE_CHECKING:
    from veilmesh.sim.adversaries.base import Adversary
    from veilmesh.sim.adversaries.injection import Injection

__all__ = ["Adversary", "Refused"]

_HERE = "veilmesh.sim.adversaries"
LOCATIONS = {
    "drop": f"{_HERE}.network:Drop",
    "delay": f"{_HERE}.network:Delay",
    "duplicate": f"{_HERE}.network:Duplicate",
    "reorder": f"{_HERE}.network:Reorder",
    "partition": f"{_HERE}.network:Partition",
    "tamper": f"{_HERE}.network:Tamper",
    "replay": f"{_HERE}.network:Replay",
    "fake-degree": f"{_HERE}.liars:FakeDegree",
    "fake-edges": f"{_HERE}.liars:FakeEdges",
    "quiet-edges": f"{_HERE}.liars:QuietEdges",
    "poison": f"{_HERE}.poison:Poison",
    "subtle-poison": f"{_HERE}.poison:SubtlePoison",
    "invalid-poison": f"{_HERE}.poison:InvalidPoison",
    "overspend": f"{_HERE}.collector.repeats:Overspend",
    "re-ask": f"{_HERE}.collector.repeats:ReAsk",
    "both-ends": f"{_HERE}.collector.both_ends:BothEnds",
    "small-cohort": f"{_HERE}.collector.sums:SmallCohort",
    "difference": f"{_HERE}.collector.sums:Difference",
    "difference-of-epochs": f"{_HERE}.collector.sums:DifferenceOfEpochs",
    "swap-key": f"{_HERE}.collector.plans:SwapKey",
    "lower-noise": f"{_HERE}.collector.sums:LowerNoise",
    "split-model": f"{_HERE}.collector.sums:SplitModel",
    "garbage": f"{_HERE}.denial_of_service:Garbage",
    "oversize": f"{_HERE}.denial_of_service:Oversize",
    "slow-read": f"{_HERE}.denial_of_service:SlowRead",
    "flood": f"{_HERE}.denial_of_service:Flood",
    "impersonate": f"{_HERE}.spoofing:Impersonate",
    "sybil": f"{_HERE}.spoofing:Sybil",
}


def __getattr__(name: str) -> object:
    if name == "Adversary":
        return pkgutil.resolve_name(f"{_HERE}.base:Adversary")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def injections(
    text: str | None, protocol: Protocol[Any], settings: object, seed: int | None
) -> "tuple[Injection, ...]":
    """From `NAME[:SHARE]`, or several with commas between. A user's own is `module.Class`."""
    if text is None:
        return ()
    from veilmesh.protocols.core.randomness import Random  # it loads NumPy, and help must not

    key = os.urandom(32) if seed is None else Random.from_seed(seed, "adversary").token(32)
    return tuple(_injection(part.strip(), protocol, settings, key) for part in text.split(","))


def _injection(text: str, protocol: Protocol[Any], settings: object, key: bytes) -> "Injection":
    from veilmesh.sim.adversaries.base import BaseAdversary
    from veilmesh.sim.adversaries.injection import Injection

    name, has_share, written = text.partition(":")
    if name not in LOCATIONS and "." not in name:
        raise InputError(
            f"unknown adversary {name!r}; choose from {', '.join(LOCATIONS)}, "
            "or give your own as module.Class"
        )
    location = LOCATIONS.get(name) or ":".join(name.rsplit(".", 1))
    try:
        kind = pkgutil.resolve_name(location)
    except (ImportError, AttributeError, SyntaxError, ValueError) as error:
        raise InputError(f"--adversary {name}: cannot import it from PYTHONPATH: {error}") from None
    if not (isinstance(kind, type) and issubclass(kind, BaseAdversary)):
        raise InputError(f"--adversary {name} is not an Adversary or a NetworkAdversary")
    if why := kind.why_inapplicable(protocol, settings):
        raise InputError(f"--adversary {name} does not apply to {protocol.name}: {why}")
    default = kind.default_share if kind.role in ("terminal", "network") else None
    if has_share and default is None:
        raise InputError(f"--adversary {name} takes no share")
    share = _share(name, written) if has_share else default or 1.0
    return Injection(name=name, location=location, share=share, key=key)


def _share(name: str, written: str) -> float:
    try:
        share = float(written)
    except ValueError:
        share = math.nan
    if not 0 < share <= 1:
        raise InputError(f"--adversary {name}: a share is above 0 and at most 1, not {written!r}")
    return share
