"""The manual's commands, run by a shell as they are written."""

import json
import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.docs import samples
from tests.docs.pages import PAGES, examples
from tests.support import PUBLIC_DATA
from veilmesh.sim.cli import make_app

# These need other machines, or the checkout. tests/install, tests/compose and the Dask tests
# cover them, and their flags are checked here.
ELSEWHERE = re.compile(
    r"(\w+=\S+ )?make |.*\bdocker |VEILMESH_|(\. )?\.venv|pip install '?\.(\[|$)"
    r"|.*example\.org|veilmesh peer ann|veilmesh submit dgc-ldp friends|.*--scheduler"
)
# Minutes each, so `make docs-test` runs them.
SLOW = re.compile(r"veilmesh (attack|bench|(audit|compare)(?! popular))|.*\bDATA/")
TESTED_APART = ("credentials", "deployment", "examples", "pilot", "python", "tutorial")
PLUGINS = ("examples", "tutorial")  # their commands name protocols that must be installed
STANDING_PORTS = (7401, 7402, 7411, 7412, 7413)


def runnable(page, slow):
    commands = [c for c in examples(page).commands if not ELSEWHERE.match(c)]
    return [command for command in commands if bool(SLOW.match(command)) == slow]


def follow(page, commands, folder):
    samples.lay_out(page, folder)
    (folder / "DATA").symlink_to(PUBLIC_DATA)
    for name, text in examples(page).files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    site = folder / "site"  # so that an example's `pip install` leaves this environment alone
    env = os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": str(site),
        "PIP_TARGET": str(site),
        "PIP_NO_INDEX": "1",
        "PIP_NO_BUILD_ISOLATION": "0",  # which, to pip, turns isolation off
    }
    script = "\n".join(['pip() { python -m pip "$@"; }', *commands])
    with (folder / "log").open("w") as log:
        shell = subprocess.Popen(
            ["bash", "-exc", script],
            cwd=folder,
            env=env,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            code = shell.wait(3600)
        finally:
            with suppress(ProcessLookupError):  # what it left in the background
                os.killpg(shell.pid, signal.SIGKILL)
    printed = (folder / "log").read_text()
    assert code == 0, printed[-3000:]
    return printed


@pytest.mark.wide
@pytest.mark.parametrize(
    "page", [p for p in PAGES if runnable(p, slow=False) and p not in TESTED_APART]
)
def test_a_pages_examples_run(page, tmp_path):
    commands = runnable(page, slow=False)
    printed = follow(page, commands, tmp_path)
    assert printed.count("Results are in") >= sum("veilmesh run" in c for c in commands)


@pytest.mark.long
@pytest.mark.parametrize("page", [p for p in PAGES if runnable(p, slow=True) and p != "examples"])
def test_a_pages_slow_examples_run(page, tmp_path):
    assert "Traceback" not in follow(page, runnable(page, slow=True), tmp_path)


@pytest.mark.wide
def test_the_standing_cluster_starts_as_shown(tmp_path):
    for port in STANDING_PORTS:
        try:
            socket.create_server(("127.0.0.1", port)).close()
        except OSError:
            pytest.skip(f"another program has port {port}")
    follow("deployment", runnable("deployment", slow=False), tmp_path)
    [clusters] = tmp_path.glob("runs/*/clusters.csv")
    assert len(clusters.read_text().splitlines()) == 91


@pytest.mark.wide
def test_the_tutorials_protocol_gets_the_engines_the_meter_adversaries_and_the_report(tmp_path):
    source = examples("tutorial").files["popular/popular.py"]
    assert len([line for line in source.splitlines() if line]) <= 65
    printed = follow("tutorial", runnable("tutorial", slow=False), tmp_path)
    assert "popular: Recommend what is popular" in printed
    real, attacked = (
        json.loads((tmp_path / "runs" / name / "result.json").read_text())
        for name in ("real", "attacked")
    )
    assert {process["role"] for process in real["processes"]} == {"keyserver", "collector", "host"}
    assert real["privacy"]["epsilon"] == 3
    assert real["versions"]["popular"] == "1.0"
    assert real["traffic"]["by_type"].keys() >= {"Ask", "Report", "Ranking"}
    assert attacked["attack"]["clean"]["quality"] == real["quality"]  # on the other engine
    assert attacked["attack"]["hostile_left_out"] == 6
    assert "how many items its user has" in (tmp_path / "runs/real/report.html").read_text()
    assert "not refuted" in printed


@pytest.mark.long
def test_the_example_plugins_install_learn_and_keep_their_claims(tmp_path):
    printed = follow("examples", examples("examples").commands, tmp_path)
    degrees, rings, poisoned = (
        json.loads((tmp_path / "runs" / name / "result.json").read_text())
        for name in ("degrees", "rings", "poisoned")
    )
    assert degrees["quality"]["share_error"] < 0.1
    assert (rings["privacy"]["epsilon"], rings["verdicts"]["always-0"]["verdict"]) == (4, "better")
    assert rings["quality"]["accuracy"] > 0.85
    assert poisoned["terminals"]["rejected"] == poisoned["attack"]["adversaries"][0]["users"]
    assert printed.count("not refuted") == 2


def _veilmesh_commands():
    for page, path in PAGES.items():
        inline = re.findall(r"`(veilmesh [^`A-Z|]*)`", path.read_text())
        for command in [*examples(page).commands, *inline]:
            if found := re.search(r"(?:^|\s)veilmesh ([^&;]*)", command.partition("python")[0]):
                yield page, shlex.split(found[1])


@pytest.mark.wide
def test_every_command_and_flag_that_is_shown_exists():
    shown = [(page, words) for page, words in _veilmesh_commands() if page not in PLUGINS]
    assert len(shown) > 40
    for page, words in shown:
        done = CliRunner().invoke(make_app(words), [*words, "--help"])
        assert done.exit_code == 0, (page, words, done.output)
