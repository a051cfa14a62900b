"""A comparison that release 020870a stored, of `dp-bias --epsilon 2` on generated ratings."""

import csv
import io
import shutil
from pathlib import Path

import pytest

from veilmesh.sim.comparison import plots
from veilmesh.sim.comparison.comparison import conclude
from veilmesh.sim.comparison.grid import make_grid
from veilmesh.sim.comparison.store import Store
from veilmesh.sim.comparison.table import Run

STORED = Path(__file__).parent / "020870a"


@pytest.fixture
def store(tmp_path):
    return Store(shutil.copytree(STORED, tmp_path / "out"))


def test_its_records_open_and_give_the_same_tables(store, monkeypatch):
    monkeypatch.setattr(plots, "draw", lambda *_: {})
    [record] = STORED.glob("finished/*.json")
    grid = make_grid("dp-bias", Path("train.csv"), (), 1, {"epsilon": "2"})
    done = conclude(grid, [Run(grid.points[0], 0, store.load(record.stem), "")], None, store.folder)
    for name in ("comparison.csv", "runs.csv"):
        assert done.files[name] == (STORED / name).read_bytes()
    standings = {
        line["standing"] for line in csv.DictReader(io.StringIO(done.files["choices.csv"].decode()))
    }
    assert standings == {"unproven", "baseline"}  # it kept no users' scores


def test_a_new_comparison_in_its_folder_loses_nothing(store):
    aside = store.begin({"new"}, overwrite=False)
    for name in ("comparison.csv", "runs.csv"):
        assert (aside / name).read_bytes() == (STORED / name).read_bytes()
    [record] = STORED.glob("finished/*.json")
    assert store.load(record.stem).result.protocol == "dp-bias"
