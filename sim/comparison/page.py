"""A comparison's `report.html`."""

from collections.abc import Callable, Sequence

from veilmesh.sim.comparison import choices, wording
from veilmesh.sim.comparison.choices import Board
from veilmesh.sim.comparison.grid import Grid
from veilmesh.sim.comparison.selection import by_reason
from veilmesh.sim.comparison.table import Row, Run
from veilmesh.sim.report.page import template
from veilmesh.sim.results.summary import SEED_LEAK

_INSET = 4  # percent, so that a dot at either end is whole


def render(
    grid: Grid,
    runs: Sequence[Run],
    rows: Sequence[Row],
    boards: Sequence[Board],
    unscored: Sequence[Row],
) -> str:
    results = [run.finished.result for run in runs if run.finished]
    return template("comparison.html").render(
        grid=grid,
        boards=boards,
        unscored=unscored,
        first=results[0] if results else None,
        names=list(dict.fromkeys(point.protocol.name for point in grid.points)),
        skipped=by_reason(grid.skipped),
        warnings=[*wording.failures(runs), *wording.warnings(rows)],
        remarks=list(wording.remarks(grid, runs, rows)),
        leaks=_leaks(rows),
        scale_of=_scale,
        say=wording,
        rules=choices,
    )


def _scale(board: Board) -> Callable[[float], float]:
    """From a score to its place, in percent."""
    scores = [choice.score for choice in board.choices]
    low = min(score.mean - (score.margin or 0) for score in scores)
    high = max(score.mean + (score.margin or 0) for score in scores)
    return lambda value: round(_INSET + (100 - 2 * _INSET) * (value - low) / (high - low or 1), 2)


def _leaks(rows: Sequence[Row]) -> dict[tuple[str, str], list[str]]:
    """By protocol and guarantee."""
    leaks: dict[tuple[str, str], list[str]] = {}
    for row in rows:
        for finished in row.finished[:1]:
            known = leaks.setdefault((row.name, row.guarantee), [])
            known += [it for it in finished.result.privacy.leaks if it not in (SEED_LEAK, *known)]
    return leaks
