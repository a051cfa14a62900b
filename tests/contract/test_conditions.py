"""Shaped links, dropout and churn. Times are asserted on the virtual clock, or as lower bounds."""

import pytest

from tests.contract.toys import scene
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.sim.conditions.links import Device, Links, Stragglers
from veilmesh.sim.conditions.shaping import LinkConditions

KEY = bytes(32)


def on(**device):
    return LinkConditions(key=KEY, links=Links(name="test", devices={"all": Device(**device)}))


def latencies(link_conditions, name="echo", **options):
    """The milliseconds that each request and its answer spent on the link."""
    spans = []
    scene(name, "virtual", link_conditions=link_conditions, take_spans=spans.extend, **options)
    wire = {}
    for span in spans:
        if span.what == "wire":
            wire[span.call] = wire.get(span.call, 0) + 1000 * (span.end - span.start)
    return sorted(wire.values())


def test_no_round_trip_is_quicker_than_its_link(engine):
    """The relay is six round trips, each inside the last: to terminals, and to the key server."""
    played = scene("relay", engine, link_conditions=on(delay_ms=50))
    assert played.published() == scene("relay", "virtual").published()
    assert played.reports.outcome.network_s > 0.59


def test_50_ms_each_way_adds_100_ms_a_round_trip():
    short, long = (
        scene("relay", "virtual", link_conditions=on(delay_ms=delay)).reports.outcome.network_s
        for delay in (10, 60)
    )
    assert long - short == pytest.approx(6 * 0.1, abs=0.005)


def test_bandwidth_is_each_terminals_own_and_differs_by_direction():
    played = scene("echo", "virtual", size=1_000_000, link_conditions=on(up_mbps=2, down_mbps=8))
    with_headers = 1 + 52 / 1448
    assert played.reports.outcome.network_s == pytest.approx((4 + 1) * with_headers, rel=0.02)


def test_jitter_adds_its_mean_each_way():
    times = latencies(on(delay_ms=10, jitter_ms=20), users=1000)
    assert times[0] >= 20
    assert sum(times) / 1000 == pytest.approx(60, rel=0.05)


def test_a_lost_packet_costs_a_retransmission():
    times = latencies(on(delay_ms=10, loss=0.1), users=1000)
    assert sum(time < 21 for time in times) / 1000 == pytest.approx(0.9**2, abs=0.04)
    assert not any(21 < time < 239 for time in times)


def test_classes_regions_and_stragglers_get_their_exact_shares():
    devices = {"near": Device(share=0.7, region="a"), "far": Device(share=0.3, region="b")}
    regions = Links(name="", devices=devices, servers="a", regions={"a": {"b": 90}})
    times = latencies(LinkConditions(key=KEY, links=regions), users=20)
    assert list(map(round, times)) == [0] * 14 + [180] * 6
    slow = Stragglers(share=0.1, slowdown=5)
    links = Links(name="", devices={"": Device(delay_ms=10)}, stragglers=slow)
    times = latencies(LinkConditions(key=KEY, links=links), users=20)
    assert list(map(round, times)) == [20] * 18 + [100] * 2


def test_a_terminal_that_is_too_slow_misses_the_deadline():
    slow = Stragglers(share=0.2, slowdown=100)
    links = Links(name="", devices={"": Device(delay_ms=100)}, stragglers=slow)
    played = scene(
        "draw",
        "virtual",
        link_conditions=LinkConditions(key=KEY, links=links),
        limits={"deadline": 5},
    )
    assert list(played.missing.values()) == ["no answer in 5 s"]


@pytest.mark.wide
def test_the_same_terminals_drop_out_on_any_engine_and_number_of_hosts(engine):
    options = {"users": 20, "rounds": 3, "link_conditions": LinkConditions(key=KEY, dropout=0.3)}
    played = scene("draw", engine, hosts=3, limits={"patience": 2}, **options)
    assert list(played.missing.values()) == ["it dropped out"] * 6
    assert played.published() == scene("draw", "virtual", hosts=1, **options).published()
    assert set(played.delivered).isdisjoint(played.missing)


def test_a_dropout_is_noticed_once_after_the_patience():
    played = scene(
        "draw", "virtual", users=10, rounds=3, link_conditions=LinkConditions(key=KEY, dropout=0.3)
    )
    assert [round(timing.duration_s) for timing in played.reports.outcome.rounds] == [15, 0, 0]
    with pytest.raises(RunFailed, match=r"4 of 10 terminals answered.*\(it dropped out\)"):
        scene("draw", "virtual", users=10, link_conditions=LinkConditions(key=KEY, dropout=0.6))


def test_short_outages_only_delay(engine):
    link_conditions = LinkConditions(key=KEY, churn=0.3, outage=0.2)
    played = scene("draw", engine, users=20, rounds=3, link_conditions=link_conditions)
    assert played.published() == scene("draw", "virtual", users=20, rounds=3).published()
    assert played.reports.outcome.network_s > 0.2


@pytest.mark.wide
def test_a_terminal_misses_rounds_in_a_long_outage_and_comes_back():
    link_conditions = LinkConditions(key=KEY, churn=0.2, outage=60)
    played = scene(
        "draw", "virtual", users=500, rounds=2, pause=300, link_conditions=link_conditions
    )
    first, second = ({terminal for terminal, _ in draws} for draws in played.published()[0])
    assert set(played.missing.values()) == {"it was offline for 15 s"}
    assert len(second) / 500 == pytest.approx(0.8, abs=0.05)
    assert len(second - first) > 40
    assert set(played.reports.outcome.returned) == second - first
