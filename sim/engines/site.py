"""One machine's part of a cluster: its fork server, and the ports held for its roles."""

import json
import math
import os
import resource
import select
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import msgspec
import psutil

from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.sim.cluster.roles import VITAL
from veilmesh.sim.engines.base import Setup
from veilmesh.sim.system.cpu import ONE_THREAD, cores

PROCESS_BYTES = 12 << 20  # a role's private memory, with its share of the kernel's
_FILES_PER_PROCESS = 3
_SPARE_FILES = 256
# Otherwise glibc returns each round's buffers to the kernel, and the next round faults them in.
_KEEP_BUFFERS = {"MALLOC_MMAP_THRESHOLD_": str(16 << 20), "MALLOC_TRIM_THRESHOLD_": str(32 << 20)}
_COMMAND_S = 120.0  # the fork server reads none until it has loaded the protocol
_FAREWELL_S = 10.0
_NICE_STEP = 1.25  # by which each step of niceness divides a process's share of the CPU


def check_capacity(processes: int) -> None:
    needed, free = processes * PROCESS_BYTES, psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"--hosts: {processes:,} processes need about {needed / 2**30:.1f} GiB, and "
            f"{free / 2**30:.1f} GiB is free; about {free // PROCESS_BYTES:,} would fit"
        )
    files = processes * _FILES_PER_PROCESS + _SPARE_FILES
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard != resource.RLIM_INFINITY and files > hard:
        raise InputError(f"--hosts: {processes:,} processes need {files:,} open files, not {hard}")
    if soft != resource.RLIM_INFINITY and files > soft:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))


class Site(ExitStack):
    """Closing it, or the death of this process, kills its roles and removes `root`."""

    def __init__(self, root: Path, setup: Setup, ip: str, lease: float | None = None) -> None:
        """With a `lease`, so does that many seconds without a command."""
        super().__init__()
        self.root = root
        self._ip = ip
        self._addresses: dict[str, str] = {}
        self._unread = b""
        arguments = msgspec.json.encode((str(root), setup, lease)).decode()
        search_path = os.pathsep.join(map(os.path.abspath, sys.path))
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "veilmesh.sim.engines.fork_server", arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env=os.environ | ONE_THREAD | _KEEP_BUFFERS | {"PYTHONPATH": search_path},
            start_new_session=True,  # Ctrl-C is the launcher's to handle
        )
        self.callback(self._end, server)
        assert server.stdin
        assert server.stdout
        self.pid = server.pid
        self._commands, self.reports = server.stdin, server.stdout.fileno()
        os.set_blocking(self._commands.fileno(), False)

    def _end(self, server: "subprocess.Popen[bytes]") -> None:
        """The fork server clears up when its input closes. If it cannot, that is done for it."""
        try:
            self._commands.close()
            server.send_signal(signal.SIGCONT)
            with suppress(subprocess.TimeoutExpired):
                server.wait(_FAREWELL_S)
        finally:
            if server.returncode != 0:
                with suppress(ProcessLookupError, PermissionError):  # none of them is left
                    os.killpg(server.pid, signal.SIGKILL)
                with suppress(subprocess.TimeoutExpired):
                    server.wait(_FAREWELL_S)
                shutil.rmtree(self.root, ignore_errors=True)
            assert server.stdout
            server.stdout.close()

    def address(self, name: str) -> str:
        if name not in self._addresses:
            is_v6 = ":" in self._ip
            held = self.enter_context(socket.socket(socket.AF_INET6 if is_v6 else socket.AF_INET))
            held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            held.bind((self._ip, 0))
            host = f"[{self._ip}]" if is_v6 else self._ip
            self._addresses[name] = f"{host}:{held.getsockname()[1]}"
            # Linux lets the role listen on a port that is held, so nothing else can take it.
            if sys.platform != "linux":
                held.close()
        return self._addresses[name]

    def start(self, name: str) -> None:
        """A crowd of hosts yields to the servers, which would otherwise starve and fall silent."""
        crowding = max(len(self._addresses.keys() - set(VITAL)) / cores(), 1)
        self.command(name=name, nice=0 if name in VITAL else int(math.log(crowding, _NICE_STEP)))

    def command(self, **command: object) -> None:
        line = json.dumps(command).encode() + b"\n"  # so short that a pipe takes all or none
        with suppress(BrokenPipeError):  # `read_exits` reports the loss
            while not self._commands.write(line):
                room = select.poll()
                room.register(self._commands, select.POLLOUT)
                if not room.poll(1000 * _COMMAND_S):
                    raise RunFailed(
                        f"the launcher waited {_COMMAND_S:g} s for the parent of the role processes"
                    )

    def read_exits(self) -> list[tuple[str, int]]:
        """Wait for roles' names and exit codes. Raises `EOFError` if the fork server is gone."""
        if not (data := os.read(self.reports, 1 << 16)):
            raise EOFError
        *lines, self._unread = (self._unread + data).split(b"\n")
        return [(report["name"], report["code"]) for report in map(json.loads, lines)]
