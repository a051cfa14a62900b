"""A standing cluster on the virtual clock, whose network a test can break."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager

from msgspec.structs import replace

from tests.contract.toys import TOY, Script
from tests.harness import table_of
from veilmesh.peers.holdings import Users
from veilmesh.peers.policy import Policy
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.codec import decode
from veilmesh.protocols.runtime.folder import NodeConfig
from veilmesh.protocols.runtime.wire.frames import StatsQuery, StatsReply
from veilmesh.protocols.runtime.wire.plan import RELAYED, Limits
from veilmesh.sim.cluster.folders import Issuer, write_shards
from veilmesh.sim.cluster.operator import Operator, RunRequest
from veilmesh.sim.engines import virtual
from veilmesh.sim.engines.base import Setup
from veilmesh.sim.system.loop import run_to_end

# On IPv6, with Ethernet's header and TCP's timestamps. Each write has an ACK of its own.
HEADERS = 14 + 40 + 32
UNANSWERED_CALL = 7 * (HEADERS + 8) + 400  # Linux's SYNs in ten seconds, and two DNS lookups
_TOY_IS_AT = "tests.contract.toys:TOY"


class Cluster:
    def __init__(self, engine, patch):
        self.engine, self.nodes = engine, engine.nodes
        self.moved = Counter()  # by process: what its interface would count
        self._names, self._dead = {}, set()
        machine, write, dial = engine.machine, virtual._PipeEnd.write, virtual.VirtualMachine.dial

        def named(name):
            made = machine(name)
            self._names[made] = name
            return made

        def counted_write(end, data):
            for each in (end, end.other):
                self.moved[self._names[each._machine]] += len(data) + 2 * HEADERS
            write(end, data)

        def pass_on(end, event, original=virtual._PipeEnd._pass_on):
            if end not in self._dead:
                original(end, event)

        def counted_dial(machine, address, link):
            self.moved[self._names[machine]] += UNANSWERED_CALL
            return dial(machine, address, link)

        patch.setattr(engine, "machine", named)
        patch.setattr(virtual._PipeEnd, "write", counted_write)
        patch.setattr(virtual._PipeEnd, "_pass_on", pass_on)
        patch.setattr(virtual.VirtualMachine, "dial", counted_dial)

    def forget_flows(self, name):
        """As a NAT does: neither end is told, and new connections work."""
        for link in self.nodes[name].links:
            if not link.is_relayed:
                self._dead |= {link._transport, link._transport.other}

    def trunk(self, name):
        return self.nodes[name].contact("collector").link

    @asynccontextmanager
    async def operator(self, patience=15):
        folder, machine = self.engine.root / "operator", self.engine.machine("operator")
        operator = Operator(folder, machine, patience, lambda text: None)
        try:
            yield operator
        finally:
            operator.stop()

    async def call(self, name, patience=15):
        async with self.operator(patience) as operator:
            return await operator.call(name, RELAYED, StatsQuery("0" * 16), StatsReply)

    async def run(self, scene="relay", patience=15, **script):
        order = RunRequest(
            protocol=TOY.name, dataset="data", settings=Script(scene=scene, **script),
            catalogue=None, limits=Limits(patience=patience, deadline=600),
        )  # fmt: skip
        async with self.operator(patience) as operator:
            plan = order.plan(await operator.roster([], 0), operator.machine.wall_clock())
            self.reports = await operator.conduct(plan)
        return decode(self.reports.outcome.output, list)


def play(folder, patch, story, *, hosts=("ann", "bob"), listening=(), heartbeat=1.0):
    """`story(cluster)` begins once every host has enrolled, and is resting if it only calls out."""
    engine = virtual.VirtualEngine(folder, Setup(protocol=TOY.name, location=_TOY_IS_AT))
    config = NodeConfig(keyserver="keyserver:0", collector="collector:0", heartbeat=heartbeat)
    issuer = Issuer.found_cluster(folder, config)
    issuer.add("operator", "operator")
    for name in ("keyserver", "collector"):
        issuer.add(name, name, engine.address(name))
    for name in hosts:
        own = Issuer(folder, issuer.authority, replace(config, outbound_only=name not in listening))
        own.add_host(name, Users(users=[name]), Policy(protocols=[TOY.name]), engine.address(name))
    table = table_of(source=list(hosts), target=list(hosts))
    write_shards(folder, "data", table, TOY.schema, ("source",), {name: [name] for name in hosts})

    async def main():
        async with engine.running(hosts):
            cluster = Cluster(engine, patch)
            for name in ("keyserver", "collector", *hosts):
                await engine.start(name)
            await asyncio.sleep(10.5 * heartbeat)
            await story(cluster)
            assert not engine._failure.done(), engine._failure.result()

    with registry.registered(TOY.name, _TOY_IS_AT):
        run_to_end(engine.new_loop, main())
