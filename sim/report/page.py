"""`report.html`: one file, with no scripts and nothing to fetch."""

from collections.abc import Sequence
from datetime import datetime
from functools import cache
from pathlib import Path

import jinja2
import msgspec

from veilmesh.sim.report import (
    attacked,
    charts,
    clusters,
    curves,
    estimates,
    glossary,
    guarantee,
    plain,
    standing,
    units,
    wording,
)
from veilmesh.sim.report.compiled import CompiledTemplates
from veilmesh.sim.report.printing import visible
from veilmesh.sim.results import pictures as kinds
from veilmesh.sim.results.pictures import Curve, Picture
from veilmesh.sim.results.summary import SEED_LEAK, Summary, lower_is_better


def template(name: str) -> jinja2.Template:
    return _environment().get_template(name)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("veilmesh.sim.report", "."),
        bytecode_cache=CompiledTemplates(Path(__file__)),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: visible(value) if type(value) is str else value,
    )
    environment.filters.update(
        size=units.size,
        duration=units.duration,
        counted=units.counted,
        score=units.score,
        gap=units.gap,
        metric=units.metric,
        number="{:,}".format,
        setting=_setting,
    )
    environment.tests["kind"] = lambda picture, name: isinstance(picture, getattr(kinds, name))
    environment.globals.update(
        attacked=attacked,
        charts=charts,
        clusters=clusters,
        estimates=estimates,
        glossary=glossary,
        guarantee=guarantee,
        kinds=kinds,
        plain=plain,
        standing=standing,
        wording=wording,
    )
    return environment


def render_page(
    summary: Summary, pictures: Sequence[Picture] = (), finished: datetime | None = None
) -> str:
    """The date is no part of `summary`, which a seeded run repeats."""
    metric = next(iter(summary.quality), "")
    return template("page.html").render(
        summary=summary,
        finished=finished,
        metric=metric,
        seeded=SEED_LEAK in summary.privacy.leaks,  # a cluster's peers have seeds of their own
        owner=plain.owner(summary),
        networked=bool(summary.traffic.messages or summary.time.rounds),
        lower_is_better=lower_is_better,
        pictures=pictures,
        plots=[
            (curve, plot)
            for curve in pictures
            if isinstance(curve, Curve)
            and (plot := curves.learning(curve, _levels(summary, curve)))
        ],
    )


def _levels(summary: Summary, curve: Curve) -> list[tuple[str, str, float]]:
    """Scores that may share the curve's axis: the same metric, on the same data."""
    if not curve.on_test_data or curve.measure not in summary.quality:
        return []
    if summary.scored and summary.scored.lost:  # the curve counts them, and the scores do not
        return []
    levels = [("this run's result", "result", summary.quality[curve.measure])]
    for kind, rival in standing.best_of_each_kind(standing.rivals(summary)).items():
        if kind != "other" and curve.measure in (scores := summary.baselines[rival.name]):
            levels.append((rival.name, kind, scores[curve.measure]))
    return [(f"{name}: {units.score(value)}", style, value) for name, style, value in levels]


def _setting(value: object) -> str:
    if value is None or isinstance(value, bool):
        return {None: "not set", True: "yes", False: "no"}[value]
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
