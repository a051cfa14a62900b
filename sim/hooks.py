"""How the experimenter's generic code reaches what it knows about one protocol.

The protocol `veilmesh.protocols.builtin.PACKAGE:NAME` has its hooks at
`veilmesh.sim.per_protocol.PACKAGE:NAME`. A protocol with no such package needs none.
"""

import importlib.util
import pkgutil
from dataclasses import dataclass
from typing import Any

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.description import Protocol

_BUILTIN = "veilmesh.protocols.builtin."
_PER_PROTOCOL = "veilmesh.sim.per_protocol."


@dataclass(frozen=True, kw_only=True)
class Hooks:
    """Each hook that is text is a "module:attribute", imported only when it is used."""

    estimate: str | None = None  # a run's time and bytes, said before it starts
    curve: str | None = None  # predictions epoch by epoch, in the form that its task scores
    baselines: str | None = None  # further baselines, beside those of its task
    no_noise: str | None = None  # its own method on exact answers, in the form that its task scores
    crowd: str | None = None  # how many users an item needs, to stand out from its noise
    scorer: str | None = None  # any item's score for any user, from what the roles exported
    task: str | None = None  # a `TaskKind` that no other protocol shares
    paillier: bool = False  # whether it encrypts, so that the back end of arithmetic matters
    warning_words: tuple[str, ...] = ()  # a note of its collector with one of these is a warning

    def load(self, name: str) -> Any:
        """The hook itself, or None if the protocol has none."""
        location: str | None = getattr(self, name)
        return pkgutil.resolve_name(location) if location else None


NO_HOOKS = Hooks()


def hooks_of(protocol: Protocol[Any]) -> Hooks:
    location = registry.LOCATIONS.get(protocol.name, "")
    if not location.startswith(_BUILTIN):
        return NO_HOOKS
    package, _, name = location.replace(_BUILTIN, _PER_PROTOCOL).partition(":")
    if importlib.util.find_spec(package) is None:
        return NO_HOOKS
    hooks: Hooks = pkgutil.resolve_name(f"{package}:{name}")
    return hooks
