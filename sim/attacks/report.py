"""What `veilmesh attack` prints and writes."""

from pathlib import Path

from rich.console import Console
from rich.table import Table as Grid

from veilmesh.protocols.runtime.folder import write_atomically
from veilmesh.sim.attacks import ATTACKS
from veilmesh.sim.attacks.base import Curve, Finding
from veilmesh.sim.attacks.table import WORST_FIRST, Table
from veilmesh.sim.experiment.recipe import command_line, versions
from veilmesh.sim.report import units
from veilmesh.sim.report.curves import INSET, Line, Plot, scale, upright
from veilmesh.sim.report.files import json_bytes
from veilmesh.sim.report.page import template
from veilmesh.sim.report.printing import literal
from veilmesh.sim.results.folder import READABLE

FILES = ("attack.json", "report.html")
_COLUMNS = ("attack", "target", "expected", "observed", "control", "verdict")
_COLOURS = {"holds": "green", "known leak": "yellow"}
# Worst first: each verdict's heading, and what it means.
_VERDICTS = {
    "BROKEN": ("Broken", "The attack achieved something that the protocol promises it cannot."),
    "UNPROVEN": ("Unproven", "The attack failed, but so did its control, so it shows nothing."),
    "NOT RUN": ("Not run", "These attacks could not be carried out."),
    "known leak": ("Known leaks", "These attacks work. Their targets do not promise to stop them."),
    "holds": (
        "Held",
        "The attack got no further than promised, and its control shows that it does work where "
        "the protection is taken away.",
    ),
}


def write_attacks(folder: Path, table: Table) -> None:
    page = template("attacks.html").render(
        table=table,
        verdicts=_VERDICTS,
        rows=sorted(table.attacks, key=lambda row: WORST_FIRST.index(row.worst())),
        source=_source(table),
        plot_of=_plot,
        command=_command(table),
        versions=versions(),
    )
    for name, content in zip(FILES, (json_bytes(table), page.encode()), strict=True):
        write_atomically(folder / name, content, READABLE)


def print_attacks(table: Table, console: Console) -> None:
    grid = Grid(box=None, pad_edge=False, header_style="dim")
    for column in _COLUMNS:
        grid.add_column(column, overflow="fold", no_wrap=column in ("attack", "verdict"))
    for each, verdict in table.lines():
        cells = (each.name, each.target, each.expected, each.observed, _control(each))
        grid.add_row(
            *(literal(cell, encoding=console.encoding) for cell in cells),
            literal(verdict, _COLOURS.get(verdict, "bold red")),
        )
    console.print(grid)
    purposes = Grid(
        "attack", "what it tries", "the promise", box=None, pad_edge=False, header_style="dim"
    )
    purposes.columns[0].no_wrap = True
    for row in table.attacks:
        purposes.add_row(*map(literal, (row.name, row.tries, row.promise)))
    console.print()
    console.print(purposes)
    closing = f"{table.headline()} {table.conclusion()} {_source(table)}"
    console.print()
    console.print(literal(closing, encoding=console.encoding), soft_wrap=True)


def _command(table: Table) -> str:
    names = [row.name for row in table.attacks]
    files = [word for kind, path in table.files.items() for word in (f"--{kind}", path)]
    chosen = [] if set(names) == set(ATTACKS) else names
    return command_line(["attack", *chosen, *files, "--seed", str(table.seed)])


def _control(finding: Finding) -> str:
    return f"{finding.control.against}: {finding.control.observed}" if finding.control else ""


def _source(table: Table) -> str:
    data = "generated data"
    if table.files:
        data = f"the busiest part of {', '.join(table.files.values())}, or else {data}"
    return f"On {data}, with seed {table.seed}, in {units.duration(table.wall_s)}."


def _plot(curve: Curve) -> Plot:
    """Epsilons are evenly spaced in order, so that a doubling series and infinity both fit."""
    points = sorted(curve.points, key=lambda point: point.epsilon)
    up, y = upright([0, 1, curve.chance or 0, *(v for p in points for v in (p.success, p.bound))])
    x = scale(0, len(points) - 1, INSET, 100 - INSET)
    placed = [(x(at), point) for at, point in enumerate(points)]
    lines = [
        Line(
            "the attack, with its 95% interval",
            "series-0",
            [(at, y(p.success)) for at, p in placed],
            True,
        ),
        Line(
            "the most that the guarantee allows",
            "bound",
            [(at, y(p.any_noise_bound or p.bound)) for at, p in placed],
            len(points) == 1,
        ),
    ]
    if tighter := [(at, y(p.bound)) for at, p in placed if p.any_noise_bound]:
        lines.append(
            Line("the most that Gaussian noise allows", "series-1", tighter, len(tighter) == 1)
        )
    if curve.chance is not None:
        lines.append(
            Line("a blind guess", "unshared", [(edge, y(curve.chance)) for edge in (0, 100)])
        )
    whiskers = [(at, y(p.success - p.margin), y(p.success + p.margin)) for at, p in placed]
    return Plot(
        lines, [(f"{p.epsilon:.3g}".replace("inf", "∞"), at) for at, p in placed], up, whiskers
    )
