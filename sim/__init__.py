"""The experimenter: command line, tasks, engines, benchmarks and the report.

The names in `__all__` are the package's whole public Python interface.
"""

import pkgutil
from typing import TYPE_CHECKING

from veilmesh.protocols.core.errors import InputError, RunFailed

if TYPE_CHECKING:
    from veilmesh.sim.experiment.result import Result
    from veilmesh.sim.experiment.run import run

__all__ = ["InputError", "Result", "RunFailed", "run"]


def __getattr__(name: str) -> object:
    # Loaded on first use, so that help, and the role processes, need not pay for it.
    if name in ("Result", "run"):
        return pkgutil.resolve_name(f"veilmesh.sim.experiment.run:{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
