"""A comparison's summary on standard output."""

import sys
from collections.abc import Callable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from veilmesh.protocols.core.errors import listed
from veilmesh.sim.comparison import wording
from veilmesh.sim.comparison.choices import Choice
from veilmesh.sim.comparison.comparison import Done
from veilmesh.sim.comparison.grid import Grid
from veilmesh.sim.comparison.selection import by_reason
from veilmesh.sim.comparison.table import Row

_UNWRAPPED = 1000  # a file or a pipe has no edge to fold a row at
_STYLES = {"unbeaten": "green", "baseline": "dim", "beaten": ""}  # and the rest are yellow
_NUMBERS = ("device bytes", "time")


def print_comparison(grid: Grid, done: Done, printable: Callable[[str], str]) -> None:
    console = Console(width=None if sys.stdout.isatty() else _UNWRAPPED)

    def text(words: str, style: str = "") -> Text:
        encodable = printable(words).encode(console.encoding, "backslashreplace")
        return Text(encodable.decode(console.encoding), style)

    def show(metric: str, lines: Sequence[tuple[Row, Choice | None]]) -> None:
        cells = [_cells(metric, row, choice) for row, choice in lines]
        columns = [name for name in cells[0] if any(each[name] for each in cells)]
        table = Table(box=None, pad_edge=False, header_style="dim")
        for name in columns:
            is_figure = name in _NUMBERS or name == metric != ""
            justify = "right" if is_figure else "left"
            table.add_column(text(name), justify=justify, overflow="fold")  # type: ignore[arg-type]
        for (row, choice), each in zip(lines, cells, strict=True):
            style = (
                _STYLES.get(choice.standing, "yellow") if choice else "yellow" * bool(row.failed)
            )
            table.add_row(*(text(each[name]) for name in columns), style=style)
        console.print(table)
        reasons = {choice.row.label: choice.why for _, choice in lines if choice and choice.why}
        for why, labels in by_reason(reasons).items():
            console.print(text(f"  {listed(labels)}: {why}."), soft_wrap=True)
        console.print()

    for warning in wording.warnings(done.rows):
        console.print(text(warning, "yellow"), soft_wrap=True)
    for board in done.boards:
        console.print(text(" ".join([wording.headline(board), *wording.caveats(board)]), "bold"))
        show(wording.metric(board), [(choice.row, choice) for choice in board.choices])
    if done.unscored:
        show("score", [(row, None) for row in done.unscored])
    for remark in (
        *(f"Skipped {', '.join(names)}: {why}" for why, names in by_reason(grid.skipped).items()),
        *[wording.intervals(grid)] * bool(done.boards),
        *wording.remarks(grid, done.runs, done.rows),
        *wording.failures(done.runs),
        f"Results are in {done.folder}: {', '.join(done.files)}.",
    ):
        console.print(text(remark), soft_wrap=True)


def _cells(metric: str, row: Row, choice: Choice | None) -> dict[str, str]:
    own = wording.cells(row)
    failed = f"{row.failed} of {row.failed + len(row.finished)} failed" * bool(row.failed)
    return {
        "": row.label,
        metric: wording.score(choice.score, " +/- ") if choice else "",
        "standing": choice.standing if choice else "",
        "guarantee": own.guarantee,
        "protects": own.unit + f", epsilon {own.epsilon}" * bool(own.epsilon),
        "trusts": own.trusts,
        "device bytes": own.size,
        "time": own.time,
        "runs": failed,
    }
