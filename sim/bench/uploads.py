"""A secure sum with and without proofs, beside no pad at all, and the collector's memory."""

import time
from collections.abc import Callable

import msgspec
import numpy as np
from rich.console import RenderableType
from rich.table import Table as Figures

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.codec import decode
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.party import KEYSERVER, Party, Request, Step, on
from veilmesh.protocols.core.schemas import EDGES
from veilmesh.protocols.core.tables import Rows, Table
from veilmesh.protocols.primitives.secure_sum.collector import add_uploads, secure_sum
from veilmesh.protocols.primitives.secure_sum.keyserver import pad_handlers
from veilmesh.protocols.primitives.secure_sum.messages import SumQuestion, Upload
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters, Words
from veilmesh.protocols.primitives.secure_sum.settings import SumSettings, sum_privacy
from veilmesh.protocols.primitives.secure_sum.terminal import Uploader
from veilmesh.sim.bench.ping import HOSTS, Clock
from veilmesh.sim.cluster.operator import RunReports
from veilmesh.sim.engines.launcher import Job, launch

TURNS = 3  # of three rounds: unpadded, padded and proved


class UploadSettings(SumSettings, frozen=True, kw_only=True):
    entries: int


class Padded(SumQuestion, frozen=True):
    pass


class Unpadded(SumQuestion, frozen=True):
    pass


class CollectorMemory(msgspec.Struct, frozen=True, kw_only=True):
    terminals: int
    uploaded_mib: float  # in one round, with proofs
    peak_mib: float


class Proofs(msgspec.Struct, frozen=True, kw_only=True):
    """For one upload: all the CPU of each role's processes, links and store included."""

    terminal_ms: float
    keyserver_ms: float
    collector_ms: float
    cpu_ratio: float  # of all three, to a sum without proofs
    upload_bytes: int
    upload_ratio: float


class Measurement(msgspec.Struct, frozen=True, kw_only=True):
    """Medians over the rounds, of the CPU of all processes. `cpu_s` is without proofs."""

    terminals: int
    entries: int
    cpu_s: float
    unpadded_cpu_s: float
    ratio: float
    proofs: Proofs
    collector: list[CollectorMemory]


def _clock(request: Request[Clock]) -> Clock:
    return Clock(time.process_time())


def _vector(settings: UploadSettings) -> Floats:
    return np.sin(np.arange(settings.entries))


def _unpadded(terms: SumParameters, vector: Floats) -> Words:
    return terms.to_words(vector, float(np.sqrt(vector @ vector)))


def _plan(settings: UploadSettings, cohort: int, *, no_proofs: bool) -> SumParameters:
    chosen = msgspec.structs.replace(settings, no_proofs=no_proofs)
    return SumParameters.plan(chosen, settings.entries, 1.0, cohort=cohort)


async def terminal(party: Party, settings: UploadSettings, catalogue: None, rows: Rows) -> None:
    uploader = await Uploader.join(party, settings)
    # Made once a host, so that its making does not flatter the ratio.
    vector = party.public.memo("vector", lambda: _vector(settings))

    def unpadded(request: Request[Unpadded]) -> Upload:
        return Upload(_unpadded(request.message.terms, vector).tobytes())

    await party.serve(
        on(Padded, "collector", lambda request: uploader.upload(request, vector)),
        on(Unpadded, "collector", unpadded),
        on(Clock, "collector", _clock),
    )


async def keyserver(party: Party, settings: UploadSettings, catalogue: None) -> None:
    await party.serve(*pad_handlers(party, settings), on(Clock, "collector", _clock))


async def collector(party: Party, settings: UploadSettings, catalogue: None) -> list[list[float]]:
    """Returns each round's CPU seconds on the hosts, the key server and the collector."""
    everyone = range(len(party.run.users))
    unproved, proved = (_plan(settings, len(everyone), no_proofs=no) for no in (True, False))
    readings: list[list[float]] = []

    async def read_clocks() -> None:
        step = Step(len(readings), "clock")
        hosts = await party.broadcast(step, Clock(), Clock, to=everyone[:HOSTS])
        keys = await party.request(KEYSERVER, step, Clock(), Clock)
        on_hosts = sum(clock.cpu_s for clock in hosts.answers.values())
        readings.append([on_hosts, keys.cpu_s, time.process_time()])

    await party.broadcast(Step(0, "join"), Clock(), Clock)
    await read_clocks()
    for round in range(TURNS):
        await add_uploads(party, Step(round, "unpadded"), Unpadded(unproved), everyone)
        await read_clocks()
        for name, terms in (("padded", unproved), ("proved", proved)):
            summed = await secure_sum(party, Step(round, name), Padded(terms))
            await read_clocks()
            expected = len(everyone) * terms.from_words(_unpadded(terms, _vector(settings)))
            if summed.missing or not np.array_equal(summed.total, expected):
                raise RunFailed("the secure sum is not that of all the unpadded uploads")
    seconds: list[list[float]] = np.diff(readings, axis=0).tolist()
    return seconds


UPLOADS = Protocol(
    name="uploads",
    summary="Large sums, padded and not",
    task="none",
    settings=UploadSettings,
    schema=EDGES,
    owners=lambda _: ("source",),
    privacy=sum_privacy,
    terminal=f"{__name__}:terminal",
    collector=f"{__name__}:collector",
    keyserver=f"{__name__}:keyserver",
)


def _run(terminals: int, entries: int) -> RunReports:
    job = Job(
        protocol=UPLOADS,
        settings=UploadSettings(entries=entries),
        table=Table("no rows", {"source": [], "target": []}, []),
        users=[str(terminal) for terminal in range(terminals)],
        hosts=HOSTS,
    )
    with registry.registered(UPLOADS.name, f"{__name__}:UPLOADS"):
        reports = launch(job)[0]
    if reports.outcome.failure:
        raise RunFailed(reports.outcome.failure)
    return reports


def measure(terminals: int, entries: int, progress: Callable[[str], None]) -> Measurement:
    memory, settings = [], UploadSettings(entries=entries)
    small, large = (_plan(settings, terminals, no_proofs=no).upload_size for no in (True, False))
    for cohort in (terminals // 4, terminals):
        progress(f"sums of {entries:,} entries from {cohort:,} terminals")
        reports = _run(cohort, entries)
        memory.append(
            CollectorMemory(
                terminals=cohort,
                uploaded_mib=cohort * large / 2**20,
                peak_mib=reports.stats["collector"].peak_rss_bytes / 2**20,
            )
        )
    seconds = np.reshape(decode(reports.outcome.output, list[list[float]]), (TURNS, 3, -1))
    unpadded, padded, proved = np.median(seconds.sum(axis=2), axis=0).tolist()
    terminal, keyserver, collector = (1000 * np.median(seconds[:, 2], axis=0) / terminals).tolist()
    return Measurement(
        terminals=terminals,
        entries=entries,
        cpu_s=padded,
        unpadded_cpu_s=unpadded,
        ratio=padded / unpadded,
        proofs=Proofs(
            terminal_ms=terminal,
            keyserver_ms=keyserver,
            collector_ms=collector,
            cpu_ratio=proved / padded,
            upload_bytes=large,
            upload_ratio=large / small,
        ),
        collector=memory,
    )


def render(measurement: Measurement) -> RenderableType:
    proofs = measurement.proofs
    table = Figures(
        title=f"A secure sum of {measurement.entries:,} entries",
        caption=f"With {measurement.terminals:,} terminals and no proofs it takes "
        f"{measurement.cpu_s:.2f} s of CPU, {measurement.ratio:.2f}× the "
        f"{measurement.unpadded_cpu_s:.2f} s of the same upload unpadded. "
        f"Proofs take {proofs.cpu_ratio:.2f}× that CPU: for one "
        f"upload, {proofs.terminal_ms:.1f} ms on the terminal, {proofs.keyserver_ms:.1f} on the "
        f"key server and {proofs.collector_ms:.1f} on the collector. An upload is then "
        f"{proofs.upload_bytes / 1000:,.0f} kB, {proofs.upload_ratio:.2f}× as large.",
    )
    for heading in ("terminals", "uploaded, MiB", "collector's peak, MiB"):
        table.add_column(heading, justify="right")
    for row in measurement.collector:
        table.add_row(f"{row.terminals:,}", f"{row.uploaded_mib:,.0f}", f"{row.peak_mib:.1f}")
    return table
