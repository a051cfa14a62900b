import io

import pytest
from rich.console import Console

from veilmesh.protocols.core.errors import RunFailed
from veilmesh.sim.bench import cdmf
from veilmesh.sim.bench.elementwise import Elementwise


@pytest.mark.wide
def test_the_bench_counts_only_what_the_longer_run_adds():
    measured = cdmf.measure(key_bits=512, factors=3, users=3, steps=2)
    assert measured.packed.examples == 4 * 3 * 22 * 4  # epochs, users, visits, and 3 negatives
    assert measured.elementwise.largest_error < 1e-6
    products, rescalings = 3 * 3, 3 * 3 + 1
    assert measured.elementwise.keyserver_bytes == 128 * (3 * products + 2 * rescalings)
    assert 4 * 128 < measured.packed.keyserver_bytes < measured.elementwise.keyserver_bytes
    assert measured.packed.peer_bytes > 8 * 128
    printed = io.StringIO()
    Console(file=printed, width=100).print(cdmf.render(measured))
    assert f"{measured.speedup:,.0f}× less CPU" in printed.getvalue()


def test_a_reference_that_computes_the_wrong_thing_is_not_reported(monkeypatch):
    monkeypatch.setattr(Elementwise, "_multiply", lambda self, a, b: a)
    with pytest.raises(RunFailed, match="off by"):
        cdmf.measure_elementwise(512, 3, 1)
