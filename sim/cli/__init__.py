"""The `veilmesh` command. Heavy modules are imported inside commands, so that help is quick."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

import typer

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.sim.cli import (
    attack,
    audit,
    bench,
    compare,
    demo,
    init,
    protocols,
    roles,
    run,
    submit,
)
from veilmesh.sim.cli.console import complain
from veilmesh.sim.cli.flags import FlagsCommand

BAD_INPUT, RUN_FAILED, INTERRUPTED = 2, 3, 130


def make_app(arguments: Sequence[str]) -> typer.Typer:
    """Only the protocols that `arguments` may need are loaded, and their flags made."""
    asked, rest = next(iter(arguments), None), arguments[1:]
    app = typer.Typer(
        help="Run private graph analysis and recommendation as real networks of processes.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.command()(demo.demo)
    app.command()(protocols.protocols)
    app.command(cls=FlagsCommand)(compare.command(with_protocols=asked == "compare"))
    app.command()(attack.attack)
    app.command()(audit.audit)
    for command in (init.init, roles.keyserver, roles.collector, roles.peer, roles.health):
        app.command()(command)
    for name, module in (("run", run), ("submit", submit)):
        group = typer.Typer(help=module.HELP, no_args_is_help=True)
        for protocol in _protocols_for(rest) if asked == name else ():
            add = group.command(protocol.name, help=protocol.summary, cls=FlagsCommand)
            add(module.command_for(protocol))
        app.add_typer(group, name=name)
    app.add_typer(bench.app, name="bench")
    return app


def _protocols_for(arguments: Sequence[str]) -> Iterable[Protocol[Any]]:
    if arguments and not arguments[0].startswith("-"):
        return [registry.find(arguments[0])]
    return registry.usable(complain)


def main() -> None:
    try:
        make_app(sys.argv[1:])()
    except InputError as error:
        complain(str(error))
        sys.exit(BAD_INPUT)
    except RunFailed as error:
        complain(f"the run could not finish: {error}")
        sys.exit(RUN_FAILED)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
