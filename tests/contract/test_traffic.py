"""The meter against independent counts."""

import asyncio

import pytest

from tests.contract.toys import scene
from tests.support import wide
from veilmesh.protocols.runtime.folder import CONFIG_FILE, NodeConfig, read_toml
from veilmesh.protocols.runtime.machine import split_address
from veilmesh.sim.cluster.folders import write_toml
from veilmesh.sim.engines.processes import ProcessEngine


def test_a_counting_proxy_agrees_with_the_wire_bytes(monkeypatch):
    """The proxy stands on every link between roles, and only the operator goes around it."""
    counted, servers, start = [], [], ProcessEngine.start

    async def proxy(address):
        async def pump(reader, writer):
            try:
                while data := await reader.read(1 << 16):
                    counted.append(len(data))
                    writer.write(data)
            except (OSError, RuntimeError):
                pass
            finally:
                writer.close()

        async def connect(reader, writer):
            for _ in range(500):
                try:
                    far_reader, far_writer = await asyncio.open_connection(*split_address(address))
                except OSError:
                    await asyncio.sleep(0.02)
                else:
                    await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))
                    return

        servers.append(await asyncio.start_server(connect, "127.0.0.1", 0))
        return f"127.0.0.1:{servers[-1].sockets[0].getsockname()[1]}"

    async def start_behind_proxies(engine, name):
        path = engine.root / name / CONFIG_FILE
        config = read_toml(path, NodeConfig)
        proxied = {role: await proxy(getattr(config, role)) for role in ("keyserver", "collector")}
        write_toml(path, NodeConfig(listen=config.listen, **proxied))
        await start(engine, name)

    async def close_proxies(engine):
        try:
            await asyncio.Future()
        finally:
            for server in servers:
                server.close()

    monkeypatch.setattr(ProcessEngine, "start", start_behind_proxies)
    meter = scene("echo", "processes", users=40, size=20_000, inject_faults=close_proxies).meter
    assert meter.wire_bytes == pytest.approx(sum(counted), abs=400)  # heartbeats outside the run
    assert sum(counted) > 42 * 20_000


def test_both_engines_put_the_same_bytes_on_the_wire():
    virtual, real = (
        scene("relay", engine, users=6, hosts=3).meter for engine in ("virtual", "processes")
    )
    assert virtual.by_link == real.by_link
    assert virtual.wire_bytes == pytest.approx(real.wire_bytes, rel=0.03)


@pytest.mark.parametrize("hosts", [15, wide(50)])
def test_idle_control_bytes_a_host_stay_flat_with_four_times_the_hosts(hosts):
    def idle_bytes_a_host(hosts):
        totals = []

        async def inject_faults(engine):
            for _ in range(2):
                await asyncio.sleep(10)
                totals.append(sum(node.written_bytes() for node in engine.nodes.values()))

        scene("draw", "virtual", users=hosts, hosts=hosts, pause=21, inject_faults=inject_faults)
        return (totals[1] - totals[0]) / hosts

    few = idle_bytes_a_host(hosts)
    assert few > 0
    assert idle_bytes_a_host(4 * hosts) == pytest.approx(few, rel=0.03)
