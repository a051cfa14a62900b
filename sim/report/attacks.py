"""What `veilmesh attack` prints and writes."""

from pathlib import Path

import msgspec
from rich.console import Console
from rich.table import Table as Grid

from veilmesh.protocols.node.folder import write_atomically
from veilmesh.sim.attacks import ATTACKS
from veilmesh.sim.attacks.base import Finding
from veilmesh.sim.attacks.table import Table
from veilmesh.sim.recipe import command_line, versions
from veilmesh.sim.report import curves, units
from veilmesh.sim.report.files import READABLE
from veilmesh.sim.report.page import template
from veilmesh.sim.report.printing import literal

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
_ATTACKERS = {
    "network": "a hostile network",
    "hosts": "a hostile device",
    "liars": "lying devices",
    "poison": "lying devices",
    "collector": "a hostile collector",
    "curious": "a prying party",
}


def write_attacks(folder: Path, table: Table) -> None:
    page = template("attacks.html").render(
        table=table,
        verdicts=_VERDICTS,
        attacker=_attacker,
        source=_source(table),
        curves=curves,
        command=_command(table),
        versions=versions(),
    )
    stored = msgspec.json.format(msgspec.json.encode(table), indent=2) + b"\n"
    for name, content in zip(FILES, (stored, page.encode()), strict=True):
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
    closing = f"{table.conclusion()} {_source(table)}"
    console.print()
    console.print(literal(closing, encoding=console.encoding), soft_wrap=True)


def _attacker(name: str) -> str:
    modules = ATTACKS[name][0].partition(":")[0].split(".") if name in ATTACKS else []
    return next((_ATTACKERS[module] for module in modules if module in _ATTACKERS), "")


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
