"""How a whole `veilmesh run` grows in time and memory."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import psutil
from rich.console import RenderableType
from rich.table import Table

from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.sim.bench import samples
from veilmesh.sim.report import units
from veilmesh.sim.results.summary import Summary
from veilmesh.sim.tasks import find_task

_POLL_S = 0.2
_WEIGHING_SHARE = 0.1  # of a core, at most: it walks every page, and would slow a large run


class Cost(msgspec.Struct, frozen=True, kw_only=True):
    """Of the whole command: reading, every role, scoring, baselines and the report."""

    terminals: int
    rows: int
    wall_s: float
    cpu_s: float
    network_s: float
    peak_memory_bytes: int  # all processes together, with shared pages counted once
    wire_bytes: int


class Measurement(msgspec.Struct, frozen=True, kw_only=True):
    protocol: str
    runs: list[Cost]


def measure(
    protocol: Protocol[Any],
    data: Sequence[Path],
    sizes: Sequence[int] | None,
    config: Path | None,
    progress: Callable[[str], None],
) -> Measurement:
    if data and sizes:
        raise InputError("give files or --sizes, not both")
    runs = []
    with tempfile.TemporaryDirectory(prefix="veilmesh-bench-") as folder:
        inputs = [{"data": file} for file in data] or [
            samples.generated(protocol, size, Path(folder, f"{size} users"))
            for size in sizes or find_task(protocol).large_sizes
        ]
        for tables in inputs:
            file = tables["data"]
            progress(f"{protocol.name} on {file.parent.name}/{file.name}")
            out = Path(tempfile.mkdtemp(dir=folder))
            arguments = [protocol.name, f"--out={out}", *[f"--config={config}"] * bool(config)]
            if "partner" in tables:  # other side tables serve only to score, which is not measured
                arguments += [f"--{name}={tables[name]}" for name in ("items", "partner")]
            runs.append(watch(["run", *arguments, "--", str(file)], out)[0])
    return Measurement(protocol=protocol.name, runs=runs)


def watch(arguments: list[str], out: Path) -> tuple[Cost, Summary]:
    """Carry out a command that leaves its result in `out`."""
    began, cpu_before, peak = time.monotonic(), _children_cpu(), 0
    with (
        (out / "log").open("w") as log,
        subprocess.Popen(
            [sys.executable, "-m", "veilmesh.sim.cli", *arguments],
            stdout=subprocess.DEVNULL,
            stderr=log,
        ) as process,
    ):
        while process.poll() is None:
            weighing_began = time.thread_time()
            with suppress(psutil.Error):  # a process may end while it is weighed
                top = psutil.Process(process.pid)
                peak = max(peak, sum(map(_memory, (top, *top.children(recursive=True)))))
            pause = max(_POLL_S, (time.thread_time() - weighing_began) / _WEIGHING_SHARE)
            with suppress(subprocess.TimeoutExpired):
                process.wait(pause)
    if process.returncode:
        lines = (out / "log").read_text().splitlines() or [f"exit code {process.returncode}"]
        error = InputError if process.returncode == 2 else RunFailed
        raise error(lines[-1].removeprefix("veilmesh: "))
    summary = msgspec.json.decode((out / "result.json").read_bytes(), type=Summary)
    cost = Cost(
        terminals=summary.terminals.enrolled,
        rows=summary.data.rows if summary.data else 0,
        wall_s=time.monotonic() - began,
        cpu_s=_children_cpu() - cpu_before,
        network_s=summary.time.network_s,
        peak_memory_bytes=peak,
        wire_bytes=summary.traffic.wire_bytes,
    )
    return cost, summary


def _memory(process: psutil.Process) -> int:
    try:
        size = process.memory_full_info()
    except psutil.AccessDenied:  # macOS tells only root which pages are shared
        return int(process.memory_info().rss)
    return int(getattr(size, "pss", size.uss))


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def render(measurement: Measurement) -> RenderableType:
    table = Table(title=f"Whole runs of {measurement.protocol}, over all processes")
    columns: dict[str, Callable[[Any], str]] = {
        "terminals": "{:,}".format,
        "rows": "{:,}".format,
        "wall": units.duration,
        "CPU": units.duration,
        "protocol": units.duration,
        "memory": units.size,
        "wire": units.size,
    }
    for heading in columns:
        table.add_column(heading, justify="right")
    runs = [msgspec.structs.astuple(run) for run in measurement.runs]
    for run in runs:
        table.add_row(*(show(value) for show, value in zip(columns.values(), run, strict=True)))
    if len(runs) > 1:
        table.add_section()
        table.add_row(
            *(f"{b / a:.1f}×" if a else "" for a, b in zip(runs[0], runs[-1], strict=True))
        )
    return table
