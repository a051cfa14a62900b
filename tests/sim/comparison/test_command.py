"""`veilmesh compare`, as a user meets it."""

import csv
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import psutil
import pytest

from tests.cluster.standing import VEILMESH, succeeds, veilmesh, wait_until
from veilmesh.sim import generate, run

SMALL = ("--plaintext", "--factors=2", "--insecure-key-bits=512")
ENDLESS = 10_000  # epochs


@pytest.fixture
def visits(tmp_path):
    return generate.checkins(tmp_path / "data", users=6, places=20, visits=5)


def read(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def records(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.glob("finished/*.json")}


@pytest.mark.wide
def test_protocols_over_epsilons_in_parallel_match_single_runs(tmp_path):
    graph = generate.graph(tmp_path, nodes=90, communities=3)
    arguments = ("--labels", graph.labels, "--epsilon=2,6", "--seeds=1", "--seed=3", "--jobs=2")
    done = succeeds(
        "compare", "dgc-ldp,ldpgen", graph.edges, *arguments, "--engine=virtual", cwd=tmp_path
    )
    [out] = (tmp_path / "runs").iterdir()
    for name in ("epsilon.png", "epsilon.pdf", "bytes.png", "bytes.pdf"):
        assert (out / f"quality-{name}").stat().st_size > 5000
    single = run("ldpgen", graph.edges, labels=graph.labels, epsilon=6, seed=3, engine="virtual")
    table = {(r["method"], r["epsilon"], r["metric"]): r for r in read(out / "comparison.csv")}
    assert float(table["ldpgen", "6", "ami"]["mean"]) == pytest.approx(single.quality["ami"], 1e-5)
    assert int(table["ldpgen", "6", "total_bytes"]["mean"]) == sum(single.traffic.by_link.values())
    assert ("louvain", "", "ami") in table
    assert not [key for key in table if key[2] == "wall_s"]
    assert "times leave out 4 runs made in parallel" in done.stdout
    assert "One seed gives no confidence interval" in done.stdout


@pytest.mark.wide
def test_all_runs_what_can_read_the_file_and_keeps_it_past_an_unknown_metric(tmp_path):
    graph = generate.graph(tmp_path, nodes=30, communities=2)
    arguments = ("--seeds=1", "--engine=virtual", "--metric=rmse", "--out", tmp_path / "out")
    done = veilmesh("compare", "all", graph.edges, *arguments)
    assert done.returncode == 2
    assert "no run has it; they have modularity" in done.stderr
    assert "Skipped cdmf, " in done.stdout
    chosen = {line["method"]: line for line in read(tmp_path / "out" / "choices.csv")}
    assert {chosen[name]["trusts"] for name in ("dgc-ldp", "lf-gdpr", "ldpgen")} == {"nobody"}
    assert "<span>all</span>" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.wide
def test_finished_runs_are_reused_until_the_data_changes(visits, tmp_path):
    out = tmp_path / "out"
    command = ("compare", "cdmf", visits.train, *SMALL, "--engine=virtual", "--out", out)
    assert "not scored" in succeeds(*command, "--seeds=1").stdout
    first = records(out)
    assert "1 already finished, 1 to do, 1 at a time" in succeeds(*command, "--seeds=2").stderr
    assert first.items() < records(out).items()
    assert all(float(line["wall_s"]) > 0 for line in read(out / "runs.csv"))

    with visits.train.open("a") as file:
        file.write(visits.train.read_text().splitlines()[1].replace("u0", "newcomer") + "\n")
    assert "earlier-1" in succeeds(*command, "--seeds=1").stderr
    [line] = read(out / "runs.csv")
    assert json.loads((out / line["record"]).read_text())["result"]["terminals"]["enrolled"] == 7
    assert len(read(out / "earlier-1" / "runs.csv")) == 2


@pytest.mark.wide
def test_a_failed_run_is_reported_and_the_rest_are_kept(visits, tmp_path):
    conditions = ("--sweep=dropout=0.9,0", "--quorum=1", "--links=wan", "--topology=ring")
    arguments = (*SMALL, *conditions, "--engine=virtual", "--seeds=1", "--out", tmp_path)
    done = veilmesh("compare", "cdmf", visits.train, "--test", visits.test, *arguments)
    assert done.returncode == 3
    assert "1 of 2 runs failed" in done.stderr.splitlines()[-1]
    assert "central-mf" in done.stdout
    failed, finished = read(tmp_path / "runs.csv")
    assert (failed["dropout"], failed["status"], finished["status"]) == (
        "0.9",
        "failed",
        "finished",
    )
    assert failed["notes"] in done.stdout
    conditions = json.loads((tmp_path / finished["record"]).read_text())["result"]["conditions"]
    assert conditions["links"]
    assert "ring" in conditions["topology"]
    assert (tmp_path / "quality-dropout.png").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--sweep=test=data/places.csv"], "places.csv"),
        (["--sweep=links=wan,absent.toml"], "absent.toml"),
        (["--out=data/train.csv"], "cannot make this folder"),
        (["--jobs=0"], "--jobs must be"),
    ],
)
def test_bad_input_exits_2_before_any_run(visits, tmp_path, arguments, cause):
    done = veilmesh("compare", "cdmf", visits.train, *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    [message] = done.stderr.splitlines()
    assert cause in message
    assert not (tmp_path / "runs").exists()


def test_help_lists_every_protocols_flags_and_loads_nothing_heavy():
    command = [sys.executable, "-X", "importtime", *VEILMESH[1:], "compare", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    for flag in ("--epsilon", "--walk-steps", "--labels", "--links", "--topology", "--config"):
        assert flag in done.stdout
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "matplotlib", "scipy"}


@contextmanager
def in_mid_run(visits, folder, engine):
    """A comparison that has finished one run, and has written the shards of an endless one."""
    (scratch := folder / "scratch").mkdir()
    command = ["compare", "cdmf", visits.train, *SMALL, "--seeds=1", "--jobs=1", "--hosts=2"]
    command += [f"--engine={engine}", "--out", folder / "out"]
    with subprocess.Popen(
        [*VEILMESH, *command, f"--sweep=epochs=1,{ENDLESS}"],
        env=os.environ | {"TMPDIR": str(scratch)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            while "[1/2]" not in (line := process.stderr.readline()):
                assert line, "the comparison ended early"
            parent, size = psutil.Process(process.pid), 1 if engine == "virtual" else 6
            wait_until(lambda: len(parent.children(recursive=True)) == size)
            wait_until(lambda: list(scratch.glob("*/*/host-2/data/data.shard")))
            family = parent.children(recursive=True)
            yield process, family, command
        finally:
            process.kill()
    wait_until(lambda: not alive(family))
    wait_until(lambda: not [path for path in scratch.rglob("*") if path.is_file()])


def alive(processes):
    states = [p.info["status"] for p in psutil.process_iter(["status"]) if p in processes]
    return [state for state in states if state != psutil.STATUS_ZOMBIE]


@pytest.mark.wide
@pytest.mark.parametrize(
    ("engine", "number", "code"),
    [
        ("processes", signal.SIGINT, 130),
        ("processes", signal.SIGKILL, -9),
        ("virtual", signal.SIGKILL, -9),
    ],
)
def test_an_interruption_leaves_no_process_and_repeats_no_run(
    visits, tmp_path, engine, number, code
):
    with in_mid_run(visits, tmp_path, engine) as (process, family, command):
        assert len(alive(family)) == len(family)
        process.send_signal(number)
        assert process.wait(60) == code
        if number == signal.SIGINT:
            assert not alive(family)
            assert "Traceback" not in process.stderr.read()
    before = records(tmp_path / "out")
    assert len(before) == 1
    assert "1 already finished, 1 to do" in succeeds(*command, "--sweep=epochs=1,2").stderr
    assert before.items() < records(tmp_path / "out").items()


@pytest.mark.wide
def test_a_killed_run_is_a_failure_with_its_cause(visits, tmp_path):
    with in_mid_run(visits, tmp_path, "virtual") as (process, [worker], _):
        worker.kill()
        assert process.wait(60) == 3
    finished, failed = read(tmp_path / "out" / "runs.csv")
    assert finished["status"] == "finished"
    assert "signal 9" in failed["notes"]
