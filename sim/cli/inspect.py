"""`veilmesh inspect`: a subcommand for each protocol, with the options of `run`."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.cli.console import printable
from veilmesh.sim.cli.flags import with_flags
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.options.resolve import resolve

HELP = "Show what a run would read from its tables, and run nothing."


def command_for(protocol: Protocol[Any]) -> Callable[..., None]:
    columns = ", ".join(column.name for column in protocol.schema.columns if column.required)

    def command(
        data: Annotated[Path, typer.Argument(metavar="DATA", help=f"A table of {columns}.")],
        as_json: Annotated[
            bool, typer.Option("--json", help="Print result.json's data, notes and warnings.")
        ] = False,
        **given: object,
    ) -> None:
        options, settings = resolve(protocol, RunOptions, given)
        from veilmesh.sim.experiment.inputs import Inputs
        from veilmesh.sim.experiment.inspect import SHOWN_ROWS, inspect_tables

        inputs = Inputs(options)
        try:
            found = inspect_tables(protocol, data, options, settings, inputs)
        except InputError:  # what was read before the error often shows its cause
            for line in inputs.understood(None, rows=SHOWN_ROWS):
                print(printable(line), file=sys.stderr)
            raise
        if as_json:
            fields = {"data": found.data, "notes": found.notes, "warnings": found.warnings}
            print(json.dumps(msgspec.to_builtins(fields), indent=2))
        else:
            print(*map(printable, found.lines), sep="\n")

    return with_flags(command, protocol, RunOptions)
