"""`veilmesh run`: a subcommand for each protocol."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from veilmesh.protocols.core.description import Protocol
from veilmesh.sim.cli.console import progress_display, show_result
from veilmesh.sim.cli.flags import with_flags
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.options.resolve import resolve
from veilmesh.sim.results.folder import RUNS, new_run_folder

HELP = "Run a protocol on a table, on a cluster made for it."


def run_and_show(protocol: Protocol[Any], data: Path, given: Mapping[str, object]) -> None:
    options, settings = resolve(protocol, RunOptions, given)
    from veilmesh.sim.experiment.run import run_experiment

    checkpoint_folder = RUNS if options.out is None else None
    if options.out is None:
        options = msgspec.structs.replace(options, out=new_run_folder(protocol.name))
    with progress_display() as progress:
        result = run_experiment(
            protocol, data, options, settings, progress, checkpoint_folder=checkpoint_folder
        )
    show_result(result)


def command_for(protocol: Protocol[Any]) -> Callable[..., None]:
    columns = ", ".join(column.name for column in protocol.schema.columns if column.required)

    def command(
        data: Annotated[Path, typer.Argument(metavar="DATA", help=f"A table of {columns}.")],
        **given: object,
    ) -> None:
        run_and_show(protocol, data, given)

    return with_flags(command, protocol, RunOptions)
