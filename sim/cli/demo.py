"""`veilmesh demo`."""

from pathlib import Path
from typing import Annotated

import typer

from veilmesh.protocols.core import registry
from veilmesh.sim.cli.run import run_and_show
from veilmesh.sim.results.folder import new_run_folder, reserve_output


def demo(
    out: Annotated[
        Path | None, typer.Option(help="Where results go. Default: a new folder under runs/.")
    ] = None,
) -> None:
    """Run both headline protocols on generated data."""
    from veilmesh.sim import generate

    folder = out or new_run_folder("demo")
    with reserve_output(folder / "dgc-ldp", False), reserve_output(folder / "cdmf", False):
        pass  # neither runs unless both can, and each then locks its own folder
    with reserve_output(folder, overwrite=True):
        graph = generate.graph(folder / "data")
        given: dict[str, object] = {"labels": graph.labels, "epsilon": 4, "out": folder / "dgc-ldp"}
        run_and_show(registry.find("dgc-ldp"), graph.edges, given)
        print()
        visits = generate.checkins(folder / "data")
        given = {"items": visits.items, "test": visits.test, "out": folder / "cdmf"}
        run_and_show(registry.find("cdmf"), visits.train, given)
