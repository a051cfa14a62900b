"""The meter against independent counts."""

import asyncio

import pytest

from tests.contract.observers import Proxies
from tests.contract.toys import scene


def test_a_counting_proxy_agrees_with_the_wire_bytes(monkeypatch):
    proxies = Proxies().install(monkeypatch)
    meter = scene("echo", "processes", users=40, size=20_000, inject_faults=proxies.close).meter
    seen = proxies.counted.total()
    assert meter.wire_bytes == pytest.approx(seen, abs=400)  # heartbeats outside the run
    assert seen > 42 * 20_000


@pytest.mark.wide
def test_both_engines_put_the_same_bytes_on_the_wire():
    virtual, real = (
        scene("relay", engine, users=6, hosts=3).meter for engine in ("virtual", "processes")
    )
    assert virtual.by_link == real.by_link
    assert virtual.wire_bytes == pytest.approx(real.wire_bytes, rel=0.03)


@pytest.mark.wide
@pytest.mark.parametrize("hosts", [15, 50])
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
