"""From runs to figures: one line a run, and means over seeds with confidence intervals."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from scipy import special

from veilmesh.sim.comparison.grid import Grid, Point, label
from veilmesh.sim.comparison.store import Finished
from veilmesh.sim.report.files import csv_bytes
from veilmesh.sim.results.output import Output
from veilmesh.sim.results.summary import Summary

CONFIDENCE = 0.95

Cell = str | int | float
Figures = Mapping[str, float]


@dataclass(frozen=True)
class Run:
    point: Point
    seed: int
    finished: Finished | None
    cause: str  # why it has no result, if it has none


@dataclass(frozen=True)
class Estimate:
    """A mean with Student's interval. One value shows no spread, so it has no interval."""

    count: int
    mean: float
    margin: float | None

    @classmethod
    def of(cls, values: Sequence[float]) -> "Estimate":
        count, mean = len(values), statistics.fmean(values)
        if count == 1:
            return cls(count, mean, None)
        quantile = float(special.stdtrit(count - 1, (1 + CONFIDENCE) / 2))
        return cls(count, mean, quantile * statistics.stdev(values) / math.sqrt(count))


@dataclass(frozen=True, kw_only=True)
class Row:
    """A point, or a baseline, over all seeds."""

    method: str
    is_baseline: bool
    swept: Mapping[str, str]
    quality: Mapping[str, Estimate]  # the headline metric comes first
    costs: Mapping[str, Estimate] = field(default_factory=dict)
    guarantee: str = ""
    failed: int = 0

    @property
    def label(self) -> str:
        return label(self.method, self.swept)


def costs(finished: Finished) -> dict[str, float]:
    """A time is left out if other runs competed for the clock that measured it."""
    result, alone = finished.result, finished.jobs == 1
    figures = {
        "epsilon_spent": result.privacy.epsilon,
        "total_bytes": sum(result.traffic.by_link.values()),
        "wire_bytes": result.traffic.wire_bytes,
        "terminal_bytes_p50": result.traffic.per_terminal_bytes.p50,
        "terminal_bytes_max": result.traffic.per_terminal_bytes.max,
        "messages": result.traffic.messages,
        "terminals_missing": result.terminals.enrolled - result.terminals.finished,
        "virtual_s": result.time.network_s if result.engine == "virtual" else None,
        "network_s": result.time.network_s if alone and result.engine != "virtual" else None,
        "wall_s": result.time.wall_s if alone else None,
    }
    return {name: value for name, value in figures.items() if value is not None}


def summarise(grid: Grid, runs: Sequence[Run]) -> list[Row]:
    by_point = defaultdict(list)
    for run in runs:
        by_point[run.point.label].append(run)
    rows = []
    for own in by_point.values():
        point, finished = own[0].point, [run.finished for run in own if run.finished]
        rows.append(
            Row(
                method=point.protocol.name,
                is_baseline=False,
                swept=point.swept,
                quality=_estimates([each.result.quality for each in finished]),
                costs=_estimates([costs(each) for each in finished]),
                guarantee=point.guarantee,
                failed=len(own) - len(finished),
            )
        )
    results = [(run, run.finished.result) for run in runs if run.finished]
    for name in dict.fromkeys(name for _, result in results for name in result.baselines):
        rows += _baseline_rows(grid, name, results)
    return rows


def _estimates(repeats: Sequence[Figures]) -> dict[str, Estimate]:
    names = dict.fromkeys(name for figures in repeats for name in figures)
    return {
        name: Estimate.of([figures[name] for figures in repeats if name in figures])
        for name in names
    }


def _baseline_rows(grid: Grid, name: str, results: Sequence[tuple[Run, Summary]]) -> Iterator[Row]:
    """Every run scores the baselines, so keep only the swept options that made a difference."""
    scored = [
        ({"protocol": run.point.protocol.name, **run.point.swept}, run.seed, result.baselines[name])
        for run, result in results
        if name in result.baselines
    ]

    def grouped(axes: Sequence[str]) -> dict[tuple[str, ...], dict[int, Figures]] | None:
        """Figures by the values of `axes` and by seed, unless those fail to decide them."""
        groups: dict[tuple[str, ...], dict[int, Figures]] = defaultdict(dict)
        for swept, seed, figures in scored:
            group = groups[tuple(swept.get(axis, "") for axis in axes)]
            if group.setdefault(seed, figures) != figures:
                return None
        return groups

    kept = ["protocol", *grid.axes]
    for axis in ("protocol", *grid.axes):
        fewer = [other for other in kept if other != axis]
        seen = {swept.get(axis) for swept, _, _ in scored}
        if seen.issuperset(grid.axes.get(axis, ())) and grouped(fewer):
            kept = fewer
    groups = grouped(kept)
    assert groups, "a point has one run for each seed"
    for values, by_seed in groups.items():
        swept = {axis: value for axis, value in zip(kept, values, strict=True) if value}
        method = f"{name} ({swept.pop('protocol')})" if "protocol" in swept else name
        quality = _estimates(list(by_seed.values()))
        yield Row(method=method, is_baseline=True, swept=swept, quality=quality)


def comparison_csv(grid: Grid, rows: Sequence[Row]) -> bytes:
    lines: list[tuple[Cell, ...]] = []
    for row in rows:
        kind = "baseline" if row.is_baseline else "protocol"
        who = (row.method, kind, row.guarantee, *_swept(grid, row.swept))
        for metric, estimate in {**row.quality, **row.costs}.items():
            mean, margin = estimate.mean, estimate.margin
            ends = ("", "") if margin is None else (_number(mean - margin), _number(mean + margin))
            lines.append((*who, metric, _number(mean), *ends, estimate.count, row.failed))
        if not row.costs and not row.quality:
            lines.append((*who, "", "", "", "", 0, row.failed))
    figures = ("metric", "mean", "ci_low", "ci_high", "runs", "failed")
    return _csv(("method", "kind", "guarantee", *_axes(grid), *figures), lines)


def runs_csv(grid: Grid, runs: Sequence[Run]) -> bytes:
    measured = [
        {**run.finished.result.quality, **costs(run.finished)} if run.finished else {}
        for run in runs
    ]
    names = list(dict.fromkeys(name for figures in measured for name in figures))
    lines: list[tuple[Cell, ...]] = []
    for run, figures in zip(runs, measured, strict=True):
        who: list[Cell] = [run.point.protocol.name, *_swept(grid, run.point.swept), run.seed]
        cells = [_number(figures[name]) if name in figures else "" for name in names]
        if done := run.finished:
            notes = " ".join(done.result.notes)
            lines.append((*who, "finished", *cells, done.jobs, f"finished/{done.key}.json", notes))
        else:
            lines.append((*who, "failed", *cells, "", "", run.cause))
    return _csv(
        ("method", *_axes(grid), "seed", "status", *names, "jobs", "record", "notes"), lines
    )


def _axes(grid: Grid) -> list[str]:
    """The first column has the name `method` already."""
    return ["swept_method" if axis == "method" else axis for axis in grid.axes]


def _swept(grid: Grid, swept: Mapping[str, str]) -> list[str]:
    return [swept.get(axis, "") for axis in grid.axes]


def _number(value: float) -> float:
    return round(value) if abs(value) >= 1e5 or value == round(value) else float(f"{value:.6g}")


def _csv(header: tuple[str, ...], lines: Sequence[tuple[Cell, ...]]) -> bytes:
    return csv_bytes(Output(filename="", header=header, rows=lines))
