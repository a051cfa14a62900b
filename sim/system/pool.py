"""Running workers a few at a time, and stopping every one of them on the way out."""

import json
import os
import selectors
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

import msgspec

from veilmesh.sim.system.cpu import ONE_THREAD
from veilmesh.sim.system.worker import BAD_INPUT

Request = TypeVar("Request", bound=msgspec.Struct)

_GRACE_S = 5.0
_OUTPUT_KEPT = 1 << 16


@dataclass(frozen=True)
class Failure:
    cause: str
    bad_input: bool = False


class _Child(Generic[Request]):
    def __init__(self, module: str, request: Request, jobs: int) -> None:
        self.request = request
        self._scratch = tempfile.mkdtemp(prefix="veilmesh-")
        self._said = b""
        search_path = os.pathsep.join(map(os.path.abspath, sys.path))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(jobs), self._scratch],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            bufsize=0,
            env=os.environ | ONE_THREAD | {"PYTHONPATH": search_path},
            start_new_session=True,  # Ctrl-C is the command's to handle
        )
        assert self._process.stdin
        assert self._process.stderr
        # Role processes' parent shares this pipe, so it closes only when they too are gone.
        self.output = self._process.stderr
        self.lifeline = self._process.stdin
        line = json.dumps(msgspec.structs.asdict(request), default=os.fspath) + "\n"
        with suppress(BrokenPipeError):  # its exit status will say why
            self.lifeline.write(line.encode())

    def listen(self) -> bool:
        """Whether there may be more to come."""
        heard = self.output.read(_OUTPUT_KEPT)
        self._said = (self._said + heard)[-_OUTPUT_KEPT:]
        return bool(heard)

    def has_exited(self) -> bool:
        return self._process.poll() is not None

    def end(self) -> None:
        self.lifeline.close()
        try:
            self._process.wait(_GRACE_S)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()
        # A role's parent that is stopped would keep the pipe open for ever.
        with selectors.DefaultSelector() as selector:
            selector.register(self.output, selectors.EVENT_READ)
            while selector.select(_GRACE_S) and self.listen():
                pass
        self.output.close()
        shutil.rmtree(self._scratch, ignore_errors=True)

    def failure(self) -> Failure | None:
        code = self._process.returncode
        if code == 0:
            return None
        if code < 0 or code > 128:
            number = -code if code < 0 else code - 128
            return Failure(f"its process was ended by signal {number} ({signal.strsignal(number)})")
        lines = self._said.decode(errors="replace").splitlines()
        return Failure(lines[-1] if lines else f"exit code {code}", code == BAD_INPUT)


def run_all(
    module: str,
    requests: Iterable[Request],
    jobs: int,
    ended: Callable[[Request, Failure | None], None],
) -> None:
    """`module` is run for each request, and calls `worker.work`."""
    waiting, children = deque(requests), list[_Child[Request]]()
    try:
        with selectors.DefaultSelector() as selector:
            while waiting or children:
                while waiting and len(children) < jobs:
                    children.append(child := _Child(module, waiting.popleft(), jobs))
                    selector.register(child.output, selectors.EVENT_READ, child)
                heard = [key.data for key, _ in selector.select(_GRACE_S)]
                for child in list(children):
                    if not child.listen() if child in heard else child.has_exited():
                        selector.unregister(child.output)
                        children.remove(child)
                        child.end()
                        ended(child.request, child.failure())
    finally:
        _stop(children)


def _stop(children: list[_Child[Request]]) -> None:
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():  # no other hears Ctrl-C
            usual = signal.signal(signal.SIGINT, signal.SIG_IGN)  # a second must not cut this short
            stack.callback(signal.signal, signal.SIGINT, usual)
        for child in children:
            child.lifeline.close()
        for child in children:
            child.end()
