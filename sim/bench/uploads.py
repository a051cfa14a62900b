"""A secure sum beside the same upload unpadded, and the collector's memory at two cohort sizes."""

import statistics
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
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters
from veilmesh.protocols.primitives.secure_sum.settings import SumSettings, sum_privacy
from veilmesh.protocols.primitives.secure_sum.terminal import Uploader
from veilmesh.sim.bench.ping import HOSTS, Clock
from veilmesh.sim.cluster.operator import RunReports
from veilmesh.sim.engines.launcher import Job, launch

PAIRS = 3  # of rounds, one padded and one not


class UploadSettings(SumSettings, frozen=True, kw_only=True):
    entries: int


class Padded(SumQuestion, frozen=True):
    pass


class Unpadded(SumQuestion, frozen=True):
    pass


class CollectorMemory(msgspec.Struct, frozen=True, kw_only=True):
    terminals: int
    uploaded_mib: float  # in one round
    peak_mib: float


class Measurement(msgspec.Struct, frozen=True, kw_only=True):
    """Medians over the rounds, of the CPU of all processes."""

    terminals: int
    entries: int
    cpu_s: float
    unpadded_cpu_s: float
    ratio: float
    collector: list[CollectorMemory]


def _clock(request: Request[Clock]) -> Clock:
    return Clock(time.process_time())


async def terminal(party: Party, settings: UploadSettings, catalogue: None, rows: Rows) -> None:
    uploader = await Uploader.join(party, settings)
    # Made once a host, so that its making does not flatter the ratio.
    vector: Floats = party.public.memo("vector", lambda: np.sin(np.arange(settings.entries)))

    def unpadded(request: Request[Unpadded]) -> Upload:
        norm = float(np.sqrt(vector @ vector))
        return Upload(request.message.terms.to_words(vector, norm).tobytes())

    await party.serve(
        on(Padded, "collector", lambda request: uploader.upload(request, vector)),
        on(Unpadded, "collector", unpadded),
        on(Clock, "collector", _clock),
    )


async def keyserver(party: Party, settings: UploadSettings, catalogue: None) -> None:
    await party.serve(*pad_handlers(party, settings), on(Clock, "collector", _clock))


async def collector(party: Party, settings: UploadSettings, catalogue: None) -> list[float]:
    """Returns the CPU seconds of each round: unpadded, padded, unpadded, and so on."""
    everyone = range(len(party.run.users))
    terms = SumParameters.plan(
        settings.entries, 1.0, cohort=len(everyone), min_cohort=settings.min_cohort
    )
    readings: list[float] = []

    async def read_clocks() -> None:
        step = Step(len(readings), "clock")
        hosts = await party.broadcast(step, Clock(), Clock, to=everyone[:HOSTS])
        clocks = [*hosts.answers.values(), await party.request(KEYSERVER, step, Clock(), Clock)]
        readings.append(time.process_time() + sum(clock.cpu_s for clock in clocks))

    await party.broadcast(Step(0, "join"), Clock(), Clock)
    await read_clocks()
    for round in range(PAIRS):
        plain = await add_uploads(party, Step(round, "unpadded"), Unpadded(terms), everyone)
        await read_clocks()
        summed = await secure_sum(party, Step(round, "padded"), Padded(terms))
        await read_clocks()
        expected = terms.from_words(np.frombuffer(plain.total, terms.word))
        if summed.missing or not np.array_equal(summed.total, expected):
            raise RunFailed("the secure sum is not that of all the unpadded uploads")
    return [float(seconds) for seconds in np.diff(readings)]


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
    memory = []
    for cohort in (terminals // 4, terminals):
        progress(f"sums of {entries:,} entries from {cohort:,} terminals")
        reports = _run(cohort, entries)
        uploaded = sum(each.meter.by_type.get("Upload", 0) for each in reports.stats.values())
        memory.append(
            CollectorMemory(
                terminals=cohort,
                uploaded_mib=uploaded / (2 * PAIRS) / 2**20,
                peak_mib=reports.stats["collector"].peak_rss_bytes / 2**20,
            )
        )
    seconds = decode(reports.outcome.output, list[float])
    unpadded, padded = statistics.median(seconds[::2]), statistics.median(seconds[1::2])
    return Measurement(
        terminals=terminals,
        entries=entries,
        cpu_s=padded,
        unpadded_cpu_s=unpadded,
        ratio=padded / unpadded,
        collector=memory,
    )


def render(measurement: Measurement) -> RenderableType:
    table = Figures(
        title=f"A secure sum of {measurement.entries:,} entries",
        caption=f"With {measurement.terminals:,} terminals it takes {measurement.cpu_s:.2f} s of "
        f"CPU, {measurement.ratio:.2f}× the {measurement.unpadded_cpu_s:.2f} s of the same upload "
        "unpadded.",
    )
    for heading in ("terminals", "uploaded, MiB", "collector's peak, MiB"):
        table.add_column(heading, justify="right")
    for row in measurement.collector:
        table.add_row(f"{row.terminals:,}", f"{row.uploaded_mib:,.0f}", f"{row.peak_mib:.1f}")
    return table
