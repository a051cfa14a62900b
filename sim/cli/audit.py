"""`veilmesh audit`."""

from pathlib import Path
from typing import Annotated

import typer

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.cli.attack import BROKEN_PROMISE
from veilmesh.sim.cli.bench import AsJson, show
from veilmesh.sim.cli.console import progress_display


def audit(
    protocols: Annotated[
        list[str] | None, typer.Argument(metavar="[PROTOCOL...]", help="Default: all built in.")
    ] = None,
    trials: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=100, max=200_000, help="On each input. More give a closer bound."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Another seed draws other trials.")] = 0,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A plug-in's table. Default: a made-up one.")
    ] = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A plug-in's options, in TOML as for `run`.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure a lower bound on each mechanism's epsilon, beside its claim."""
    from veilmesh.sim.audit import findings, subjects
    from veilmesh.sim.audit.plugin import findings as plugin

    named = list(dict.fromkeys(protocols or ()))
    plugins = [registry.find(name) for name in named if registry.foreign_package(name)]
    own = [name for name in named if not registry.foreign_package(name)]
    if (data or config) and (own or not plugins):
        raise InputError("--data and --config are for plug-ins; the others have fixed inputs")
    built_in = subjects.subjects_of(own) if own or not plugins else []
    with progress_display() as progress:
        found = [plugin.measure(each, data, config, trials, seed, progress) for each in plugins]
        found += findings.audit(built_in, trials, seed, progress)
    show(found, findings.render(found), as_json)
    if not all(finding.passed for finding in found):
        raise typer.Exit(BROKEN_PROMISE)
