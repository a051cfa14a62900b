"""The parent of a run's role processes. It has loaded the code and has never seen data.

Forking from it lets roles share that memory. It takes one JSON command a line on standard input
and reports each exit on standard output. When its input closes, because the launcher has finished
or died, or when its lease runs out, it kills the roles and removes their folders.
"""

import json
import math
import os
import select
import shutil
import signal
import sys
import time
import traceback
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.protocols.runtime.machine import RealMachine
from veilmesh.protocols.runtime.service import serve
from veilmesh.sim.cluster.roles import make_node
from veilmesh.sim.engines.base import Setup, workers_of
from veilmesh.sim.engines.sharing import prepare_to_fork
from veilmesh.sim.system.stopping import signals_unwind, system_cause

_REAP_INTERVAL_S = 0.05


class ForkServer:
    def __init__(self, root: Path, setup: Setup, lease: float | None) -> None:
        self._root = root
        self._setup = setup
        self._lease = math.inf if lease is None else lease
        self._children: dict[int, str] = {}
        self._lifeline, self._lifeline_holder = os.pipe()  # ends the roles if this is killed

    def obey(self) -> None:
        unread, heard_at = b"", time.monotonic()
        while time.monotonic() - heard_at < self._lease:
            if select.select([0], [], [], _REAP_INTERVAL_S)[0]:
                if not (data := os.read(0, 1 << 16)):
                    return
                *lines, unread = (unread + data).split(b"\n")
                heard_at = time.monotonic()
                for command in filter(None, map(json.loads, lines)):
                    if "stop" in command:
                        return
                    self._carry_out(command)
            while self._children and (exited := os.waitpid(-1, os.WNOHANG))[0]:
                pid, status = exited
                report = {
                    "name": self._children.pop(pid),
                    "code": os.waitstatus_to_exitcode(status),
                }
                os.write(1, json.dumps(report).encode() + b"\n")

    def _carry_out(self, command: dict[str, Any]) -> None:
        name = command["name"]
        if "signal" in command:
            for pid in [pid for pid, child in self._children.items() if child == name]:
                os.kill(pid, command["signal"])
        elif pid := os.fork():
            self._children[pid] = name
        else:
            os.nice(command["nice"])
            self._become(name)

    def _become(self, name: str) -> NoReturn:
        code = 1
        try:
            os.close(self._lifeline_holder)
            log = os.open(self._root / f"{name}.log", os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(log, 1)
            os.dup2(log, 2)
            folder, seed = self._root / name, self._setup.seed
            machine = self._setup.equip(RealMachine(workers_of(name)))
            serve(lambda: make_node(name, folder, machine, seed), self._lifeline)
            code = 0
        except BaseException as error:
            code = _explain(error)
        finally:
            os._exit(code)

    def clear_up(self) -> None:
        for pid in self._children:
            os.kill(pid, signal.SIGKILL)
        for pid in self._children:
            os.waitpid(pid, 0)
        shutil.rmtree(self._root, ignore_errors=True)


def _explain(error: BaseException) -> int:
    """The last line that a process prints is what the launcher gives as the cause."""
    if cause := str(error) if isinstance(error, InputError | RunFailed) else system_cause(error):
        print(cause, file=sys.stderr)
        return 3
    traceback.print_exception(error)
    return 1


def main() -> None:
    root, setup, lease = msgspec.json.decode(sys.argv[1], type=tuple[str, Setup, float | None])
    server = ForkServer(Path(root), setup, lease)
    with signals_unwind():
        try:
            registry.register(setup.protocol, setup.location)
            registry.find(setup.protocol).role("terminal")
            prepare_to_fork(Path(root))
            server.obey()
        except (BrokenPipeError, KeyboardInterrupt):
            pass  # the launcher is gone, or will say that this process is
        except Exception as error:
            sys.exit(_explain(error))
        finally:
            server.clear_up()


if __name__ == "__main__":
    main()
