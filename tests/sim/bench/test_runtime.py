import pytest
from rich.console import Console

from veilmesh.protocols.builtin.clustering import DGC_LDP
from veilmesh.sim.bench import growth, runtime, scale


def printed(table):
    console = Console(record=True, width=100)
    console.print(table)
    return console.export_text()


@pytest.mark.wide
@pytest.mark.cold
def test_the_runtime_is_measured_beside_the_bare_loop():
    figures = runtime.measure(
        sizes=[50], rounds=5, turns=2, processes=12, cohort=20, entries=20_000
    )
    [round] = figures.empty_rounds
    assert round.cpu_ms > round.bare_cpu_ms > 0
    assert figures.one_user_hosts.processes == 12
    assert figures.one_user_hosts.private_mib_p50 > 0.5
    summing = figures.secure_sum
    assert summing.ratio == summing.cpu_s / summing.unpadded_cpu_s > 0
    proofs = summing.proofs
    assert min(proofs.terminal_ms, proofs.keyserver_ms, proofs.collector_ms) > 0
    assert 2 < proofs.upload_ratio < 2.2
    assert [each.terminals for each in summing.collector] == [5, 20]
    assert f"{summing.ratio:.2f}×" in printed(runtime.render(figures))
    assert f"{round.ratio:.2f}×" in printed(runtime.render(figures))


@pytest.mark.wide
@pytest.mark.cold
def test_scale_weighs_whole_runs():
    figures = scale.measure(DGC_LDP, [], [30, 300], None, lambda text: None)
    small, large = figures.runs
    assert (small.terminals, large.terminals) == (30, 300)
    assert large.wire_bytes > small.wire_bytes
    assert large.peak_memory_bytes > 50e6
    assert "10.0×" in printed(scale.render(figures))


@pytest.mark.wide
def test_growth_gives_quality_and_a_devices_bytes_as_each_size_ends():
    said = []
    [size] = growth.measure([400], said.append)
    assert (size.cost.terminals, size.finished) == (400, 400)
    assert 0 < size.ami < 1
    assert 0 < size.query_bytes < size.device_bytes - size.setup_bytes
    assert f"AMI {size.ami:.3f}" in said[-1]
    assert f"{size.ami:.3f}" in printed(growth.render([size]))
