import pytest

from tests.sim.report.summaries import summary
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.sim import generate
from veilmesh.sim.comparison import comparison, worker
from veilmesh.sim.comparison.grid import make_grid
from veilmesh.sim.experiment.result import Result


def test_a_run_is_not_stored_if_its_data_changed_meanwhile(tmp_path, monkeypatch):
    train = generate.checkins(tmp_path).train
    store, [(_, request)] = comparison._plan(make_grid("cdmf", train, (), 1, {}), {}, tmp_path)

    def meddling(*_, **__):
        train.write_text("other")
        return Result(summary(), None, [])

    monkeypatch.setattr(worker, "run_experiment", meddling)
    with pytest.raises(RunFailed, match="changed during the comparison"):
        worker.carry_out(request, 1)
    assert store.load(request.key) is None
