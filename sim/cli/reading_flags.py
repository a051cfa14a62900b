"""The flags that say how to read a table, for the commands that take no options of a run."""

from enum import StrEnum
from typing import Annotated

import typer

from veilmesh.sim.options.columns import DATE_ORDER_HELP, LAYOUTS, SKIP_HELP


class Order(StrEnum):
    dmy = "dmy"
    mdy = "mdy"


Layout = Annotated[
    str | None,
    typer.Option(
        metavar="|".join(LAYOUTS),
        help="table: a record on each line. lists: an id and then its list. matrix: a grid.",
    ),
]
SkipBadRows = Annotated[bool, typer.Option("--skip-bad-rows", help=SKIP_HELP)]
DateOrder = Annotated[Order | None, typer.Option(help=DATE_ORDER_HELP)]
