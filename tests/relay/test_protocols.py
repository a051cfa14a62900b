"""With every host outbound-only, each protocol gives the bytes that it gives over direct links."""

from dataclasses import replace

import pytest

from tests.contract.toys import scene
from tests.faults.cases import CASES, Bench
from tests.harness import ENGINES
from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.party import KEYSERVER
from veilmesh.sim.engines.launcher import launch

BETWEEN_PEERS = ("cdmf tour", "cdmf tree", "fesog", "mpa-frf")
ONE_EACH = {case.protocol: name for name, case in reversed(CASES.items())}
OTHERS = [name for name in (*ONE_EACH.values(), "dp-bias servers") if name not in BETWEEN_PEERS]


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    return Bench(tmp_path_factory.mktemp("relay"))


@pytest.mark.parametrize(
    ("case", "engine"),
    [
        *((case, "virtual") for case in BETWEEN_PEERS),
        *(pytest.param(case, "virtual", marks=pytest.mark.wide) for case in OTHERS),
        pytest.param("cdmf tour", "processes", marks=pytest.mark.wide),
    ],
)
def test_the_output_is_that_of_direct_links(bench, case, engine):
    job = bench.prepare(CASES[case], seed=1, hosts=3)[2]
    direct, kept = launch(job)
    relayed, delivered = launch(replace(job, relay=True, engine=engine))
    assert {host.address for host in relayed.plan.hosts} == {""}
    assert relayed.outcome.absences == {}
    assert relayed.stats.keys() == direct.stats.keys()
    assert relayed.outcome.output == direct.outcome.output
    assert encode(sorted(delivered.items())) == encode(sorted(kept.items()))


@pytest.mark.parametrize("engine", ENGINES)
def test_a_walk_passes_between_hosts_and_within_one(engine):
    played = scene("relay", engine, users=3, hosts=1 if engine == "virtual" else 2, relay=True)
    assert played.published() == [0, 1, 2, 2, KEYSERVER]
    assert played.meter.rejected == {}
