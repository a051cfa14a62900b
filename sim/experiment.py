"""One experiment from end to end: read, launch, score, write."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError, Invalid, RunFailed
from veilmesh.protocols.core.tables import Table
from veilmesh.protocols.node.snapshots import Snapshot
from veilmesh.protocols.wire.codec import decode
from veilmesh.protocols.wire.plan import Limits
from veilmesh.sim.adversaries import injections
from veilmesh.sim.adversaries.damage import Played, assess, stopped
from veilmesh.sim.adversaries.injection import Evidence
from veilmesh.sim.central import CentralRun, check_options
from veilmesh.sim.conditions.scene import Scene
from veilmesh.sim.destination import claimed
from veilmesh.sim.estimates import forecast
from veilmesh.sim.folders import in_roster_order
from veilmesh.sim.inputs import TABLE_OPTIONS, Inputs, set_apart, suited
from veilmesh.sim.launcher import ENGINES, Job, launch
from veilmesh.sim.notice import Notice
from veilmesh.sim.operator import Returns
from veilmesh.sim.options import Options, RunOptions, flag, resolve
from veilmesh.sim.pictures import shown
from veilmesh.sim.recipe import run_recipe
from veilmesh.sim.report import write_results
from veilmesh.sim.result import Recipe, Summary, Traffic
from veilmesh.sim.resuming import resumable
from veilmesh.sim.summarise import summarise, summarise_central
from veilmesh.sim.tasks import find_task
from veilmesh.sim.tasks.base import History, Output, SideInputs, Task
from veilmesh.sim.transcripts import RECORDING_LEAK, recording

if TYPE_CHECKING:
    import networkx
    import pandas

ShowProgress = Callable[[str], None]


@dataclass(frozen=True)
class Result:
    summary: Summary  # all of result.json
    folder: Path | None
    _outputs: Sequence[Output]

    @cached_property
    def outputs(self) -> "dict[str, pandas.DataFrame]":
        """Each table by its file's name."""
        import pandas

        return {o.filename: pandas.DataFrame(o.rows, columns=list(o.header)) for o in self._outputs}

    @property
    def output(self) -> "pandas.DataFrame":
        """The predictions if there are any, and otherwise the run's only table."""
        return next(iter(self.outputs.values()))

    @property
    def quality(self) -> dict[str, float]:
        return self.summary.quality

    @property
    def traffic(self) -> Traffic:
        return self.summary.traffic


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


def side_inputs(
    protocol: Protocol[Any], options: Options, inputs: Inputs | None = None
) -> SideInputs:
    given = {name: getattr(options, name, None) for name in SideInputs.__dataclass_fields__}
    for name, value in given.items():
        if value is not None and name not in find_task(protocol.task).side_inputs:
            raise InputError(f"{flag(name)} is not an option of {protocol.name}")
    inputs = inputs or Inputs(options)
    given.update({name: inputs.get(name) for name in given.keys() & TABLE_OPTIONS})
    return SideInputs(**given)


def limits_of(options: Options) -> Limits:
    return Limits(**{name: getattr(options, name) for name in Limits.__struct_fields__})


def published_by(returns: Returns, task: type[Task]) -> object:
    if task.published is None:
        return None
    published: object = decode(returns.outcome.output, task.published)
    try:
        task.tabulate(returns.plan.users, published, {})
    except ValueError:
        raise Invalid("the collector's output does not fit the roster") from None
    return published


def prepare(
    protocol: Protocol[Any],
    table: Table,
    options: RunOptions,
    settings: Any,
    inputs: Inputs | None = None,
) -> tuple[Task, Scene, Job]:
    if missing := protocol.missing_extra():
        raise InputError(missing)
    side = side_inputs(protocol, options, inputs)
    task = find_task(protocol.task)(table, side, settings, options.seed)
    scene = Scene.of(protocol, options, in_roster_order(task.users), task.table, inputs)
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
        friends=scene.topology.friends,
        limits=limits_of(options),
        engine=options.engine,
        hosts=len(task.users) if options.hosts == "all" else options.hosts,
        seed=options.seed,
        weather=scene.weather,
        cores=scene.cores,
        slowdown=scene.slowdown,
        scheduler=options.scheduler,
        adversaries=injections(options.adversary, protocol, settings, options.seed),
    )
    return task, scene, job


def run_experiment(
    protocol: Protocol[Any],
    data: object,
    options: RunOptions,
    settings: Any,
    progress: ShowProgress,
    in_memory: Mapping[str, object] | None = None,
    shelf: Path | None = None,
) -> Result:
    """`shelf` keeps unfinished training, if the same command would not give the same `out`."""
    check_options(protocol, options)
    began = time.monotonic()
    out = options.out
    with ExitStack() as stack:
        stack.enter_context(claimed(out, options.overwrite))
        transcripts = stack.enter_context(recording(out, options.record))
        progress(f"reading {data.name if isinstance(data, Path) else 'the data'}")
        inputs = Inputs(options, in_memory)
        table, settings = suited(inputs.read_data(data, protocol.schema), settings)
        task, scene, job = prepare(protocol, table, options, settings, inputs)
        recipe = run_recipe(protocol, data, options, settings, in_memory)
        understood = inputs.understood(task.table, task.notes, scene.topology.notes)
        for note in filter(None, [*understood, None if options.central else forecast(job)]):
            progress(Notice(note))
        job = replace(job, progress=progress)
        job = replace(job, checkpoint=stack.enter_context(resumable(job, options, shelf)))
        if options.central:
            return _run_centrally(task, job, options, inputs, recipe, began)

        def play(job: Job, began: float) -> Played:
            draws_curve = out is not None and (options.test or options.holdout) is not None
            snapshots: list[Snapshot] | None = [] if draws_curve else None
            returns, delivered = launch(replace(job, snapshots=snapshots))
            progress("scoring the output and the baselines")
            users, published = returns.plan.users, published_by(returns, type(task))
            outputs = [
                *task.answers(published, delivered),
                task.tabulate(users, published, delivered),
            ]
            summary = summarise(
                protocol,
                settings,
                returns,
                task.score(users, published, delivered),
                engine=options.engine,
                has_processes=ENGINES[options.engine].has_processes,
                seed=options.seed,
                wall_s=time.monotonic() - began,
                table=task.table,
                scene=scene,
                inputs=inputs,
            )
            pictures = task.pictures(users, published, delivered) if out else []
            if snapshots is not None:
                history = History(users=users, friends=returns.plan.friends, snapshots=snapshots)
                pictures += task.curves(history)
            return Played(returns, summary, outputs, pictures)

        job = replace(job, transcripts=transcripts)
        clean = replace(job, adversaries=(), transcripts=None) if job.adversaries else job
        played = play(clean, began)
        if job.adversaries:
            progress(Notice(f"the clean run has finished; now under {options.adversary}"))
            played = _under_attack(job, played, lambda job: play(job, time.monotonic()))
        if transcripts:
            played.summary.privacy.leaks.insert(0, RECORDING_LEAK)
        summary = msgspec.structs.replace(played.summary, recipe=recipe)
        if out is not None:
            pictures = shown(played.pictures, options.data_pictures)
            write_results(out, summary, *played.outputs, pictures=pictures)
    return Result(summary, out, played.outputs)


def _run_centrally(
    task: Task, job: Job, options: RunOptions, inputs: Inputs, recipe: Recipe, began: float
) -> Result:
    central = CentralRun(job, options.device)
    ending = (central.run.users, *central.train())
    job.progress("scoring the output and the baselines")
    output, scores = task.tabulate(*ending), task.score(*ending)
    summary = summarise_central(central, scores, inputs, time.monotonic() - began)
    summary = msgspec.structs.replace(summary, recipe=recipe)
    if options.out is not None:
        pictures = shown(task.pictures(*ending), options.data_pictures)
        write_results(options.out, summary, output, pictures=pictures)
    return Result(summary, options.out, [output])


def _under_attack(job: Job, clean: Played, play: Callable[[Job], Played]) -> Played:
    evidence = Evidence()
    try:
        attacked = play(replace(job, evidence=evidence))
    except RunFailed as error:
        raise stopped(job.adversaries, evidence, clean, error) from None
    attack = assess(job.adversaries, evidence, clean, attacked)
    return replace(attacked, summary=msgspec.structs.replace(attacked.summary, attack=attack))
