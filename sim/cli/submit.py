"""`veilmesh submit`: a subcommand for each protocol."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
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
_DRY_PATIENCE_S = 10.0  # nothing is lost by giving up on a peer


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
        dry_run: Annotated[
            bool,
            typer.Option(
                "--dry-run",
                help="Say who could take part and what it would cost, and spend nothing. "
                "Exit 0 if the run would begin, and else 3.",
            ),
        ] = False,
        as_json: Annotated[bool, typer.Option("--json", help="Print a dry run as JSON.")] = False,
        **given: object,
    ) -> None:
        from veilmesh.sim.deploy.register import Register, usual_settings

        usual = {}
        with suppress(InputError):  # `submit` says what is wrong with the folder
            usual = usual_settings(Register.read(operator), protocol)
        options, settings = resolve(protocol, SubmitOptions, given, usual)
        if dry_run:
            from veilmesh.sim.cli.dry_run import report_dry_run
            from veilmesh.sim.deploy.submission import prepare_submission

            prepare = partial(
                prepare_submission,
                operator,
                protocol,
                dataset,
                options,
                settings,
                without=without or (),
                peer_folders=peer_folder or (),
            )
            is_told = given.get("patience") or options.patience != SubmitOptions().patience
            wait = options.patience if is_told else _DRY_PATIENCE_S
            report_dry_run(operator, prepare, wait=wait, as_json=as_json)
            return
        if as_json:
            raise InputError("--json is for --dry-run; a run writes its result to result.json")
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
