"""`veilmesh submit`: a subcommand for each protocol."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.cli.console import progress_display, show_result
from veilmesh.sim.cli.flags import with_flags
from veilmesh.sim.options.fields import SubmitOptions
from veilmesh.sim.options.resolve import resolve
from veilmesh.sim.results.folder import new_run_folder

HELP = "Start a run on a standing cluster, follow it and fetch its result."


def command_for(protocol: Protocol[Any]) -> Callable[..., None]:
    def command(
        dataset: Annotated[str, typer.Argument(help="The name under which peers hold the data.")],
        operator: Annotated[
            Path, typer.Option(metavar="FOLDER", help="The operator's folder.")
        ] = Path("cluster/operator"),
        without: Annotated[
            list[str] | None, typer.Option(metavar="PEER", help="Leave a peer out. Repeatable.")
        ] = None,
        peer_folder: Annotated[
            list[Path] | None,
            typer.Option(metavar="FOLDER", help="Score the outputs in it. Repeatable."),
        ] = None,
        **given: object,
    ) -> None:
        from veilmesh.sim.deploy.register import Register, usual_settings

        usual = {}
        with suppress(InputError):  # `submit` says what is wrong with the folder
            usual = usual_settings(Register.read(operator), protocol)
        options, settings = resolve(protocol, SubmitOptions, given, usual)
        from veilmesh.sim.deploy.submit import submit

        if options.out is None:
            options = msgspec.structs.replace(options, out=new_run_folder(protocol.name))
        with progress_display() as progress:
            result = submit(
                operator,
                protocol,
                dataset,
                options,
                settings,
                without=without or (),
                peer_folders=peer_folder or (),
                progress=progress,
            )
        show_result(result)

    return with_flags(command, protocol, SubmitOptions)
