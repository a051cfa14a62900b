"""Counts of the bytes that cross connections, made without reading them or asking the roles.

Both leave out the operator's own calls, as the figures that they check do.
"""

import asyncio
import contextlib
from collections import Counter
from dataclasses import dataclass, field

from msgspec.structs import replace

from veilmesh.protocols.runtime.folder import CONFIG_FILE, NodeConfig, read_toml
from veilmesh.protocols.runtime.machine import RealMachine, split_address
from veilmesh.sim.cluster.folders import write_toml
from veilmesh.sim.engines import virtual
from veilmesh.sim.engines.processes import ProcessEngine


def watch_pipes(monkeypatch):
    """On the virtual engine: what each process writes and is written, by its name."""
    counted, names = Counter(), {}
    machine, write = virtual.VirtualEngine.machine, virtual._PipeEnd.write

    def named(engine, name):
        made = machine(engine, name)
        names[made] = name
        return made

    def counting(end, data):
        ends = [names[end._machine], names[end.other._machine]]
        if "operator" not in ends:
            counted.update(dict.fromkeys(ends, len(data)))
        write(end, data)

    monkeypatch.setattr(virtual.VirtualEngine, "machine", named)
    monkeypatch.setattr(virtual._PipeEnd, "write", counting)
    return counted


@dataclass
class Proxies:
    """On the process engine: a TCP proxy on every link. Give `close` to the run as its faults."""

    counted: Counter = field(default_factory=Counter)  # by the roles at its ends
    _servers: list = field(default_factory=list)
    _behind: dict = field(default_factory=dict)

    def install(self, monkeypatch):
        start, dial = ProcessEngine.start, RealMachine.dial

        async def start_behind_proxies(engine, name):
            path, role = engine.root / name / CONFIG_FILE, name.partition("-")[0]
            config = read_toml(path, NodeConfig)
            proxied = {
                "keyserver": await self._proxy(config.keyserver, (role, "server")),
                "collector": await self._proxy(config.collector, (role, "server")),
                "advertise": await self._proxy(config.listen, ("host", "host")),
            }
            write_toml(path, replace(config, **proxied))
            await start(engine, name)

        def dial_directly(machine, address, link):  # only the operator is in this process
            return dial(machine, self._behind.get(address, address), link)

        monkeypatch.setattr(ProcessEngine, "start", start_behind_proxies)
        monkeypatch.setattr(RealMachine, "dial", dial_directly)
        return self

    async def close(self, engine):
        try:
            await asyncio.Future()
        finally:
            for server in self._servers:
                server.close()

    async def _proxy(self, address, ends):
        async def pump(reader, writer):
            with contextlib.closing(writer), contextlib.suppress(OSError, RuntimeError):
                while data := await reader.read(1 << 16):
                    self.counted[ends] += len(data)
                    writer.write(data)

        async def connect(reader, writer):
            for _ in range(500):
                try:
                    far_reader, far_writer = await asyncio.open_connection(*split_address(address))
                except OSError:
                    await asyncio.sleep(0.02)
                else:
                    await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))
                    return

        self._servers.append(await asyncio.start_server(connect, "127.0.0.1", 0))
        front = f"127.0.0.1:{self._servers[-1].sockets[0].getsockname()[1]}"
        self._behind[front] = address
        return front
