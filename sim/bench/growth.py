"""How `dgc-ldp` grows from ten thousand terminals to a million, over real processes."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec
from rich.console import RenderableType
from rich.table import Table

from veilmesh.sim import generate
from veilmesh.sim.bench import samples, scale
from veilmesh.sim.report import units
from veilmesh.sim.system.progress import Notice

SIZES = (10_000, 100_000, 1_000_000)
_COMMUNITIES, _DEGREE, _TAIL, _EPSILON = 10, 12, 1.8, 4


class Size(msgspec.Struct, frozen=True, kw_only=True):
    cost: scale.Cost
    finished: int
    ami: float
    setup_bytes: int  # of the median device; beyond 6 kB, all of it is the index that it downloads
    query_bytes: float  # that a device downloads after that, on average
    device_bytes: int  # all that the median device sends and receives


def measure(sizes: Sequence[int] | None, progress: Callable[[str], None]) -> list[Size]:
    for nodes in sizes or ():
        samples.check_size(nodes, fewest=2 * _COMMUNITIES)
    measured = []
    for nodes in sizes or SIZES:
        progress(f"dgc-ldp on {nodes:,} terminals")
        measured.append(_run(nodes))
        # The next size may take long, or not fit in memory.
        progress(Notice(", ".join(f"{name} {text}" for name, text in _row(measured[-1]).items())))
    return measured


def _run(nodes: int) -> Size:
    with tempfile.TemporaryDirectory(prefix="veilmesh-bench-") as folder:
        graph = generate.graph(
            Path(folder), nodes=nodes, communities=_COMMUNITIES, degree=_DEGREE, tail=_TAIL
        )
        (out := Path(folder, "out")).mkdir()
        flags = [f"--labels={graph.labels}", f"--epsilon={_EPSILON}", "--seed=1", f"--out={out}"]
        cost, summary = scale.watch(["run", "dgc-ldp", str(graph.edges), *flags], out)
    device = summary.device
    assert device
    assert device.bytes
    assert device.setup_bytes
    return Size(
        cost=cost,
        finished=summary.terminals.finished,
        ami=summary.quality["ami"],
        setup_bytes=device.setup_bytes.p50,
        query_bytes=summary.traffic.by_link["collector>terminal"] / nodes,
        device_bytes=device.bytes.p50,
    )


def _row(size: Size) -> dict[str, str]:
    return {
        "terminals": f"{size.cost.terminals:,}",
        "finished": f"{size.finished:,}",
        "arcs": f"{size.cost.rows:,}",
        "time": units.duration(size.cost.wall_s),
        "CPU": units.duration(size.cost.cpu_s),
        "peak memory": units.size(size.cost.peak_memory_bytes),
        "AMI": units.score(size.ami),
        "a device's set-up": units.size(size.setup_bytes),
        "the queries it downloads": units.size(size.query_bytes),
        "all its bytes": units.size(size.device_bytes),
    }


def render(measured: Sequence[Size]) -> RenderableType:
    table = Table(title=f"Whole runs of dgc-ldp at epsilon {_EPSILON}", show_header=False)
    table.add_column()
    for _ in measured:
        table.add_column(justify="right")
    rows = list(map(_row, measured))
    for name in rows[0]:
        table.add_row(name, *(row[name] for row in rows))
    return table
