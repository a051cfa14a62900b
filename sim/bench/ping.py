"""A protocol that does nothing, so that the runtime and the links can be measured alone."""

import time
from itertools import pairwise
from typing import Any

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.codec import decode
from veilmesh.protocols.core.description import Privacy, Protocol, Settings
from veilmesh.protocols.core.party import Party, Step, on
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.core.schemas import EDGES
from veilmesh.protocols.core.tables import Rows, Table
from veilmesh.sim.cluster.operator import RunReports
from veilmesh.sim.engines.launcher import Job, launch

PAYLOAD_BYTES = 1000
HOSTS = 2
ROUNDS_A_READING = 5  # reading the clocks takes a round of its own


class PingSettings(Settings, frozen=True, kw_only=True):
    rounds: int


class Ping(Message, frozen=True):
    payload: bytes


class Clock(Message, frozen=True):
    cpu_s: float = 0.0


async def terminal(party: Party, settings: PingSettings, catalogue: None, rows: Rows) -> None:
    await party.serve(
        on(Ping, "collector", lambda request: request.message),
        on(Clock, "collector", lambda _: Clock(time.process_time())),
    )


async def collector(party: Party, settings: PingSettings, catalogue: None) -> list[float]:
    """Returns readings of the CPU seconds that a round takes the collector and the hosts."""
    terminals, random = range(len(party.run.users)), party.random("payloads")
    # Each terminal gets its own payload: a broadcast would cross the wire only once a host.
    questions = [([terminal], Ping(random.token(PAYLOAD_BYTES))) for terminal in terminals]
    readings = []
    for round in range(settings.rounds + 1):
        await party.gather(Step(round, "ping"), questions, Ping)
        if round % ROUNDS_A_READING:
            continue
        clocks = await party.broadcast(Step(round, "clock"), Clock(), Clock, to=terminals[:HOSTS])
        readings.append(time.process_time() + sum(c.cpu_s for c in clocks.answers.values()))
    return [(after - before) / ROUNDS_A_READING for before, after in pairwise(readings)]


PING = Protocol(
    name="ping",
    summary="Empty rounds",
    task="none",
    settings=PingSettings,
    schema=EDGES,
    owners=lambda _: ("source",),
    privacy=lambda _: Privacy(guarantee="none", unit="nothing", leaks=()),
    terminal=f"{__name__}:terminal",
    collector=f"{__name__}:collector",
)


def ping(terminals: int, rounds: int, **conditions: Any) -> RunReports:
    """A first round, to warm up, and `rounds` more. `conditions` are fields of `Job`."""
    job = Job(
        protocol=PING,
        settings=PingSettings(rounds=rounds),
        table=Table("no rows", {"source": [], "target": []}, []),
        users=[str(terminal) for terminal in range(terminals)],
        hosts=HOSTS,
        **conditions,
    )
    with registry.registered(PING.name, f"{__name__}:PING"):
        return launch(job)[0]


def cpu_of_rounds(reports: RunReports) -> list[float]:
    return decode(reports.outcome.output, list[float])
