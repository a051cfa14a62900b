"""`veilmesh.sim.run`."""

import os
from typing import TYPE_CHECKING, Any

from veilmesh.protocols.core import registry
from veilmesh.sim.experiment import run_experiment
from veilmesh.sim.inputs import set_apart
from veilmesh.sim.notice import ShowProgress
from veilmesh.sim.options import RunOptions
from veilmesh.sim.outcome import Result
from veilmesh.sim.resolving import resolve

if TYPE_CHECKING:
    import networkx
    import pandas


def run(
    protocol: str,
    data: "str | os.PathLike[str] | pandas.DataFrame | networkx.Graph",
    *,
    progress: ShowProgress | None = None,
    **options: Any,
) -> Result:
    """Run a protocol on a table. Options are the command line's flags, with `_` for `-`.

    `data`, and each option that names a table, takes a path, a DataFrame or a networkx graph.
    Files are written only if `out` is given. Raises `InputError` or `RunFailed`.
    """
    description = registry.find(protocol)
    given, in_memory = set_apart(options)
    run_options, settings = resolve(description, RunOptions, given)
    return run_experiment(description, data, run_options, settings, progress or _quiet, in_memory)


def _quiet(text: str) -> None:
    pass
