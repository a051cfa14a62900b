"""`output/latest`."""

import sys
from pathlib import Path

import pytest

from veilmesh.peers.outputs import mark_latest, output_files, read_latest, write_outputs


def deliver(folder, run, dataset):
    mark_latest(write_outputs(folder, run, "dp-bias", {"ann": run}, dataset), dataset)


def latest(folder, *datasets):
    return [found and found.run for found in (read_latest(folder, each) for each in datasets)]


def test_each_data_set_has_its_latest_and_the_folder_can_be_moved(tmp_path):
    (folder := tmp_path / "peer").mkdir()
    assert latest(folder, None, "films") == [None, None]
    for run, dataset in (("c", "films"), ("b", "films"), ("a", "latest")):
        deliver(folder, run, dataset)
    write_outputs(folder, "unfinished", "dp-bias", {"ann": 1}, "films")
    folder = folder.rename(tmp_path / "moved")
    assert latest(folder, None, "films", "latest", "other") == ["a", "b", "a", None]
    assert sorted(path.parent.name for path in output_files(folder)) == [*"abc", "unfinished"]


def test_a_crash_while_switching_leaves_the_old_output(tmp_path, monkeypatch):
    deliver(tmp_path, "old", "films")
    new = write_outputs(tmp_path, "new", "dp-bias", {"ann": 1}, "films")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            mark_latest(new, "films")
    assert latest(tmp_path, None, "films") == ["old", "old"]
    mark_latest(new, "films")
    assert latest(tmp_path, None, "films") == ["new", "new"]
    assert not list(tmp_path.rglob(".*"))


def test_the_owners_own_file_of_that_name_is_kept(tmp_path):
    (tmp_path / "output").mkdir()
    (tmp_path / "output" / "latest").write_text("mine")
    with pytest.raises(FileExistsError):
        deliver(tmp_path, "a", "films")
    assert (tmp_path / "output" / "latest").read_text() == "mine"
