"""What the machine does to a command: signals, full disks and tight limits."""

import os
import resource
import signal
import subprocess
import sys
import time
from dataclasses import replace

import msgspec
import pytest

from tests.cluster.standing import VEILMESH, veilmesh, wait_until
from tests.support import wide
from veilmesh.protocols.core import registry
from veilmesh.sim import InputError, RunFailed, generate, run
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.options.resolve import resolve
from veilmesh.sim.system.stopping import TERMINATING, orderly, scratch_folder


@pytest.fixture(scope="module")
def edges(tmp_path_factory):
    return generate.graph(tmp_path_factory.mktemp("graph"), nodes=24).edges


@pytest.mark.parametrize("number", TERMINATING)
@pytest.mark.filterwarnings("ignore:.*use of fork")
def test_a_terminating_signal_clears_up_even_if_it_comes_twice(number, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    if not (child := os.fork()):
        try:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.signal(number, signal.SIG_DFL)
            with orderly(), scratch_folder() as folder:
                (folder / "key.pem").touch()
                try:
                    signal.raise_signal(number)
                finally:
                    signal.raise_signal(number)
                    (tmp_path / "cleared").touch()
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -number
    assert os.listdir(tmp_path) == ["cleared"]


def test_a_programs_own_choice_for_a_signal_stands():
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN)  # as under nohup
    before = list(map(signal.getsignal, TERMINATING))
    try:
        with orderly():
            assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        assert list(map(signal.getsignal, TERMINATING)) == before
    finally:
        signal.signal(signal.SIGHUP, usual)


FROM_PYTHON = "from veilmesh.sim import run; run('cdmf', 'train.csv', epochs=150, engine='virtual')"
COMMAND = [*VEILMESH, "run", "cdmf", "train.csv", "--epochs=150"]


@pytest.mark.wide
@pytest.mark.parametrize(
    ("command", "number"),
    [
        ([*COMMAND, "--engine=virtual"], signal.SIGTERM),
        ([*COMMAND, "--engine=processes"], signal.SIGHUP),
        ([sys.executable, "-c", FROM_PYTHON], signal.SIGTERM),
        ([*VEILMESH, "compare", "cdmf", "train.csv", "--epochs=150"], signal.SIGUSR1),
    ],
)
def test_a_signalled_run_leaves_no_rows_or_keys(tmp_path, command, number):
    generate.checkins(tmp_path, users=10)
    (scratch := tmp_path / "scratch").mkdir()
    env = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, cwd=tmp_path, env=env, stderr=subprocess.PIPE) as process:
        try:
            wait_until(lambda: any(scratch.glob("**/host-1/data/data.*")))
            time.sleep(0.3)
            process.send_signal(number)
            assert b"Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
    assert process.returncode == -number
    assert not os.listdir(scratch)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(("full", "code"), [("stdout", 3), ("stderr", 0)])
def test_a_full_stream_loses_no_result(edges, tmp_path, full, code):
    command = [*VEILMESH, "run", "dgc-ldp", edges, "--engine=virtual", "--out", tmp_path]
    with open("/dev/full", "w") as device:
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, full: device}
        done = subprocess.run(command, text=True, **streams)
    assert (done.returncode, (tmp_path / "result.json").exists()) == (code, True)
    if full == "stdout":
        assert done.stderr.endswith("veilmesh: standard output: No space left on device\n")


@pytest.mark.parametrize(
    ("limit", "most", "code", "cause"),
    [
        wide(resource.RLIMIT_NOFILE, 8, 2, "raise `ulimit -n`, which is 8"),
        wide(resource.RLIMIT_NOFILE, 12, 2, "raise `ulimit -n`, which is 12"),
        wide(resource.RLIMIT_FSIZE, 100, 3, "File too large"),
    ],
)
def test_a_tight_limit_gives_one_message(edges, tmp_path, limit, most, code, cause):
    done = subprocess.run(
        [*VEILMESH, "run", "dgc-ldp", edges, "--out", tmp_path / "out"],
        env=os.environ | {"TMPDIR": str(tmp_path), "PYTHONDONTWRITEBYTECODE": "1"},
        preexec_fn=lambda: resource.setrlimit(limit, (most, most)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "Traceback" in done.stderr) == (code, False)
    assert cause in done.stderr.splitlines()[-1]
    assert not os.listdir(tmp_path)


def test_too_long_a_name_is_bad_usage(edges, tmp_path):
    done = veilmesh("run", "dgc-ldp", edges, "--out", tmp_path / ("x" * 300))
    assert (done.returncode, done.stderr.endswith("File name too long\n")) == (2, True)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (OSError(28, "No space left on device", "/scratch/key.pem"), "/scratch/key.pem: No space"),
        (MemoryError(), "out of memory"),
        (ImportError("libarrow.so: failed to map segment from shared object"), "out of memory"),
        (RuntimeError("can't start new thread"), "of threads"),
    ],
)
def test_python_callers_get_the_machines_errors_as_run_failed(edges, monkeypatch, error, cause):
    def fail(_):
        raise error

    monkeypatch.setattr("veilmesh.sim.experiment.run.launch", fail)
    with pytest.raises(RunFailed, match=cause):
        run("dgc-ldp", edges)


def test_a_bug_is_not_blamed_on_the_machine():
    with pytest.raises(RuntimeError, match="a bug"), orderly():
        raise RuntimeError("a bug")


@pytest.mark.parametrize("name", list(registry.LOCATIONS))
def test_no_setting_takes_a_number_that_a_plan_cannot_carry(name):
    protocol = registry.find(name)
    for field in msgspec.structs.fields(protocol.settings):
        for huge in (10**30, -(10**30)) if "int" in str(field.type) else ():
            with pytest.raises(InputError):
                resolve(protocol, RunOptions, {field.name: huge})


def test_run_takes_an_installed_protocol_itself_and_explains_any_other(edges):
    protocol = registry.find("dgc-ldp")
    assert run(protocol, edges, engine="virtual").summary.protocol == "dgc-ldp"
    for other in (replace(protocol, name="mine"), replace(protocol, summary="changed")):
        with pytest.raises(InputError, match="not an installed protocol"):
            run(other, edges)
    with pytest.raises(InputError, match="must be a name, not a list"):
        run(["dgc-ldp"], edges)


def test_a_catalogue_that_no_run_could_use_is_bad_input(tmp_path):
    (tmp_path / "log.csv").write_text("user,item\n" + "".join(f"u{n},only\n" for n in range(6)))
    done = veilmesh("run", "dp-cooccurrence", "log.csv", cwd=tmp_path)
    assert (done.returncode, "the catalogue has one item" in done.stderr) == (2, True)


def test_a_temporary_folder_that_forbids_loading_is_named(tmp_path):
    script = """if True:
        import ctypes
        def refuse(path):
            raise OSError(f"{path}: failed to map segment from shared object")
        ctypes.cdll.LoadLibrary = refuse
        import veilmesh.protocols.core.sodium
    """
    env = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True)
    last = done.stderr.splitlines()[-1]
    assert ("InputError" in last, "set TMPDIR" in last, os.listdir(tmp_path)) == (True, True, [])
