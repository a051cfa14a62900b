"""All that each user's own device would send and receive, however the run's hosts were filled."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec.structs import replace

from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.runtime.wire.frames import (
    WIRE_VERSION,
    Enrol,
    Go,
    Hello,
    Idle,
    ListQuery,
    ListReply,
    Prepare,
    Ready,
)
from veilmesh.protocols.runtime.wire.framing import wire_size
from veilmesh.protocols.runtime.wire.meter import Meter
from veilmesh.protocols.runtime.wire.parts import Parts
from veilmesh.protocols.runtime.wire.plan import Member, Placement, Plan, SignedPlan
from veilmesh.sim.cluster.operator import RunReports

_SIGNATURE = bytes(64)


class DeviceBytes(NamedTuple):
    setup: int  # before the first round: handshakes, enrolment, plan, roster and catalogue
    total: int


def device_bytes(protocol: Protocol[Any], reports: RunReports) -> dict[int, DeviceBytes]:
    """By terminal. Those whose host reported no costs are left out: it counts what they send."""
    plan, counted = reports.plan, Meter()
    for stats in reports.stats.values():
        counted.add(stats.meter)
    handshakes = {
        terminal: reports.stats[host.name].handshake_bytes
        for host in plan.hosts
        if host.name in reports.stats
        for terminal in host.terminals
    }
    alone = replace(plan, hosts=list(_one_host_each(plan)))
    servers = len(plan.keyservers) + 1
    greetings = 2 * servers * wire_size(Hello(WIRE_VERSION))
    control = greetings + sum(map(wire_size, (Idle(), Ready(plan.id), Go(plan.id))))
    control += wire_size(ListQuery(b"")) + wire_size(ListReply(b""))
    found, farewell = {}, wire_size(Idle())
    sizes = _plan_sizes(protocol, alone, reports.certificate)
    for host, plan_size in zip(alone.hosts, sizes, strict=True):
        (terminal,) = host.terminals
        if terminal in handshakes:
            own = [plan.users[terminal]]
            member = Member(
                name=host.name, address=host.address, users=own, datasets={plan.dataset: own}
            )
            setup = servers * handshakes[terminal] + control + wire_size(Enrol(member)) + plan_size
            rounds = counted.by_terminal.get(terminal, 0) + counted.link_overhead.get(terminal, 0)
            found[terminal] = DeviceBytes(setup, setup + rounds + farewell)
    return found


def _one_host_each(plan: Plan) -> Iterator[Placement]:
    for host in plan.hosts:
        for terminal in host.terminals:
            name = host.name if len(host.terminals) == 1 else f"host-{terminal + 1}"
            yield Placement(name=name, address=host.address, terminals=[terminal])


def _plan_sizes(protocol: Protocol[Any], plan: Plan, certificate: bytes) -> list[int]:
    def size(body: bytes) -> int:
        signed = SignedPlan(plan=body, certificate=certificate, signature=_SIGNATURE)
        return wire_size(Prepare(signed))

    if protocol.needs_whole_roster(plan.friends):
        return [size(encode(plan))] * len(plan.hosts)
    parts = Parts(plan, indexed=protocol.roster == "index")
    common = size(parts.common)
    return [common + len(parts.own(host)) for host in plan.hosts]
