"""`report.html`: one file, with no scripts and nothing to fetch."""

from collections.abc import Sequence

import jinja2
import msgspec

from veilmesh.sim.pictures import Curve, Picture
from veilmesh.sim.report import charts, units, wording
from veilmesh.sim.result import Summary, lower_is_better


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("veilmesh.sim.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        size=units.size,
        duration=units.duration,
        counted=units.counted,
        score=units.score,
        metric=units.metric,
        setting=_setting,
    )
    return environment.get_template(name)


def render_page(summary: Summary, pictures: Sequence[Picture] = ()) -> str:
    scores = [(summary.protocol, summary.quality), *summary.baselines.items()]
    headline = next(iter(summary.quality), "")
    return template("page.html").render(
        summary=summary,
        curves=[picture for picture in pictures if isinstance(picture, Curve)],
        wording=wording,
        verdict=wording.verdict(summary),
        scores=scores,
        headline=headline,
        better="Lower" if lower_is_better(headline) else "Higher",
        headline_bars=charts.bars([(who, s[headline]) for who, s in scores if headline in s]),
        arrows=charts.arrows(summary.traffic.by_link),
        type_bars=charts.largest(summary.traffic.by_type),
        timeline=charts.timeline(summary.time.rounds),
    )


def _setting(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
