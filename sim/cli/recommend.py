"""`veilmesh recommend`: a newcomer's list, from a saved model and their own rows."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from veilmesh.protocols.core.description import TOP
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.cli.console import printable
from veilmesh.sim.cli.reading_flags import DateOrder, Layout, SkipBadRows
from veilmesh.sim.options.columns import parse_columns, parse_layouts
from veilmesh.sim.system.cpu import ONE_THREAD

if TYPE_CHECKING:
    from veilmesh.peers.model import Model


def recommend(
    model: Annotated[Path, typer.Argument(help="A run's model.veilmesh, or its results folder.")],
    rows: Annotated[
        Path | None,
        typer.Argument(help="One user's rows, or several users'. Without it, a stranger's list."),
    ] = None,
    top: Annotated[
        int | None,
        typer.Option(min=TOP[0], max=TOP[1], help="Items for each user. Default: as in the run."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the table here, and print none.")
    ] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace that file.")] = False,
    about: Annotated[
        bool, typer.Option("--about", help="Print the model's run and guarantee, and no list.")
    ] = False,
    columns: Annotated[
        str | None,
        typer.Option(
            metavar="NAME=COLUMN,...",
            help="Which column is which, by header or by position from 1: item=title,rating=3. "
            "user= says that all the rows are one user's.",
        ),
    ] = None,
    layout: Layout = None,
    skip_bad_rows: SkipBadRows = False,
    date_order: DateOrder = None,
) -> None:
    """Recommend from a saved model, on this device: no run, no network and no budget spent."""
    os.environ.update(ONE_THREAD)  # as on a terminal, since sums of floats depend on it
    from veilmesh.peers.model import UNNAMED, Model
    from veilmesh.peers.tables import ReadOptions, Source, remarks, snapshot
    from veilmesh.protocols.runtime.folder import write_private
    from veilmesh.sim.report.files import csv_bytes
    from veilmesh.sim.results.output import Output

    if out and os.path.lexists(out) and not (overwrite and out.is_file()):
        way_out = ", or --overwrite" * out.is_file()
        raise InputError(f"{out} already exists; choose another --out{way_out}")
    loaded = Model(model)
    if about:
        print(*map(printable, _about(loaded)), sep="\n")
        return
    options = ReadOptions(
        given=parse_columns(columns),
        layout=parse_layouts(layout).get(""),
        skip_bad_rows=skip_bad_rows,
        date_order=date_order and date_order.value,
        has_catalogue=True,
    )
    users, notes, warnings = loaded.read(Source(rows or snapshot(()), str(rows), options))
    if not any(any(own.values()) for own in users.values()):
        notes.append("With no rows to go on, this is the list for any stranger.")
    if loaded.order_note:
        notes.append(loaded.order_note)
    for line in remarks(notes, warnings):
        print(printable(line), file=sys.stderr)

    table: list[tuple[str | int | float, ...]] = []
    for user, own in users.items():
        output = loaded.output(own, top)
        ratings = loaded.ratings(output, output.items)
        for at, item in enumerate(output.items):
            rating = [round(ratings[at], 4) if ratings else ""] * loaded.predicts
            table.append((*[user] * (user != UNNAMED), at + 1, item, *rating))
    header = (*["user"] * (UNNAMED not in users), "rank", "item", *["prediction"] * loaded.predicts)
    text = csv_bytes(Output(filename="", header=header, rows=table))
    if out:
        try:
            write_private(out, text)
        except OSError as error:
            raise InputError(f"{out}: {error.strerror}") from None
    elif sys.stdout.isatty():
        print(*map(printable, text.decode().removesuffix("\n").split("\n")), sep="\n")
    else:  # UTF-8 whatever the locale, as in a run's own tables
        sys.stdout.buffer.write(text)
        sys.stdout.buffer.flush()


def _about(model: "Model") -> Iterator[str]:
    privacy = model.privacy
    run = f"run {model.run}" if model.run else "trained centrally"
    yield f"{model.protocol}, {run}, {len(model.items):,} items"
    yield "Settings:  " + ", ".join(f"{name} {value}" for name, value in model.settings.items())
    cost = "no epsilon"
    if privacy["epsilon"] is not None:
        cost = f"epsilon {privacy['epsilon']:g}, delta {privacy['delta'] or 0:g}"
    claim = f"{privacy['guarantee']} for {privacy['unit']}; {cost}"
    yield f"Guarantee: {claim}; claimed by {privacy['claimed_by']}"
    yield from (f"Caution:   {caution}" for caution in model.cautions)
    yield from (f"Run leaks: {leak}" for leak in privacy["leaks"])
