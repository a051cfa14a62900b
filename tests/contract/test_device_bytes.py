"""A device's bytes against independent counts, and how its set-up grows with the roster."""

from dataclasses import replace

import pytest

from tests.contract.observers import Proxies, watch_pipes
from tests.contract.toys import TOY, scene
from tests.faults.cases import CASES, Bench
from tests.harness import table_of
from tests.support import wide
from veilmesh.protocols.builtin.clustering import DGC_LDP
from veilmesh.protocols.builtin.clustering.settings import DgcSettings
from veilmesh.protocols.core import registry
from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.wire.frames import Prepare
from veilmesh.protocols.runtime.wire.plan import Limits, Member
from veilmesh.sim.cluster.devices import device_bytes
from veilmesh.sim.cluster.operator import RunRequest
from veilmesh.sim.conditions.links import Device, Links
from veilmesh.sim.conditions.shaping import LinkConditions
from veilmesh.sim.engines import launcher
from veilmesh.sim.engines.launcher import Job, launch
from veilmesh.sim.experiment.summarise import device_costs

WITHIN = 0.15
EACH_PROTOCOL = {case.protocol: name for name, case in reversed(CASES.items())}
EACH_PROTOCOL["dgc-ldp"] = "dgc-ldp undirected"  # its first case has 120 users


def cases(names, quick):
    return [name if name in quick else wide(name) for name in names]


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("data"))


def test_every_protocol_has_a_case():
    assert set(EACH_PROTOCOL) == set(registry._OWN)


@pytest.mark.parametrize("name", cases(CASES, ["cdmf tour"]))
def test_each_device_pays_what_its_connections_carry_and_two_hosts_predict_it(
    bench, monkeypatch, name
):
    job = bench.prepare(CASES[name], seed=1)[2]
    predicted = device_bytes(job.protocol, launch(replace(job, hosts=2))[0])
    counted = watch_pipes(monkeypatch)
    reports = launch(replace(job, hosts=len(job.users)))[0]
    reported = device_bytes(job.protocol, reports)
    for host in reports.plan.hosts:
        (terminal,) = host.terminals
        assert reported[terminal].total == pytest.approx(counted[host.name], rel=WITHIN)
        assert predicted[terminal].total == pytest.approx(counted[host.name], rel=WITHIN)


@pytest.mark.parametrize("name", cases(EACH_PROTOCOL.values(), ["cdmf tour"]))
def test_a_counting_proxy_agrees_with_a_process_for_each_user(bench, monkeypatch, name):
    job, proxies = bench.prepare(CASES[name], seed=1)[2], Proxies().install(monkeypatch)
    job = replace(job, engine="processes", cores=None, hosts=len(job.users))
    reports = launch(replace(job, inject_faults=proxies.close))[0]
    reported = sum(each.total for each in device_bytes(job.protocol, reports).values())
    seen = proxies.counted["host", "server"] + 2 * proxies.counted["host", "host"]
    assert reported == pytest.approx(seen, rel=WITHIN)


@pytest.mark.parametrize("name", ["relay", "mail"])
def test_heartbeats_and_links_between_terminals_are_counted_in_a_long_run(monkeypatch, name):
    slow = LinkConditions(key=bytes(32), links=Links(name="", devices={"": Device(delay_ms=3000)}))
    job = {"users": 4, "link_conditions": slow, "limits": {"deadline": 90}}
    predicted = device_bytes(TOY, scene(name, "virtual", hosts=2, **job).reports)
    counted = watch_pipes(monkeypatch)
    played = scene(name, "virtual", hosts=4, **job)
    assert played.reports.outcome.network_s > 30
    for terminal in range(4):
        assert predicted[terminal].total == pytest.approx(counted[f"host-{terminal + 1}"], rel=0.05)


@pytest.fixture(scope="module")
def reports():
    return scene("draw", "virtual", hosts=1).reports


def ring(users):
    return [sorted({(at - 1) % users, (at + 1) % users}) for at in range(users)]


def setup_bytes(protocol, reports, users, length, friends=None):
    """Of the same run, had its roster been this."""
    ids = [f"{number:0{length}}" for number in range(users)]
    request = RunRequest(
        protocol=protocol.name, dataset="data", settings=None, catalogue=None, limits=Limits(),
        friends=friends,
    )  # fmt: skip
    member = Member(name="host-1", address="x:1", users=ids, datasets={"data": ids})
    grown = replace(reports, plan=request.plan([member], 0.0))
    return device_costs(protocol, grown, has_processes=False).setup_bytes.max


@pytest.mark.parametrize("length", [4, 200])
@pytest.mark.parametrize("name", sorted(set(EACH_PROTOCOL) - {"mpa-frf"}))
def test_set_up_grows_only_where_a_terminal_must_find_other_users(reports, name, length):
    protocol = registry.find(name)
    few, many = (
        setup_bytes(
            protocol, reports, users, length, ring(users) if protocol.uses_friends else None
        )
        for users in (1100, 3100)  # so that hosts' names have as many digits
    )
    if protocol.task == "clustering":
        assert few < many <= few + 4 * 2000
    else:
        assert many == few


@pytest.mark.parametrize("length", [4, 200])
def test_a_clustering_host_is_sent_under_four_bytes_for_each_other_user(monkeypatch, length):
    def sent(users):
        ids, sizes, send = [f"{number:0{length}}" for number in range(users)], [], Link.send

        def keeping(link, frame):
            size = send(link, frame)
            if isinstance(frame, Prepare) and link.remote.name == "host-1":
                sizes.append(size)
            return size

        with monkeypatch.context() as patch:
            patch.setattr(Link, "send", keeping)
            patch.setattr(launcher, "deal", lambda *_: {"host-1": ids[:1], "host-2": ids[1:]})
            table = table_of(source=ids, target=ids[1:] + ids[:1])
            launch(
                Job(
                    protocol=DGC_LDP,
                    settings=DgcSettings(),
                    table=table,
                    users=ids,
                    engine="virtual",
                )
            )
        return sum(sizes)

    assert 3 * 60 < sent(70) - sent(10) <= 4 * 60
