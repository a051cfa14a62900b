"""The host process: one or many terminals, their tables, policy and budget.

The names in `__all__` are all that an application on a user's device may import.
"""

import pkgutil
from typing import TYPE_CHECKING

from veilmesh.protocols.core.errors import InputError, RunFailed

if TYPE_CHECKING:
    from veilmesh.peers.model import Model
    from veilmesh.peers.terminal import Output, Terminal

__all__ = ["InputError", "Model", "Output", "RunFailed", "Terminal"]

# Loaded on first use, so that a process which only reads tables need not pay for them.
_HOMES = {"Model": "model", "Output": "terminal", "Terminal": "terminal"}


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return pkgutil.resolve_name(f"{__name__}.{_HOMES[name]}:{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
