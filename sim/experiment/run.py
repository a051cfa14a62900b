"""One experiment from end to end: read, launch, score, write."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.protocols.runtime.probes.snapshots import Snapshot
from veilmesh.sim.adversaries.injection import Evidence
from veilmesh.sim.engines.launcher import Job, launch
from veilmesh.sim.experiment.central import CentralRun, check_options
from veilmesh.sim.experiment.damage import assess, assess_stopped
from veilmesh.sim.experiment.estimate import forecast
from veilmesh.sim.experiment.finish import ScoredRun, score_run, write_run
from veilmesh.sim.experiment.ids import given_ids
from veilmesh.sim.experiment.inputs import Inputs, follow_undirected, split_in_memory
from veilmesh.sim.experiment.model import Trained
from veilmesh.sim.experiment.prepare import prepare
from veilmesh.sim.experiment.recipe import run_recipe
from veilmesh.sim.experiment.result import Result
from veilmesh.sim.experiment.resume import resumable
from veilmesh.sim.experiment.summarise import summarise_central
from veilmesh.sim.experiment.transcripts import RECORDING_LEAK, recording
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.options.resolve import resolve
from veilmesh.sim.report.attacked import answers, in_one_message
from veilmesh.sim.report.files import write_stopped
from veilmesh.sim.results.folder import reserve_output
from veilmesh.sim.results.summary import Recipe
from veilmesh.sim.system.progress import Notice, ShowProgress
from veilmesh.sim.system.stopping import orderly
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
    with orderly(), ExitStack() as stack:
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
            draws_curve = draws and (options.test or options.holdout or options.folds) is not None
            snapshots: list[Snapshot] | None = [] if draws_curve else None
            reports, delivered = launch(replace(job, snapshots=snapshots))
            progress("scoring the output and the baselines")
            scored = score_run(
                protocol,
                settings,
                task,
                reports,
                delivered,
                engine=options.engine,
                seed=options.seed,
                began=began,
                conditions=conditions,
                inputs=inputs,
                draws=draws,
            )
            if snapshots is None:
                return scored
            plan = reports.plan
            history = History(users=plan.users, friends=plan.friends, snapshots=snapshots)
            return replace(scored, pictures=[*scored.pictures, *task.curves(history)])

        job = replace(job, transcripts=transcripts)
        clean = replace(job, adversaries=(), transcripts=None) if job.adversaries else job
        played = play(clean, began)
        if job.adversaries:
            progress(Notice(f"the clean run has finished; now under {options.adversary}"))
            played = _under_attack(
                job, played, lambda job: play(job, time.monotonic()), recipe, out
            )
        if transcripts:
            played.summary.privacy.leaks.insert(0, RECORDING_LEAK)
        return write_run(
            played.summary,
            played.outputs,
            played.pictures,
            recipe,
            options,
            scores=played.scores,
            trained=played.trained,
        )


def _run_centrally(
    task: Task, job: Job, options: RunOptions, inputs: Inputs, recipe: Recipe, began: float
) -> Result:
    central = CentralRun(job, options.device)
    ending = (central.run.users, *central.train())
    job.progress("scoring the output and the baselines")
    output, scores = task.tabulate(*ending), task.score(*ending)
    summary = summarise_central(central, scores, inputs, time.monotonic() - began)
    trained = Trained(job.protocol, job.settings, None, encode(job.catalogue), encode(ending[1]))
    pictures = task.pictures(*ending)
    return write_run(summary, [output], pictures, recipe, options, scores=scores, trained=trained)


def _under_attack(
    job: Job, clean: ScoredRun, play: Callable[[Job], ScoredRun], recipe: Recipe, out: Path | None
) -> ScoredRun:
    evidence = Evidence()
    try:
        attacked = play(replace(job, evidence=evidence))
    except RunFailed as error:
        stopped = assess_stopped(job, evidence, clean, str(error), recipe.command)
        for heading, lines in {"Defence": [stopped.conclusion], **answers(stopped)}.items():
            job.progress(Notice(f"{heading + ':':9}{' '.join(lines)}"))
        page = f" Open {write_stopped(out, stopped)} for more." if out else ""
        raise RunFailed(f"{in_one_message(stopped)}{page}") from None
    attack = assess(job, evidence, clean, attacked)
    return replace(attacked, summary=msgspec.structs.replace(attacked.summary, attack=attack))


if TYPE_CHECKING:
    import networkx
    import pandas


def run(
    protocol: str | Protocol[Any],
    data: "str | os.PathLike[str] | pandas.DataFrame | networkx.Graph",
    *,
    progress: ShowProgress | None = None,
    **options: Any,
) -> Result:
    """Run a protocol on a table. Options are the command line's flags, with `_` for `-`.

    `data`, and each option that names a table, takes a path, a DataFrame or a networkx graph.
    Files are written only if `out` is given. Raises `InputError` or `RunFailed`.
    """
    description = _described(protocol)
    given, in_memory = split_in_memory(options)
    run_options, settings = resolve(description, RunOptions, given)
    result = run_experiment(description, data, run_options, settings, progress or _quiet, in_memory)
    return replace(result, _ids=given_ids(result.summary.data, data, in_memory, run_options.layout))


def _described(protocol: object) -> Protocol[Any]:
    """Role processes find a protocol by its name, so an object must be the one that they find."""
    if isinstance(protocol, str):
        return registry.find(protocol)
    if not isinstance(protocol, Protocol):
        raise InputError(f"the protocol must be a name, not a {type(protocol).__name__}")
    if protocol.name not in registry.names() or registry.find(protocol.name) != protocol:
        raise InputError(
            f"this {protocol.name!r} is not an installed protocol, so role processes cannot load "
            "it; offer it as an entry point of your package, under a name of its own"
        )
    return protocol


def _quiet(text: str) -> None:
    pass
