"""`veilmesh compare`, which takes the flags of every protocol's `run`."""

import inspect
import sys
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, get_args

import typer

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.sim.cli.console import complain, printable
from veilmesh.sim.cli.flags import own_parameters, set_signature, with_flags
from veilmesh.sim.options.fields import RunOptions

_OWN_MEANING = {
    "epsilon": ("X,X...", "Privacy budgets to compare: short for --sweep epsilon=X,X..."),
    "seed": ("N", "The first seed.  [default: 0]"),
    "out": ("PATH", "Where results go. Default: a folder under runs/, named after the runs."),
    "overwrite": (None, "Run everything again, and replace the tables that are there."),
}


def compare(
    protocols: Annotated[
        str, typer.Argument(metavar="PROTOCOL[,PROTOCOL...]", help="Protocols for one task.")
    ],
    data: Annotated[Path, typer.Argument(metavar="DATA", help="Their table.")],
    sweep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OPTION=A,B...",
            help="Try each value of an option below; 'default' leaves it out. Repeatable.",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="Runs of each combination.")] = 5,
    jobs: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            help="Runs at once; above 1, measured times are left out. "
            "Default: 1, or one a core on the virtual engine.",
        ),
    ] = None,
    **given: object,
) -> None:
    """Run protocols over epsilons, settings and seeds, into a table and plots.

    The same command resumes after an interruption.
    """
    from veilmesh.sim.comparison.grid import make_grid

    grid = make_grid(protocols, data, sweep or (), seeds, given)
    from veilmesh.sim.comparison import comparison, printing

    done = comparison.compare(grid, jobs, lambda text: print(printable(text), file=sys.stderr))
    printing.print_comparison(grid, done, printable)
    if failed := [run for run in done.runs if run.finished is None]:
        raise RunFailed(
            f"{len(failed):,} of {len(done.runs):,} runs failed, and the same command tries them "
            f"again. The first was {failed[0].point.label} seed={failed[0].seed}: {failed[0].cause}"
        )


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
            flags.setdefault(name, parameter)
            takers[name].append(protocol.name)
    del flags["record"], flags["data_pictures"]
    for name, parameter in flags.items():
        option = get_args(parameter.annotation)[1]
        option.metavar, option.help = _OWN_MEANING.get(name, (option.metavar, option.help))
        if len(takers[name]) < len(protocols):
            option.help = f"({', '.join(takers[name])}) {option.help}"
    general_first = sorted(flags.values(), key=lambda flag: -len(takers[flag.name]))
    return set_signature(compare, [*_OWN_PARAMETERS, *general_first])
