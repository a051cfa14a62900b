"""One experiment from end to end: read, launch, score, write."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.runtime.probes.snapshots import Snapshot
from veilmesh.sim.adversaries.injection import Evidence
from veilmesh.sim.engines.launcher import ENGINES, Job, launch
from veilmesh.sim.experiment.central import CentralRun, check_options
from veilmesh.sim.experiment.damage import ScoredRun, assess, stopped
from veilmesh.sim.experiment.estimate import forecast
from veilmesh.sim.experiment.inputs import Inputs, follow_undirected, split_in_memory
from veilmesh.sim.experiment.prepare import prepare, published_by
from veilmesh.sim.experiment.recipe import run_recipe
from veilmesh.sim.experiment.result import Result
from veilmesh.sim.experiment.resume import resumable
from veilmesh.sim.experiment.summarise import summarise, summarise_central
from veilmesh.sim.experiment.transcripts import RECORDING_LEAK, recording
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.options.resolve import resolve
from veilmesh.sim.report import write_results
from veilmesh.sim.results.folder import reserve_output
from veilmesh.sim.results.output import Output
from veilmesh.sim.results.pictures import Picture, shown
from veilmesh.sim.results.summary import Recipe, Summary
from veilmesh.sim.system.progress import Notice, ShowProgress
from veilmesh.sim.tasks.base import History, Task


def run_experiment(
    protocol: Protocol[Any],
    data: object,
    options: RunOptions,
    settings: Any,
    progress: ShowProgress,
    in_memory: Mapping[str, object] | None = None,
    checkpoint_folder: Path | None = None,
    draws: bool = True,
) -> Result:
    """`checkpoint_folder` keeps unfinished training when each command gets a new `out`.

    Without `draws`, no time is spent on pictures.
    """
    check_options(protocol, options)
    began = time.monotonic()
    out = options.out
    with ExitStack() as stack:
        stack.enter_context(reserve_output(out, options.overwrite))
        transcripts = stack.enter_context(recording(out, options.record))
        progress(f"reading {data.name if isinstance(data, Path) else 'the data'}")
        inputs = Inputs(options, in_memory)
        table, settings = follow_undirected(inputs.read_data(data, protocol.schema), settings)
        task, conditions, job = prepare(protocol, table, options, settings, inputs)
        recipe = run_recipe(protocol, data, options, settings, in_memory)
        understood = inputs.understood(task.table, task.notes, conditions.topology.notes)
        for note in filter(None, [*understood, None if options.central else forecast(job)]):
            progress(Notice(note))
        job = replace(job, progress=progress)
        job = replace(
            job, checkpoint=stack.enter_context(resumable(job, options, checkpoint_folder))
        )
        if options.central:
            return _run_centrally(task, job, options, inputs, recipe, began)

        def play(job: Job, began: float) -> ScoredRun:
            draws_curve = draws and (options.test or options.holdout) is not None
            snapshots: list[Snapshot] | None = [] if draws_curve else None
            reports, delivered = launch(replace(job, snapshots=snapshots))
            progress("scoring the output and the baselines")
            users, published = reports.plan.users, published_by(reports, type(task))
            outputs = [
                *task.answers(published, delivered),
                task.tabulate(users, published, delivered),
            ]
            summary = summarise(
                protocol,
                settings,
                reports,
                task.score(users, published, delivered),
                engine=options.engine,
                has_processes=ENGINES[options.engine].has_processes,
                seed=options.seed,
                wall_s=time.monotonic() - began,
                table=task.table,
                conditions=conditions,
                inputs=inputs,
            )
            pictures = task.pictures(users, published, delivered) if draws else []
            if snapshots is not None:
                history = History(users=users, friends=reports.plan.friends, snapshots=snapshots)
                pictures += task.curves(history)
            return ScoredRun(reports, summary, outputs, pictures)

        job = replace(job, transcripts=transcripts)
        clean = replace(job, adversaries=(), transcripts=None) if job.adversaries else job
        played = play(clean, began)
        if job.adversaries:
            progress(Notice(f"the clean run has finished; now under {options.adversary}"))
            played = _under_attack(job, played, lambda job: play(job, time.monotonic()))
        if transcripts:
            played.summary.privacy.leaks.insert(0, RECORDING_LEAK)
        return _finish(played.summary, played.outputs, played.pictures, recipe, options)


def _finish(
    summary: Summary,
    outputs: Sequence[Output],
    pictures: Sequence[Picture],
    recipe: Recipe,
    options: RunOptions,
) -> Result:
    summary = msgspec.structs.replace(summary, recipe=recipe)
    pictures = shown(pictures, options.data_pictures)
    if options.out is not None:
        write_results(options.out, summary, *outputs, pictures=pictures)
    return Result(summary, options.out, outputs, pictures)


def _run_centrally(
    task: Task, job: Job, options: RunOptions, inputs: Inputs, recipe: Recipe, began: float
) -> Result:
    central = CentralRun(job, options.device)
    ending = (central.run.users, *central.train())
    job.progress("scoring the output and the baselines")
    output, scores = task.tabulate(*ending), task.score(*ending)
    summary = summarise_central(central, scores, inputs, time.monotonic() - began)
    return _finish(summary, [output], task.pictures(*ending), recipe, options)


def _under_attack(job: Job, clean: ScoredRun, play: Callable[[Job], ScoredRun]) -> ScoredRun:
    evidence = Evidence()
    try:
        attacked = play(replace(job, evidence=evidence))
    except RunFailed as error:
        raise stopped(job.adversaries, evidence, clean, error) from None
    attack = assess(job.adversaries, evidence, clean, attacked)
    return replace(attacked, summary=msgspec.structs.replace(attacked.summary, attack=attack))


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
    given, in_memory = split_in_memory(options)
    run_options, settings = resolve(description, RunOptions, given)
    return run_experiment(description, data, run_options, settings, progress or _quiet, in_memory)


def _quiet(text: str) -> None:
    pass
