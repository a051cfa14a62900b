"""`veilmesh compare`, which takes the flags of every protocol's `run`."""

import inspect
import sys
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, get_args

import typer

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.sim.cli.console import complain, printable
from veilmesh.sim.cli.flags import own_parameters, set_signature, with_flags
from veilmesh.sim.options.fields import RunOptions

_OWN_MEANING = {
    "epsilon": ("X,X...", "Privacy budgets to compare: short for --sweep epsilon=X,X..."),
    "seed": ("N", "The first seed.  [default: 0]"),
    "folds": ("N", "Cross-validate: hold out each of N parts of every user's items in turn."),
    "out": ("PATH", "Where results go. Default: a folder under runs/, named after the runs."),
    "overwrite": (None, "Run everything again, and replace the tables that are there."),
}


def compare(
    protocols: Annotated[
        str,
        typer.Argument(
            metavar="PROTOCOL[,PROTOCOL...]|all", help="Protocols, or all that can read DATA."
        ),
    ],
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Their table.")],
    sweep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OPTION=A,B...",
            help="Try each value of an option below; 'default' leaves it out. Repeatable.",
        ),
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Runs of each combination. Default: 5, or with --folds 1 shuffle."
        ),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Runs at once; above 1, measured times are left out. "
            "Default: 1, or one a core on the virtual engine.",
        ),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="What to rank and plot by, such as mae or recall@10."),
    ] = None,
    **given: object,
) -> None:
    """Run protocols over epsilons, settings and seeds, into a report, tables and plots.

    The same command resumes after an interruption.
    """
    from veilmesh.sim.comparison import comparison, printing
    from veilmesh.sim.comparison.selection import choose_grid
    from veilmesh.sim.experiment.recipe import command_line

    grid = choose_grid(protocols, data, sweep or (), seeds, given, {})
    grid = replace(grid, command=command_line(sys.argv[1:]))
    done = comparison.compare(
        grid, jobs, lambda text: print(printable(text), file=sys.stderr), metric
    )
    printing.print_comparison(grid, done, printable)
    if done.failure:
        raise RunFailed(done.failure)
    if done.unknown_metric:
        raise InputError(done.unknown_metric)


_OWN_PARAMETERS = own_parameters(compare)


def command(with_protocols: bool) -> Callable[..., None]:
    """Listing the command needs no protocol's flags."""
    if not with_protocols:
        return set_signature(compare, _OWN_PARAMETERS)
    protocols = list(registry.usable(complain))
    flags: dict[str, inspect.Parameter] = {}
    takers = defaultdict(list)
    for protocol in protocols:
        run = with_flags(lambda: None, protocol, RunOptions)
        for name, parameter in inspect.signature(run).parameters.items():
            if name == "epsilon" and protocol.with_epsilon:
                continue
            flags.setdefault(name, parameter)
            takers[name].append(protocol.name)
    del flags["record"], flags["data_pictures"], flags["common_split"]
    for name, parameter in flags.items():
        option = get_args(parameter.annotation)[1]
        option.metavar, option.help = _OWN_MEANING.get(name, (option.metavar, option.help))
        if len(takers[name]) < len(protocols):
            option.help = f"({', '.join(takers[name])}) {option.help}"
    general_first = sorted(flags.values(), key=lambda flag: -len(takers[flag.name]))
    return set_signature(compare, [*_OWN_PARAMETERS, *general_first])
