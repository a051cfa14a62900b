"""What the runtime itself costs: an empty round, a process's memory, and a secure sum."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec
import psutil
from rich.console import Group, RenderableType
from rich.table import Table

from veilmesh.protocols.builtin.clustering import DGC_LDP
from veilmesh.sim.bench import uploads
from veilmesh.sim.bench.bare_loop import cpu_of_bare_rounds
from veilmesh.sim.bench.ping import cpu_of_rounds, ping
from veilmesh.sim.bench.samples import generated_table
from veilmesh.sim.cluster.operator import COLLECTING
from veilmesh.sim.cluster.roles import VITAL
from veilmesh.sim.engines.launcher import launch
from veilmesh.sim.experiment.prepare import prepare
from veilmesh.sim.options.fields import RunOptions

_MIB = 1 << 20


class EmptyRound(msgspec.Struct, frozen=True, kw_only=True):
    """Medians over the rounds of all turns."""

    terminals: int
    rounds: int
    cpu_ms: float
    bare_cpu_ms: float
    ratio: float


class OneUserHosts(msgspec.Struct, frozen=True, kw_only=True):
    processes: int
    private_mib_p50: float
    private_mib_max: float


class Measurement(msgspec.Struct, frozen=True, kw_only=True):
    empty_rounds: list[EmptyRound]
    one_user_hosts: OneUserHosts
    secure_sum: uploads.Measurement


def measure(
    *,
    sizes: Sequence[int] = (1000, 10_000),
    rounds: int = 15,
    turns: int = 5,
    processes: int = 500,
    cohort: int = 1000,
    entries: int = 100_000,
    progress: Callable[[str], None] = lambda text: None,
) -> Measurement:
    empty_rounds = []
    for terminals in sizes:
        progress(f"empty rounds with {terminals:,} terminals")
        own_rounds, bare_rounds = [], []
        for _ in range(turns):  # alternate, since a shared machine's speed drifts
            own_rounds += cpu_of_rounds(ping(terminals, rounds))
            bare_rounds += cpu_of_bare_rounds(terminals, rounds)
        cpu, bare = statistics.median(own_rounds), statistics.median(bare_rounds)
        empty_rounds.append(
            EmptyRound(
                terminals=terminals,
                rounds=turns * rounds,
                cpu_ms=1000 * cpu,
                bare_cpu_ms=1000 * bare,
                ratio=cpu / bare,
            )
        )
    secure_sum = uploads.measure(cohort, entries, progress)
    progress(f"dgc-ldp on {processes:,} one-user processes")
    return Measurement(
        empty_rounds=empty_rounds, one_user_hosts=_one_user_hosts(processes), secure_sum=secure_sum
    )


def _one_user_hosts(processes: int) -> OneUserHosts:
    private: dict[int, int] = {}

    def weigh_after_the_last_round(text: str) -> None:
        if text == COLLECTING:
            for child in psutil.Process().children(recursive=True):
                private[child.pid] = child.memory_full_info().uss

    table = generated_table(DGC_LDP, processes)
    job = prepare(DGC_LDP, table, RunOptions(hosts="all"), DGC_LDP.settings())[2]
    stats = launch(replace(job, progress=weigh_after_the_last_round))[0].stats
    hosts = [private[reported.pid] for name, reported in stats.items() if name not in VITAL]
    return OneUserHosts(
        processes=len(hosts),
        private_mib_p50=statistics.median(hosts) / _MIB,
        private_mib_max=max(hosts) / _MIB,
    )


def render(measurement: Measurement) -> RenderableType:
    table = Table(
        title="An empty round, 1 kB each way",
        caption="CPU of all processes. Bare: uvloop, TLS and sealing alone.",
    )
    for heading in ("terminals", "veilmesh, ms", "bare loop, ms", "ratio"):
        table.add_column(heading, justify="right")
    for row in measurement.empty_rounds:
        figures = f"{row.cpu_ms:,.1f}", f"{row.bare_cpu_ms:,.1f}", f"{row.ratio:.2f}×"
        table.add_row(f"{row.terminals:,}", *figures)
    hosts = measurement.one_user_hosts
    return Group(
        table,
        f"\n{hosts.processes:,} one-user processes after a dgc-ldp run: a median of "
        f"{hosts.private_mib_p50:.1f} MiB of private memory, and "
        f"{hosts.private_mib_max:.1f} at most.\n",
        uploads.render(measurement.secure_sum),
    )
