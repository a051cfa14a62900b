"""A copy of the project, driven through the real Compose."""

import json
import os
import shutil
import signal
import subprocess
import time

from tests.cluster.standing import wait_until
from tests.compose.project import Up, new_reports, variables
from tests.support import ROOT

_USER = (
    1234  # when the test is root, the host's user is someone else, whom the image never heard of
)


class Containers:
    def __init__(self, engine, project):
        self.engine, self.project = engine, project
        self.name = f"veilmesh-test-{os.urandom(3).hex()}"
        self.owner = (_USER, _USER) if os.geteuid() == 0 else (os.getuid(), os.getgid())
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
            if (ROOT / name).is_file():
                (project / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, project / name)
        for wheels in engine.wheels:
            shutil.copytree(wheels, project / "wheels", dirs_exist_ok=True)

    def _spawn(self, arguments, **options):
        return subprocess.Popen(
            [*self.engine.compose, "--ansi=never", *arguments],
            cwd=self.project,
            env=self.engine.environment | {"COMPOSE_PROJECT_NAME": self.name},
            stdin=subprocess.DEVNULL,
            text=True,
            **options,
        )

    def compose(self, *arguments, check=True):
        process = self._spawn(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        out, errors = process.communicate()
        assert process.returncode == 0 or not check, out + errors
        return subprocess.CompletedProcess(arguments, process.returncode, out, errors)

    def shell(self, service, script, check=True):
        return self.compose("exec", "-T", service, "sh", "-ec", script, check=check).stdout

    def states(self):
        lines = self.compose("ps", "--all", "--format=json").stdout.splitlines()
        return {entry["Service"]: entry for entry in map(json.loads, lines)}

    def log(self, service):
        return self.compose("logs", "--no-log-prefix", service).stdout

    def wait_for(self, condition):
        wait_until(lambda: time.sleep(0.3) or condition(), 900)

    def _prepare(self, choices):
        lines = [f"{name}='{value}'\n" for name, value in variables(**choices).items()]
        (self.project / ".env").unlink(missing_ok=True)
        if lines:
            (self.project / ".env").write_text("".join(lines))
        for path in (self.project, *self.project.rglob("*")):
            # Reports keep the owner that the experimenter gave them.
            if self.project / "runs" not in path.parents:
                os.lchown(path, *self.owner)
        self._earlier = set(self.project.glob("runs/compose-*"))
        self._began = time.monotonic()

    def _outcome(self, service, said):
        print(f"[{time.monotonic() - self._began:.0f} s]", end=" ", flush=True)
        reports = new_reports(self.project, self._earlier)
        return Up(self.states()[service]["ExitCode"], said, reports)

    def up_until_ctrl_c(self):
        """A bare `up` in the foreground, interrupted once the experimenter has ended."""
        self._prepare({})
        screen = self.project.parent / "screen.txt"
        with screen.open("w") as file:
            process = self._spawn(["up"], stdout=file, stderr=file)
        try:
            self.wait_for(
                lambda: process.poll() is not None or "experimenter-1 exited" in screen.read_text()
            )
            assert process.poll() is None, screen.read_text()
            return self._outcome("experimenter", screen.read_text())
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(120)

    def begin(self, *flags, **choices):
        """Write `.env`, and run `up --detach`."""
        self._prepare(choices)
        self._started = self.compose("up", "--detach", *flags, check=False)

    def finish(self):
        service = "init" if self._started.returncode else "experimenter"
        assert service in self.states(), self._started.stdout + self._started.stderr
        self.wait_for(lambda: self.states()[service]["State"] == "exited")
        return self._outcome(service, self.log(service) + self._started.stderr)

    def remove(self):
        """Each choice of torch has an image, and further key servers are under a profile."""
        for choices in ({"torch": "true", "keyservers": 5}, {}):
            self._prepare(choices)
            self.compose("down", "--volumes", "--rmi=all", check=False)

    def up(self, *flags, **choices):
        self.begin(*flags, **choices)
        return self.finish()
