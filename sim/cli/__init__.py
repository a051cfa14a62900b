"""The `veilmesh` command.

Libraries are imported inside functions. So help is quick, and a machine that cannot load one gets
a message.
"""

import atexit
import gc
import sys
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from veilmesh.sim.cli.console import complain, exit_code_of

if TYPE_CHECKING:
    import typer

    from veilmesh.protocols.core.description import Protocol


def make_app(arguments: Sequence[str]) -> "typer.Typer":
    """Only the protocols that `arguments` may need are loaded, and their flags made."""
    import typer

    from veilmesh.sim.cli import inspect, run, submit
    from veilmesh.sim.cli.flags import FlagsCommand

    asked, rest = next(iter(arguments), None), arguments[1:]
    app = typer.Typer(
        help="Run private graph analysis and recommendation as real networks of processes.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_options())
    for name, module in (("inspect", inspect), ("run", run), ("submit", submit)):
        group = typer.Typer(help=module.HELP, no_args_is_help=True)
        for protocol in _protocols_for(rest) if asked == name else ():
            add = group.command(protocol.name, help=protocol.summary, cls=FlagsCommand)
            add(module.command_for(protocol))
        app.add_typer(group, name=name)
    if asked not in ("inspect", "run", "submit"):
        _add_other_commands(app, asked)
    return app


def _options() -> Callable[..., None]:
    import typer

    option = typer.Option("--version", help="Show the version.", is_eager=True, callback=_version)

    def options(version: Annotated[bool, option] = False) -> None:
        """The option's own callback does the work."""

    return options


def _version(is_asked: bool) -> None:
    from veilmesh.protocols.core.version import version

    if is_asked:
        print(f"veilmesh {version()}")
        sys.exit(0)


def _add_other_commands(app: "typer.Typer", asked: str | None) -> None:
    from veilmesh.sim.cli import (
        attack,
        audit,
        bench,
        budget,
        compare,
        credentials,
        demo,
        init,
        protocols,
        recommend,
        roles,
        status,
    )
    from veilmesh.sim.cli.flags import FlagsCommand

    app.command()(demo.demo)
    app.command()(protocols.protocols)
    app.command(cls=FlagsCommand)(compare.command(with_protocols=asked == "compare"))
    app.command()(recommend.recommend)
    app.command()(attack.attack)
    app.command()(audit.audit)
    for command in (init.init, roles.keyserver, roles.collector, roles.peer, roles.health):
        app.command()(command)
    for command in credentials.COMMANDS:
        app.command()(command)
    app.command()(budget.budget)
    app.command()(status.status)
    app.add_typer(bench.app, name="bench")


def _protocols_for(arguments: Sequence[str]) -> "Iterable[Protocol[Any]]":
    from veilmesh.protocols.core import registry

    if arguments and not arguments[0].startswith("-"):
        return [registry.find(arguments[0])]
    return registry.usable(complain)


def _carry_out() -> None:
    match sys.argv[1:]:
        # A health check runs again and again, and the other commands' flags cost more than it.
        case ["health", folder] if not folder.startswith("-"):
            from veilmesh.sim.cli.health import report_health

            report_health(Path(folder))
        case ["--version"]:
            _version(True)
        case arguments:
            make_app(arguments)()


def main() -> None:
    gc.set_threshold(100_000, 20, 100)  # libraries and tables are long-lived
    atexit.register(gc.freeze)  # or Python would scan every library once more as it exits
    sys.exit(exit_code_of(_carry_out))
