"""A `mirec` training as the first release with one left it. Never regenerate `v1/training`."""

import shutil
from pathlib import Path

import pytest

from veilmesh.sim import run

STORED = Path(__file__).parent / "v1" / "training"


@pytest.mark.parametrize("sums", [{}, {"keyservers": 2, "no_proofs": True}])
def test_it_is_taken_up(tmp_path, sums):
    for name in ("checkpoint.key", "checkpoint.msgpack"):
        shutil.copy(STORED / name, tmp_path)
    options = {"central": True, "seed": 1, "epochs": 2, "refit": 0, "factors": 4, "max_length": 4}
    summary = run("mirec", STORED / "train.csv", out=tmp_path, **options, **sums).summary
    assert any("taken up after epoch 1 of 2" in note for note in summary.notes)
