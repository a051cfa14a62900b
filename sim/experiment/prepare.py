"""From a table and options to a task and its job, and from the collector's output back."""

from typing import Any

from veilmesh.protocols.core.codec import decode
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError, Invalid
from veilmesh.protocols.core.tables import Table
from veilmesh.protocols.primitives.crypto.kernel import arithmetic
from veilmesh.protocols.runtime.wire.plan import Limits
from veilmesh.sim.adversaries import injections
from veilmesh.sim.cluster.folders import in_roster_order
from veilmesh.sim.cluster.operator import RunReports
from veilmesh.sim.engines.launcher import Job
from veilmesh.sim.experiment.conditions import RunConditions
from veilmesh.sim.experiment.inputs import TABLE_OPTIONS, Inputs
from veilmesh.sim.hooks import hooks_of
from veilmesh.sim.options.fields import Options, RunOptions, flag
from veilmesh.sim.tasks import SideInputs, find_task, task_kind
from veilmesh.sim.tasks.base import Task


def side_inputs(
    protocol: Protocol[Any], options: Options, inputs: Inputs | None = None
) -> SideInputs:
    given = {name: getattr(options, name, None) for name in SideInputs.__dataclass_fields__}
    for name, value in given.items():
        if value is not None and name not in task_kind(protocol).side_inputs:
            raise InputError(f"{flag(name)} is not an option of {protocol.name}")
    inputs = inputs or Inputs(options)
    given.update({name: inputs.get(name) for name in given.keys() & TABLE_OPTIONS})
    return SideInputs(**given)


def limits_of(options: Options) -> Limits:
    return Limits(**{name: getattr(options, name) for name in Limits.__struct_fields__})


def published_by(reports: RunReports, task: type[Task]) -> object:
    if task.published is None:
        return None
    published: object = decode(reports.outcome.output, task.published)
    try:
        task.tabulate(reports.plan.users, published, {})
    except InputError:
        raise
    except ValueError:
        raise Invalid("the collector's output does not fit the roster") from None
    return published


def prepare(
    protocol: Protocol[Any],
    table: Table,
    options: RunOptions,
    settings: Any,
    inputs: Inputs | None = None,
) -> tuple[Task, RunConditions, Job]:
    if missing := protocol.missing_extra():
        raise InputError(missing)
    arithmetic()  # refuses a wrong choice before any role starts
    side = side_inputs(protocol, options, inputs)
    try:
        task = find_task(protocol)(table, side, settings, options.seed, hooks_of(protocol))
    except InputError as error:  # a misread table is often the cause
        if not table.warnings:
            raise
        raise InputError(f"{error}. Warning: {table.warnings[0].removesuffix('.')}") from None
    if not options.central:
        protocol.check_limits(settings, task.catalogue)
    conditions = RunConditions.of(
        protocol, options, in_roster_order(task.users), task.table, inputs
    )
    if inputs:
        inputs.check_columns_used()
    job = Job(
        protocol=protocol,
        settings=settings,
        table=task.table,
        users=task.users,
        partner=task.partner,
        catalogue=task.catalogue,
        delivered=task.delivered,
        friends=conditions.topology.friends,
        limits=limits_of(options),
        engine=options.engine,
        hosts=len(task.users) if options.hosts == "all" else options.hosts,
        seed=options.seed,
        link_conditions=conditions.link_conditions,
        cores=conditions.cores,
        slowdown=conditions.slowdown,
        scheduler=options.scheduler,
        relay=options.relay,
        adversaries=injections(options.adversary, protocol, settings, options.seed),
    )
    return task, conditions, job
