"""`veilmesh audit`."""

from typing import Annotated

import typer

from veilmesh.sim.cli.attack import BROKEN_PROMISE
from veilmesh.sim.cli.bench import AsJson, show
from veilmesh.sim.cli.console import progress_display


def audit(
    protocols: Annotated[
        list[str] | None, typer.Argument(metavar="[PROTOCOL...]", help="Default: all.")
    ] = None,
    trials: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=100, max=200_000, help="On each input. More give a closer bound."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Another seed draws other trials.")] = 0,
    as_json: AsJson = False,
) -> None:
    """Measure a lower bound on each mechanism's epsilon, beside its claim."""
    from veilmesh.sim.audit import findings, subjects

    with progress_display() as progress:
        found = findings.audit(subjects.subjects_of(protocols or ()), trials, seed, progress)
    show(found, findings.render(found), as_json)
    if not all(finding.passed for finding in found):
        raise typer.Exit(BROKEN_PROMISE)
