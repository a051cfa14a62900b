"""`veilmesh bench`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.cli.console import printable, progress_display
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.options.resolve import resolve
from veilmesh.sim.results.folder import new_run_folder, reserve_output

if TYPE_CHECKING:
    from rich.console import RenderableType

app = typer.Typer(help="Measure costs, each beside a reference.", no_args_is_help=True)

AsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
ProtocolName = Annotated[str, typer.Argument(metavar="[PROTOCOL]")]
Sizes = Annotated[str | None, typer.Option(metavar="N,N", help="Numbers of users.")]
Config = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A TOML file of any options of `run`.")
]


def show(figures: object, table: "RenderableType", as_json: bool) -> None:
    from rich.console import Console

    if as_json:
        print(msgspec.json.format(msgspec.json.encode(figures)).decode())
    else:
        Console().print(table)


@app.command()
def cdmf(as_json: AsJson = False) -> None:
    """One more encrypted training example, beside the paper's element-wise form on phe."""
    from veilmesh.sim.bench import cdmf

    figures = cdmf.measure()
    show(figures, cdmf.render(figures), as_json)


@app.command()
def paillier(as_json: AsJson = False) -> None:
    """Paillier's operations, beside phe and, where it is installed, sf-heu."""
    from veilmesh.sim.bench import paillier

    figures = paillier.measure()
    show(figures, paillier.render(figures), as_json)


@app.command()
def runtime(as_json: AsJson = False) -> None:
    """An empty round beside a bare loop, and the memory of one-user processes."""
    from veilmesh.sim.bench import runtime

    with progress_display() as progress:
        figures = runtime.measure(progress=progress)
    show(figures, runtime.render(figures), as_json)


def _numbers(sizes: str | None) -> list[int] | None:
    try:
        return None if sizes is None else [int(size) for size in sizes.split(",")]
    except ValueError:
        raise InputError(f"--sizes takes whole numbers, as in 100,400, not {sizes!r}") from None


@app.command()
def latency(
    protocol: ProtocolName = "dgc-ldp",
    data: Annotated[
        Path | None, typer.Argument(metavar="[DATA]", help="Default: generated data.")
    ] = None,
    links: Annotated[
        str, typer.Option(metavar="A,B", help="Link profiles or TOML files.")
    ] = "lan,wan,mobile",
    sizes: Sizes = None,
    items: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The public catalogue of items.")
    ] = None,
    engine: Annotated[
        str | None,
        typer.Option(metavar="processes|virtual", help="Default: processes, with a virtual twin."),
    ] = None,
    relay: Annotated[
        bool | None,
        typer.Option(
            help="Repeat each run through the relay. Default: if terminals talk to each other."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(help="Of the runs, the links and the samples.")] = 1,
    config: Config = None,
    out: Annotated[
        Path | None, typer.Option(help="Where the files go. Default: a new folder under runs/.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Where a protocol's time goes, under several link profiles and sizes."""
    description, numbers = registry.find(protocol), _numbers(sizes)
    given = {"items": items, "engine": engine, "seed": seed, "config": config}
    options, settings = resolve(description, RunOptions, given)
    from veilmesh.sim.bench.latency.measure import measure
    from veilmesh.sim.bench.latency.show import plot, render

    folder = out or new_run_folder("latency")
    with (
        reserve_output(folder, overwrite=False, files=["latency.json"]),
        progress_display() as progress,
    ):
        profiles = [profile.strip() for profile in links.split(",")]
        figures = measure(
            description, data, options, settings,
            links=profiles, sizes=numbers, folder=folder, progress=progress, relay=relay,
        )  # fmt: skip
        (folder / "latency.json").write_bytes(msgspec.json.format(msgspec.json.encode(figures)))
        plot(figures, folder)
    show(figures, render(figures), as_json)
    if not as_json:
        print(f"Figures, plots and Perfetto traces are in {printable(str(folder))}.")


@app.command()
def scale(
    protocol: ProtocolName = "dgc-ldp",
    data: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[DATA]...", help="Default: generated, and ten times as large."),
    ] = None,
    sizes: Sizes = None,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Time and memory of whole runs, on a table and on a larger one."""
    from veilmesh.sim.bench import scale

    with progress_display() as progress:
        figures = scale.measure(
            registry.find(protocol), data or [], _numbers(sizes), config, progress
        )
    show(figures, scale.render(figures), as_json)


@app.command()
def growth(sizes: Sizes = None, as_json: AsJson = False) -> None:
    """Time, memory, AMI and a device's bytes under dgc-ldp, up to 1,000,000 terminals."""
    from veilmesh.sim.bench import growth

    with progress_display() as progress:
        figures = growth.measure(_numbers(sizes), progress)
    show(figures, growth.render(figures), as_json)
