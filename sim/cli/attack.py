"""`veilmesh attack`."""

import sys
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.sim.attacks import ATTACKS
from veilmesh.sim.cli.console import printable
from veilmesh.sim.results.folder import new_run_folder, reserve_output

BROKEN_PROMISE = 1
_PIPED_WIDTH = 200


def _own(what: str) -> typer.models.OptionInfo:
    option: typer.models.OptionInfo = typer.Option(
        metavar="FILE", help=f"Your own {what}, in place of generated ones."
    )
    return option


def attack(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[NAME...]", help="Default: all of them.")
    ] = None,
    graph: Annotated[Path | None, _own("arcs")] = None,
    checkins: Annotated[Path | None, _own("check-ins")] = None,
    ratings: Annotated[Path | None, _own("ratings")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="For the data and every run.")] = 0,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="Attacks at once. Default: one a core.")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Where results go. Default: a new folder under runs/."),
    ] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
    list_only: Annotated[
        bool, typer.Option("--list", help="Describe the attacks, and name run's adversaries.")
    ] = False,
) -> None:
    """Attack the protocols, each attack beside its control. Exits 1 where a promise is broken."""
    if list_only:
        from veilmesh.sim.adversaries import LOCATIONS

        print(f"attacks: {', '.join(ATTACKS)}\n\nfor run --adversary: {', '.join(LOCATIONS)}")
        for name, entry in ATTACKS.items():
            print(f"\n{name}\n  tries:   {entry.tries}\n  promise: {entry.promise}")
        return
    if jobs is not None and jobs < 1:
        raise InputError(f"--jobs must be at least 1, not {jobs}")
    if not 0 <= seed < 2**63:
        raise InputError(f"--seed must be from 0 to 2^63 - 1, not {seed}")
    from rich.console import Console

    from veilmesh.sim.attacks import campaign
    from veilmesh.sim.attacks.report import FILES, print_attacks, write_attacks
    from veilmesh.sim.system.cpu import cores

    given = {"graph": graph, "checkins": checkins, "ratings": ratings}
    files = {kind: path for kind, path in given.items() if path is not None}
    campaign.check(names or (), files)
    if missing := registry.find("fesog").missing_extra():
        _say(f"Rows that need torch are left out; {missing}")
    out = out or new_run_folder("attack")
    with reserve_output(out, False, FILES):
        table = campaign.run_attacks(names or (), files, seed, jobs or cores(), _say)
        write_attacks(out, table)
    if json:
        findings = [
            msgspec.to_builtins(finding)
            | {"verdict": verdict, "tries": row.tries, "promise": row.promise}
            for row in table.attacks
            for finding, verdict in row.lines()
        ]
        print(msgspec.json.format(msgspec.json.encode(findings)).decode())
        _say(table.headline())
    else:
        print_attacks(table, Console(width=None if sys.stdout.isatty() else _PIPED_WIDTH))
    _say(f"Results are in {out}; open report.html there.")
    tally = table.tally()
    if tally["BROKEN"] or tally["UNPROVEN"]:
        raise typer.Exit(BROKEN_PROMISE)
    if not_run := [finding for finding, verdict in table.lines() if verdict == "NOT RUN"]:
        raise RunFailed("; ".join(f"{each.name}: {each.observed}" for each in not_run))


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr)
