"""A results folder has one owner, and never holds a mix of two runs."""

import errno
import itertools
import os
import shutil
from functools import partial

import pytest

from tests.support import ROOT
from veilmesh.sim import InputError, RunFailed, generate, run
from veilmesh.sim.results.folder import replace_results, reserve_output

MINE = {"notes.txt": b"mine", "predictions.csv": b"my own forecast"}


def result(tag, table):
    headers = {"clusters.csv": "node,cluster,confidence", "recommendations.csv": "user,rank,item"}
    return {
        "result.json": f'{{"format": 1, "protocol": "{tag}"}}'.encode(),
        "report.html": f"<!doctype html><title>{tag} veilmesh report</title>".encode(),
        table: f"{headers[table]}\n{tag}".encode(),
    }


OLD = result("old", "clusters.csv") | {"transcripts/public.msgpack": b"old"}
NEW = result("new", "recommendations.csv")


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def held(folder, pattern="**/*"):
    paths = filter(os.path.isfile, folder.glob(pattern))
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def before_each_step(monkeypatch, act):
    def step(real, *arguments, **options):
        act()
        return real(*arguments, **options)

    for name in ("fsync", "rename", "replace", "unlink", "rmdir", "mkdir"):
        monkeypatch.setattr(os, name, partial(step, getattr(os, name)))


def test_a_kill_at_any_step_leaves_no_mix_and_the_next_command_finds_a_whole_result(
    tmp_path, monkeypatch
):
    fill(out := tmp_path / "out", OLD | MINE)
    moments = []
    with monkeypatch.context() as patch:
        before_each_step(patch, lambda: moments.append(held(out)))
        replace_results(out, NEW)
    assert held(out) == NEW | MINE
    settled = []
    for number, files in enumerate(moments):
        shown = {name: content for name, content in files.items() if not name.startswith(".")}
        assert any(MINE.items() <= shown.items() <= (r | MINE).items() for r in (OLD, NEW))
        assert "result.json" not in shown or shown in (OLD | MINE, NEW | MINE)
        fill(left := tmp_path / str(number), files)
        with reserve_output(left, overwrite=True):
            settled.append(held(left))
    assert [files for files, _ in itertools.groupby(settled)] == [OLD | MINE, NEW | MINE]


@pytest.mark.parametrize(
    ("fault", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), RunFailed), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failure_at_any_step_leaves_one_whole_result(tmp_path, monkeypatch, fault, raised):
    left = []
    for failing in range(20):
        fill(out := tmp_path / str(failing), OLD | MINE)

        steps = iter([None] * failing + [fault])

        def fail(steps=steps):
            if error := next(steps, None):
                raise error

        with monkeypatch.context() as patch:
            before_each_step(patch, fail)
            with pytest.raises(raised):
                replace_results(out, NEW)
        left.append(held(out))
    assert [files for files, _ in itertools.groupby(left)] == [OLD | MINE, NEW | MINE]


def test_the_users_file_of_a_results_name_is_moved_aside(tmp_path):
    fill(tmp_path, {"recommendations.csv": b"mine", "recommendations-kept-1.csv": b"mine too"})
    replace_results(tmp_path, NEW)
    kept = {"recommendations-kept-1.csv": b"mine too", "recommendations-kept-2.csv": b"mine"}
    assert held(tmp_path) == NEW | kept


def test_a_result_of_format_1_is_replaced(tmp_path):
    shutil.copy(ROOT / "tests/formats/v1/result.json", tmp_path)
    replace_results(tmp_path, NEW)
    assert held(tmp_path) == NEW


def test_a_second_command_is_refused_and_leaves_the_folder_to_the_first(tmp_path):
    out = tmp_path / "out"
    with reserve_output(out, overwrite=False):
        with pytest.raises(InputError, match="another command"), reserve_output(out, True):
            pass
        assert out.is_dir()
    with reserve_output(out, overwrite=False):
        pass


def test_overwriting_leaves_no_table_of_the_earlier_run(tmp_path):
    ratings, graph = generate.ratings(tmp_path, users=12), generate.graph(tmp_path, nodes=24)
    options = {"out": tmp_path / "out", "engine": "virtual", "overwrite": True}
    for protocol, data, more, tables in [
        ("dgc-ldp", graph.edges, {"record": True}, {"clusters.csv", "transcripts"}),
        ("dp-bias", ratings.train, {"holdout": 0.2}, {"predictions.csv", "recommendations.csv"}),
        ("dp-bias", ratings.train, {"epsilon": 0.1}, {"recommendations.csv"}),
    ]:
        run(protocol, data, **options, **more)
        files = set(os.listdir(tmp_path / "out")) - {"result.json", "report.html"}
        assert files == {*tables, *["model.veilmesh"] * (protocol == "dp-bias")}
