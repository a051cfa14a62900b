"""The summary on standard output."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from veilmesh.sim.report import attacked, estimates, guarantee, standing, units, wording
from veilmesh.sim.results.attack import Attack
from veilmesh.sim.results.summary import CONFIDENCE, Summary

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.table import Table
    from rich.text import Text

_LEAKS_SHOWN = 4
_SCORES_WIDTH = 69  # of 80 columns; further metrics start another table
_TONES = {"ahead": "green", "behind": "yellow", "useless": "bold red"}
_GAP = f"gap, {CONFIDENCE:.0%} interval"
# Control characters and direction overrides, with which an id could redraw the terminal.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def print_summary(summary: Summary, console: Console) -> None:
    from rich.table import Table

    def text(words: str, style: str = "") -> Text:
        return literal(words, style, console.encoding)

    grid = Table.grid(padding=(0, 2))
    grid.add_column(style="bold", no_wrap=True)
    grid.add_column(overflow="fold")

    def section(label: str, *parts: RenderableType) -> None:
        for index, part in enumerate(parts):
            grid.add_row("" if index else label, part)

    if attack := summary.attack:
        if attack.defence:
            tone = attacked.TONES.get(attack.defence, "level")
            section("Defence", text(attack.conclusion, _TONES.get(tone, "")))
        for heading, lines in attacked.answers(attack, summary.seed).items():
            section(heading, text(" ".join(lines)))
        section("", _damage(attack))
    if read := wording.data(summary):
        section("Data", text(read))
    if conditions := wording.conditions(summary):
        section("Network", text(conditions))
    if summary.quality:
        section("Verdict", text(standing.headline(summary), _TONES.get(standing.tone(summary), "")))
    section("Warnings", *(text(warning, "yellow") for warning in wording.warnings(summary)))
    if summary.holdout:
        section("Quality", text(estimates.sentence(summary)), *_estimates(summary))
        section("", text(estimates.method(summary) or ""))
    else:
        section("Quality", text(standing.against_each(summary)))
        section("", *(_scores(summary, metrics) for metrics in _metrics_by_table(summary)))
        remarks = [standing.price_of_noise(summary), standing.caveat(summary)]
        section("", *map(text, filter(None, remarks)))
    promise = filter(None, [guarantee.sentence(summary), guarantee.means(summary)])
    section("Privacy", *map(text, promise))
    leaks = summary.privacy.leaks
    section("Leaks", *map(text, leaks[:_LEAKS_SHOWN]))
    if len(leaks) > _LEAKS_SHOWN:
        section("", text(f"{len(leaks) - _LEAKS_SHOWN} more in report.html.", "dim"))
    section("Traffic", text(wording.traffic(summary)))
    if cheaper := wording.cost_warning(summary):
        section("", text(cheaper, "yellow"))
    section("Time", text(wording.time(summary)))
    section("Terminals", text(wording.terminals(summary)))
    section("Missing", *(text(line, "yellow") for line in wording.missing(summary)))
    section("Notes", *map(text, wording.notes(summary)))
    console.print(text(f"{summary.protocol}, on the {summary.engine} engine", "bold"))
    console.print(grid)


def _scores(summary: Summary, metrics: list[str]) -> Table:
    from rich.table import Table

    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column(overflow="fold")
    for metric in metrics:
        table.add_column(literal(units.metric(metric)), justify="right", overflow="fold")
    everyone = ((summary.protocol, summary.quality), *summary.baselines.items())
    for at, (who, scores) in enumerate(everyone):
        shown = {metric: units.score(score) for metric, score in scores.items()}
        if at and who in summary.verdicts:
            shown[_GAP] = units.gap(summary.verdicts[who])
        cells = [shown.get(metric, "") for metric in metrics]
        if any(cells):
            table.add_row(literal(who), *cells, style="" if at else "bold")
    return table


def _estimates(summary: Summary) -> list[Table]:
    from rich.table import Table

    table = Table("", box=None, pad_edge=False, header_style="dim")
    for heading in estimates.HEADINGS:
        table.add_column(heading.replace("noised ", ""), justify="right", overflow="fold")
    for at, row in enumerate(estimates.rows(summary)):
        table.add_row(literal(row.name), *row.cells, style="" if at else "bold")
    return [table] if table.rows else []


def _metrics_by_table(summary: Summary) -> list[list[str]]:
    room = _SCORES_WIDTH - max(map(len, [summary.protocol, *summary.baselines]))
    tables: list[list[str]] = []
    left = 0
    columns = list(summary.quality.items())
    columns[1:1] = [(_GAP, 0.0)] * bool(summary.verdicts)
    for metric, score in columns:
        width = 2 + max(len(units.metric(metric)), len(units.score(score)))
        if width > left:
            tables.append([])
            left = room
        tables[-1].append(metric)
        left -= width
    return tables


def _damage(attack: Attack) -> Table:
    from rich.table import Table

    table = Table("", box=None, pad_edge=False, header_style="dim")
    for heading in ("clean", "attacked"):
        table.add_column(heading, justify="right")
    for row in attacked.side_by_side(attack):
        table.add_row(*map(literal, row))
    return table


def literal(words: str, style: str = "", encoding: str = "utf-8") -> Text:
    """Literal text: Rich reads neither markup nor emoji codes in it."""
    from rich.text import Text

    return Text(visible(words, encoding), style)


def visible(words: str, encoding: str = "utf-8") -> str:
    words = words.encode(encoding, "backslashreplace").decode(encoding)
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], words)
