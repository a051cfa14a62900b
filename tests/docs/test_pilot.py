"""The pilot's guide, typed command by command. Only ports and fingerprints are filled in."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.cluster.standing import Standing, veilmesh, wait_until
from tests.docs.pages import examples


class Reader(Standing):
    """Like a person, it lets a process that it has started come up before it types on."""

    def __init__(self, folder):
        super().__init__(folder)
        self.printed = []
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        self._shell = {"cwd": folder, "env": os.environ | {"PATH": path}, "text": True}

    def said(self, beginning):
        return [text for command, text in self.printed if command.startswith(beginning)]

    def type(self, command):
        command = re.sub(r"localhost:\d+", lambda found: self.address(found[0]), command)
        if "DIGITS" in command:
            fingerprint = re.search(r"Fingerprint: (\S+)", self.said("veilmesh join")[-1])[1]
            command = command.replace("DIGITS", fingerprint)
        if command.endswith("&"):
            self._leave_running(command.removesuffix("&"))
            return
        done = subprocess.run(["bash", "-c", command], capture_output=True, **self._shell)
        assert done.returncode == 0, (command, done.stdout, done.stderr)
        self.printed.append((command, done.stdout))

    def _leave_running(self, command):
        _, role, folder, *_ = command.split()
        process = subprocess.Popen(["bash", "-c", command], start_new_session=True, **self._shell)
        self.callback(_end, process)
        self.processes[folder] = process
        if role == "peer":
            wait_until(lambda: veilmesh("health", self.folder / folder).returncode == 0)


def _end(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@pytest.mark.wide
def test_the_pilot_goes_as_the_guide_says(tmp_path):
    with Reader(tmp_path) as reader:
        for command in examples("pilot").commands:
            reader.type(command)
        assert reader.processes.pop("ann").wait(60) == 3
        assert [process.poll() for process in reader.processes.values()] == [None] * 3
    assert "revoked" in (tmp_path / "ann.log").read_text().splitlines()[-1]

    before, after = reader.said("veilmesh status")
    assert re.search(r"ann +connected +outbound-only", before)
    assert re.search(r"ann +revoked", after)
    assert "401 of 401 users can take part" in reader.said("veilmesh submit")[0]

    first, second = (
        json.loads((tmp_path / "runs" / name / "result.json").read_text())
        for name in ("first", "second")
    )
    assert (first["terminals"]["finished"], first["privacy"]["epsilon"]) == (401, 3)
    assert first["holdout"]["conclusive"]
    assert first["verdicts"].keys() == first["baselines"].keys() != set()
    assert second["terminals"]["enrolled"] == second["terminals"]["finished"] == 400

    anns = [line.split(",") for line in reader.said("cat")[0].splitlines()[1:]]
    assert [row[0] for row in anns] in (["ann"] * 9, ["ann"] * 10)
    assert not {"i1", "i7", "i12", "i30", "i41"} & {item for _, _, item in anns}
    budgets = reader.said("veilmesh budget")
    assert [bool(re.search(r"ann +films +user +3 +5 ", text)) for text in budgets] == [True] * 2
    bobs = [line.split(",")[1] for line in reader.said("veilmesh recommend")[0].splitlines()[1:]]
    assert len(set(bobs) - {"i3", "i9"}) == 5

    key = (tmp_path / "ann/key.pem").read_bytes().splitlines()[1]
    holders = [path for path in tmp_path.rglob("*") if path.is_file() and key in path.read_bytes()]
    assert holders == [tmp_path / "ann/key.pem"]
