"""What a run would read, found as the run would find it, with nothing launched or written."""

from dataclasses import dataclass
from typing import Any

from veilmesh.protocols.core.description import Protocol
from veilmesh.sim.cluster.folders import in_roster_order
from veilmesh.sim.experiment.conditions import RunConditions
from veilmesh.sim.experiment.inputs import Inputs, follow_undirected
from veilmesh.sim.experiment.prepare import side_inputs
from veilmesh.sim.hooks import hooks_of
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.results.summary import Data
from veilmesh.sim.tasks import find_task

SHOWN_ROWS = 5


@dataclass(frozen=True)
class Inspection:
    """The fields of the same names in `result.json`, and the same in words."""

    data: Data
    notes: list[str]
    warnings: list[str]
    lines: list[str]


def inspect_tables(
    protocol: Protocol[Any], data: object, options: RunOptions, settings: Any, inputs: Inputs
) -> Inspection:
    table, settings = follow_undirected(inputs.read_data(data, protocol.schema), settings)
    side = side_inputs(protocol, options, inputs)
    task = find_task(protocol)(table, side, settings, options.seed, hooks_of(protocol))
    users = in_roster_order(task.users)
    others = [
        *task.notes,
        *RunConditions.of(protocol, options, users, task.table, inputs).topology.notes,
    ]
    inputs.check_columns_used()
    return Inspection(
        data=inputs.figures(task.table),
        notes=inputs.notes(task.table, others=others),
        warnings=inputs.warnings(task.table),
        lines=inputs.understood(task.table, others=others, rows=SHOWN_ROWS),
    )
