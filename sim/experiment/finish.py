"""The end of a run, on any engine or on a standing cluster: scoring it and writing its results."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import msgspec

from veilmesh.protocols.core.description import Protocol
from veilmesh.sim.cluster.operator import RunReports
from veilmesh.sim.engines.launcher import ENGINES
from veilmesh.sim.experiment.conditions import RunConditions
from veilmesh.sim.experiment.inputs import Inputs
from veilmesh.sim.experiment.model import Trained, saved_model
from veilmesh.sim.experiment.prepare import published_by
from veilmesh.sim.experiment.result import Result
from veilmesh.sim.experiment.summarise import summarise
from veilmesh.sim.options.fields import Options
from veilmesh.sim.report import write_results
from veilmesh.sim.results.output import Output
from veilmesh.sim.results.pictures import Picture, shown
from veilmesh.sim.results.summary import Recipe, Summary
from veilmesh.sim.tasks import find_task
from veilmesh.sim.tasks.base import Scores, Task


@dataclass(frozen=True)
class ScoredRun:
    reports: RunReports
    summary: Summary
    outputs: Sequence[Output]  # the answers to test rows, and last the run's own table
    pictures: Sequence[Picture] = ()
    scores: Scores | None = None
    trained: Trained | None = None


def score_run(
    protocol: Protocol[Any],
    settings: object,
    task: Task | None,
    reports: RunReports,
    delivered: Mapping[str, Any],
    *,
    engine: str,
    seed: int | None,
    began: float,
    conditions: RunConditions,
    inputs: Inputs,
    draws: bool = True,
) -> ScoredRun:
    """An operator who has no table has no `task`, and gets no scores."""
    kind = find_task(protocol)
    users, published = reports.plan.users, published_by(reports, kind)
    answers = task.answers(published, delivered) if task else []
    outputs = [*answers, kind.tabulate(users, published, delivered)]
    scores = task.score(users, published, delivered) if task else Scores()
    summary = summarise(
        protocol,
        settings,
        reports,
        scores,
        engine=engine,
        has_processes=engine not in ENGINES or ENGINES[engine].has_processes,
        seed=seed,
        wall_s=time.monotonic() - began,
        table=task.table if task else None,
        conditions=conditions,
        inputs=inputs,
    )
    pictures = kind.output_pictures(published) if draws else []
    if task and draws:
        pictures += task.pictures(users, published, delivered)
    plan = reports.plan
    trained = Trained(protocol, settings, plan.id, plan.catalogue, reports.outcome.output)
    return ScoredRun(reports, summary, outputs, pictures, scores, trained)


def write_run(
    summary: Summary,
    outputs: Sequence[Output],
    pictures: Sequence[Picture],
    recipe: Recipe,
    options: Options,
    *,
    unwritten: Sequence[Output] = (),
    scores: Scores | None = None,
    trained: Trained | None = None,
) -> Result:
    """The caller also gets the `unwritten` tables."""
    summary = msgspec.structs.replace(summary, recipe=recipe)
    pictures = shown(pictures, options.data_pictures)
    finished = datetime.now(UTC)
    if options.out is not None:
        model = saved_model(trained, summary, options) if trained else None
        write_results(
            options.out, summary, *outputs, pictures=pictures, finished=finished, model=model
        )
    return Result(
        summary, options.out, [*outputs, *unwritten], pictures, scores, _finished=finished
    )
