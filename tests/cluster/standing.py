"""A standing cluster of real `veilmesh` commands on loopback."""

import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack

VEILMESH = [sys.executable, "-m", "veilmesh.sim.cli"]


def veilmesh(*arguments, cwd=None, env=None):
    command = [*VEILMESH, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=600)


def succeeds(*arguments, **options):
    done = veilmesh(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def wait_until(condition, seconds=120):
    give_up_at = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up_at, "the condition never came true"
        time.sleep(0.02)


class Standing(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.root = folder, folder / "cluster"
        self.processes, self._addresses, self._runs = {}, {}, 0

    def address(self, name):
        if name not in self._addresses:
            held = self.enter_context(socket.socket())
            held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            held.bind(("127.0.0.1", 0))
            self._addresses[name] = f"127.0.0.1:{held.getsockname()[1]}"
            if sys.platform != "linux":
                held.close()
        return self._addresses[name]

    def init(self, peers, *arguments):
        places = [f"--{role}={self.address(role)}" for role in ("keyserver", "collector")]
        places += [f"--peer={name}={self.address(name)}" for name in peers]
        return veilmesh("init", self.root, *places, *arguments)

    def _spawn(self, arguments, log, **options):
        with log.open("a") as file:
            process = subprocess.Popen(
                [*VEILMESH, *map(str, arguments)], stdout=file, stderr=file, **options
            )
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def start(self, name, *arguments, **options):
        command = name.partition("-")[0] if name.startswith(("keyserver", "collector")) else "peer"
        self.processes[name] = self._spawn(
            [command, self.root / name, *arguments], self.folder / f"{name}.log", **options
        )

    def kill(self, name):
        self.processes[name].kill()
        self.processes[name].wait()

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def events(self, name):
        lines = self.log(name).split("\n")[:-1]
        return [json.loads(line)["event"] for line in lines if not line.startswith("veilmesh:")]

    def begin(self, *arguments):
        """Submit without waiting. Returns the process and its results folder."""
        self._runs += 1
        out = self.folder / f"run-{self._runs}"
        command = ["submit", *arguments, "--operator", self.root / "operator", "--out", out]
        return self._spawn(command, self.folder / f"{out.name}.log"), out

    def submit(self, *arguments, code=0):
        """Returns result.json, or what was printed if the run is meant to fail."""
        process, out = self.begin(*arguments)
        assert process.wait(600) == code, self.log(out.name)
        self.out = out
        return self.log(out.name) if code else json.loads((out / "result.json").read_text())
