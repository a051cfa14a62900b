"""One experiment from end to end: read, launch, score, write."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.node.snapshots import Snapshot
from veilmesh.sim.adversaries.damage import Played, assess, stopped
from veilmesh.sim.adversaries.injection import Evidence
from veilmesh.sim.central import CentralRun, check_options
from veilmesh.sim.destination import claimed
from veilmesh.sim.estimates import forecast
from veilmesh.sim.inputs import Inputs, suited
from veilmesh.sim.launcher import ENGINES, Job, launch
from veilmesh.sim.notice import Notice, ShowProgress
from veilmesh.sim.options import RunOptions
from veilmesh.sim.outcome import Result
from veilmesh.sim.pictures import Picture, shown
from veilmesh.sim.preparation import prepare, published_by
from veilmesh.sim.recipe import run_recipe
from veilmesh.sim.report import write_results
from veilmesh.sim.result import Recipe, Summary
from veilmesh.sim.resuming import resumable
from veilmesh.sim.summarise import summarise, summarise_central
from veilmesh.sim.tasks.base import History, Output, Task
from veilmesh.sim.transcripts import RECORDING_LEAK, recording


def run_experiment(
    protocol: Protocol[Any],
    data: object,
    options: RunOptions,
    settings: Any,
    progress: ShowProgress,
    in_memory: Mapping[str, object] | None = None,
    shelf: Path | None = None,
    draws: bool = True,
) -> Result:
    """`shelf` keeps unfinished training, if the same command would not give the same `out`.

    Without `draws`, no time is spent on pictures.
    """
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
            draws_curve = draws and (options.test or options.holdout) is not None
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
            pictures = task.pictures(users, published, delivered) if draws else []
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


def _under_attack(job: Job, clean: Played, play: Callable[[Job], Played]) -> Played:
    evidence = Evidence()
    try:
        attacked = play(replace(job, evidence=evidence))
    except RunFailed as error:
        raise stopped(job.adversaries, evidence, clean, error) from None
    attack = assess(job.adversaries, evidence, clean, attacked)
    return replace(attacked, summary=msgspec.structs.replace(attacked.summary, attack=attack))
