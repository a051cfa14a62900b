"""The command line, as a user meets it."""

import json
import os
import signal
import subprocess

import psutil
import pytest

from tests.cluster.standing import VEILMESH, succeeds, veilmesh, wait_until
from veilmesh.sim import generate


@pytest.fixture(scope="module")
def graph(tmp_path_factory):
    return generate.graph(tmp_path_factory.mktemp("graph"), nodes=150, communities=3)


@pytest.mark.wide
def test_one_seed_gives_the_same_bytes_for_any_engine_hosts_or_hash_seed(graph, tmp_path):
    outputs = set()
    for n, placement in enumerate(["--engine=virtual", "--hosts=1", "--hosts=7"]):
        # The first has a fixed hash seed, and the others a random one.
        out, env = tmp_path / str(n), os.environ | ({} if n else {"PYTHONHASHSEED": "0"})
        arguments = ("--epsilon=2", "--seed=9", placement, "--out", out)
        succeeds("run", "dgc-ldp", graph.edges, *arguments, env=env)
        result = json.loads((out / "result.json").read_text())
        figures = (result["quality"], result["baselines"], result["traffic"]["by_type"])
        outputs.add(((out / "clusters.csv").read_bytes(), json.dumps(figures)))
        assert "replay its noise" in result["privacy"]["leaks"][0]
    assert len(outputs) == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--epsilon=nan"], "epsilon"),
        (["--epsilon=four"], "--epsilon: 'four'"),
        (["--hosts=0"], "--hosts must be at least 1"),
        (["--quorum=2"], "--quorum must be"),
        (["--labels=absent.csv"], "absent.csv"),
        (["--config=absent.toml"], "absent.toml"),
        (["--walk=tree"], "--walk"),
        (["--out=taken"], "already holds result.json"),
    ],
)
def test_bad_usage_exits_2_and_leaves_nothing(graph, tmp_path, arguments, cause):
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "result.json").write_text("earlier")
    done = veilmesh("run", "dgc-ldp", graph.edges, *arguments, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
    assert (tmp_path / "taken" / "result.json").read_text() == "earlier"
    assert not list(tmp_path.glob("runs/*"))


def test_a_bad_row_is_named_by_file_line_and_cause(tmp_path):
    (tmp_path / "visits.csv").write_text("user,item,lat,lon\na,x,37,-122\nb,y,137,-122\n")
    done = veilmesh("run", "cdmf", "visits.csv", cwd=tmp_path)
    assert done.returncode == 2
    assert "visits.csv, line 3" in done.stderr.splitlines()[-1]
    assert "137" in done.stderr


def test_help_lists_settings_with_defaults_and_protocols_list_leaks():
    shown = " ".join(succeeds("run", "cdmf", "--help").stdout.split())
    assert "--walk tour|tree" in shown
    assert "[default: tour]" in shown
    assert "--labels" not in shown
    listing = succeeds("protocols").stdout
    assert "edge-ldp, for one arc" in listing
    assert "decryption oracle" in " ".join(listing.split())


@pytest.fixture
def long_run(tmp_path):
    """A launcher in mid-run, with its fork server and four roles."""
    visits = generate.checkins(tmp_path, users=10)
    (scratch := tmp_path / "scratch").mkdir()
    command = [*VEILMESH, "run", "cdmf", visits.train, "--epochs=150", "--hosts=2"]
    env = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.PIPE, text=True) as run:
        try:
            while "epoch" not in (line := run.stderr.readline()):
                assert line, "the run ended early"
            family = psutil.Process(run.pid).children(recursive=True)
            assert len(family) == 5
            yield run, family
        finally:
            run.kill()
    wait_until(lambda: not any(map(_is_alive, family)))
    wait_until(lambda: not list(scratch.iterdir()))


def _is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_ctrl_c_exits_130_and_leaves_no_process(long_run):
    run, family = long_run
    run.send_signal(signal.SIGINT)
    assert run.wait(60) == 130
    assert not any(map(_is_alive, family))
    assert "Traceback" not in run.stderr.read()


@pytest.mark.wide
def test_a_killed_launcher_leaves_no_process_and_no_shard(long_run):
    run, _ = long_run
    run.kill()
    assert run.wait(60) == -signal.SIGKILL


@pytest.mark.wide
def test_a_lost_role_exits_3_and_is_named(long_run):
    run, family = long_run
    [collector] = [p for p in family if any("collector.log" in f.path for f in p.open_files())]
    collector.kill()
    assert run.wait(60) == 3
    assert "the collector was lost: it was killed by SIGKILL" in run.stderr.read()
