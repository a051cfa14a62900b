"""The experimenter: command line, tasks, engines, benchmarks and the report.

The names in `__all__` are the package's whole public Python interface.
"""

from typing import TYPE_CHECKING

from veilmesh.protocols.core.errors import InputError, RunFailed

if TYPE_CHECKING:
    from veilmesh.sim.api import run
    from veilmesh.sim.outcome import Result

__all__ = ["InputError", "Result", "RunFailed", "run"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that help, and the role processes, need not pay for it.
    if name in ("Result", "run"):
        from veilmesh.sim import api

        return getattr(api, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
