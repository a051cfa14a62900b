"""A comparison's CSV files."""

from collections.abc import Mapping, Sequence

from veilmesh.sim.comparison.choices import Board, Choice
from veilmesh.sim.comparison.evidence import Estimate
from veilmesh.sim.comparison.grid import Grid
from veilmesh.sim.comparison.store import Finished
from veilmesh.sim.comparison.table import Row, Run, costs
from veilmesh.sim.comparison.wording import trusted
from veilmesh.sim.results.output import Output

Cell = str | int | float


def comparison_csv(grid: Grid, rows: Sequence[Row]) -> Output:
    lines: list[tuple[Cell, ...]] = []
    for row in rows:
        kind = "baseline" if row.is_baseline else "protocol"
        who = (row.method, kind, row.guarantee, *_swept(grid, row.swept))
        for metric, estimate in {**row.quality, **row.costs}.items():
            lines.append((*who, metric, *_with_ends(estimate), estimate.count, row.failed))
        if not row.costs and not row.quality:
            lines.append((*who, "", "", "", "", 0, row.failed))
    figures = ("metric", "mean", "ci_low", "ci_high", "runs", "failed")
    header = ("method", "kind", "guarantee", *_axes(grid), *figures)
    return Output(filename="comparison.csv", header=header, rows=lines)


def runs_csv(grid: Grid, runs: Sequence[Run]) -> Output:
    measured = [_measured(run.finished) if run.finished else {} for run in runs]
    names = list(dict.fromkeys(name for figures in measured for name in figures))
    lines: list[tuple[Cell, ...]] = []
    for run, figures in zip(runs, measured, strict=True):
        who: list[Cell] = [run.point.protocol.name, *_swept(grid, run.point.swept), run.seed]
        who += [run.seed % grid.folds + 1] if grid.folds else []
        cells = [_number(figures[name]) if name in figures else "" for name in names]
        if done := run.finished:
            notes = " ".join(done.result.notes)
            lines.append((*who, "finished", *cells, done.jobs, f"finished/{done.key}.json", notes))
        else:
            lines.append((*who, "failed", *cells, "", "", run.cause))
    repeat = ("seed", "fold") if grid.folds else ("seed",)
    header = ("method", *_axes(grid), *repeat, "status", *names, "jobs", "record", "notes")
    return Output(filename="runs.csv", header=header, rows=lines)


def _measured(finished: Finished) -> dict[str, float]:
    return {name: score.value for name, score in finished.scores.own.items()} | costs(finished)


def choices_csv(grid: Grid, boards: Sequence[Board]) -> Output:
    lines = [_choice(grid, choice) for board in boards for choice in board.choices]
    header = (
        "choice", "method", *_axes(grid), "metric", "mean", "ci_low", "ci_high", "standing", "why",
        "guarantee", "epsilon_spent", "unit", "trusts", "claimed_by", "device_bytes", "time_s",
    )  # fmt: skip
    return Output(filename="choices.csv", header=header, rows=lines)


def _choice(grid: Grid, choice: Choice) -> tuple[Cell, ...]:
    row, privacy = choice.row, choice.row.privacy
    paid = (row.costs.get("device_bytes"), row.time)
    return (
        *(row.label, row.method, *_swept(grid, row.swept)),
        *(choice.metric, *_with_ends(choice.score), choice.standing, choice.why),
        *(row.guarantee, "" if row.epsilon is None else _number(row.epsilon)),
        *(privacy.unit if privacy else "", trusted(row), row.claimed_by or ""),
        *(_number(cost.mean) if cost else "" for cost in paid),
    )


def _with_ends(estimate: Estimate) -> tuple[Cell, ...]:
    mean, margin = estimate.mean, estimate.margin
    ends = ("", "") if margin is None else (_number(mean - margin), _number(mean + margin))
    return _number(mean), *ends


def _axes(grid: Grid) -> list[str]:
    """The first column has the name `method` already."""
    return ["swept_method" if axis == "method" else axis for axis in grid.axes]


def _swept(grid: Grid, swept: Mapping[str, str]) -> list[str]:
    return [swept.get(axis, "") for axis in grid.axes]


def _number(value: float) -> float:
    return round(value) if abs(value) >= 1e5 or value == round(value) else float(f"{value:.6g}")
