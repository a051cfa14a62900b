"""A comparison's summary on standard output."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.table import Table
from rich.text import Text

from veilmesh.sim.comparison.comparison import Comparison
from veilmesh.sim.comparison.grid import Grid
from veilmesh.sim.comparison.table import CONFIDENCE, Estimate, Row
from veilmesh.sim.comparison.trade_off import ERROR_WEIGHT, trade_off_points
from veilmesh.sim.report import units

_CAUSES_SHOWN = 3
_UNWRAPPED = 1000  # a file or a pipe has no edge to fold a row at


def print_comparison(grid: Grid, done: Comparison, printable: Callable[[str], str]) -> None:
    console = Console(width=None if sys.stdout.isatty() else _UNWRAPPED)

    def text(words: str, style: str = "") -> Text:
        encodable = printable(words).encode(console.encoding, "backslashreplace")
        return Text(encodable.decode(console.encoding), style)

    cells = [_cells(row, len(grid.seeds)) for row in done.rows]
    headlines = [units.metric(next(iter(row.quality))) for row in done.rows if row.quality]
    wanted = dict.fromkeys([*headlines, "guarantee", "bytes", "time", "runs"])
    columns = [name for name in wanted if any(name in each for each in cells)]
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column(overflow="fold")
    for name in columns:
        table.add_column(text(name), justify="right", overflow="fold")
    for row, each in zip(done.rows, cells, strict=True):
        style = "yellow" if row.failed else "dim" if row.is_baseline else ""
        table.add_row(text(row.label), *(text(each.get(name, "")) for name in columns), style=style)
    console.print(table)
    console.print()
    for remark in _remarks(grid, done):
        console.print(text(remark), soft_wrap=True)


def _cells(row: Row, seeds: int) -> dict[str, str]:
    cells = {"guarantee": "baseline" if row.is_baseline else row.guarantee}
    if row.quality:
        name, estimate = next(iter(row.quality.items()))
        cells[units.metric(name)] = _score(estimate)
    if total := row.costs.get("total_bytes"):
        cells["bytes"] = units.size(total.mean)
    if wall := row.costs.get("wall_s"):
        cells["time"] = units.duration(wall.mean)
    if row.failed:
        cells["runs"] = f"{row.failed} of {seeds} failed"
    return cells


def _score(estimate: Estimate) -> str:
    margin = "" if estimate.margin is None else f" +/- {units.score(estimate.margin)}"
    return units.score(estimate.mean) + margin


def _remarks(grid: Grid, done: Comparison) -> Iterator[str]:
    finished = [run.finished for run in done.runs if run.finished]
    if len(grid.seeds) > 1:
        yield f"Means over {len(grid.seeds)} seeds, with {CONFIDENCE:.0%} confidence intervals."
    else:
        yield "One seed gives no confidence interval."
    if points := trade_off_points(done.rows):
        yield (
            f"Trade-off point (least {ERROR_WEIGHT:g} RMSE + {1 - ERROR_WEIGHT:g} epsilon, each "
            f"scaled to 0-1 over the sweep): {'; '.join(row.label for row in points)}."
        )
    yield "Seeded runs are experiments, and protect no one."
    if finished and not any(each.result.quality for each in finished):
        yield "Quality was not scored or plotted: the runs had no labels or test data."
    if shared := sum(each.jobs > 1 for each in finished):
        yield f"Times leave out {units.counted(shared, 'run')} made in parallel; see --jobs."
    terminals = [each.result.terminals for each in finished]
    if short := sum(counts.finished < counts.enrolled for counts in terminals):
        yield f"Terminals dropped out or refused in {units.counted(short, 'run')}."
    if noted := sum(bool(each.result.notes) for each in finished):
        yield f"runs.csv has notes on {units.counted(noted, 'run')}."
    causes = Counter(run.cause for run in done.runs if not run.finished)
    for cause, count in causes.most_common(_CAUSES_SHOWN):
        yield f"{units.counted(count, 'run')} failed: {cause}"
    if len(causes) > _CAUSES_SHOWN:
        yield "runs.csv has the other causes."
    yield f"Results are in {done.folder}: {', '.join(done.files)}."
