"""The experimenter: command line, tasks, engines, benchmarks and the report.

The names in `__all__` are the package's whole public Python interface.
"""

import pkgutil
from typing import TYPE_CHECKING

from veilmesh.protocols.core.errors import InputError, RunFailed

if TYPE_CHECKING:
    from veilmesh.sim.comparison.api import Comparison, compare
    from veilmesh.sim.experiment.result import Result
    from veilmesh.sim.experiment.run import run

__all__ = ["Comparison", "InputError", "Result", "RunFailed", "compare", "run"]

# Loaded on first use, so that help, and the role processes, need not pay for them.
_HOMES = {
    "Comparison": "comparison.api",
    "compare": "comparison.api",
    "Result": "experiment.result",
    "run": "experiment.run",
}


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return pkgutil.resolve_name(f"veilmesh.sim.{_HOMES[name]}:{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
