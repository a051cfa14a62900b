"""Reading the host user's files and writing their reports, whatever their uid.

A one-shot service starts as a root that can only change its identity. It opens the inputs as
their owner, leaves a child to write reports as the owner of `runs`, and then becomes the image's
user for good. Started as anyone else, it does the same without changing identity.
"""

import os
import signal
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from pathlib import Path
from typing import BinaryIO

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.folder import write_atomically
from veilmesh.sim.results.folder import RUNS, new_run_folder


def become_owner_of(path: Path) -> None:
    """There is no way back: leaving root also clears every capability."""
    if os.getuid() == 0:
        owner = path.stat()
        os.setgroups([])
        os.setgid(owner.st_gid)
        os.setuid(owner.st_uid)


@contextmanager
def _acting_as(owner: os.stat_result) -> Iterator[None]:
    if os.getuid() != 0:
        yield
        return
    group = os.getegid()
    os.setegid(owner.st_gid)
    os.seteuid(owner.st_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(group)


def open_input(folder: Path, name: Path, variable: str) -> BinaryIO:
    where = f"{variable}: {str(name)!r}"
    try:
        with _acting_as(folder.stat()):
            path = Path(os.path.realpath(folder / name))
            if name.is_absolute() or ".." in name.parts or folder.resolve() not in path.parents:
                raise InputError(f"{where} must be a relative name that stays in VEILMESH_FOLDER")
            if not path.is_file():
                raise InputError(f"{where} is not a file in VEILMESH_FOLDER")
            owner = path.stat()
        with _acting_as(owner):
            return path.open("rb")
    except OSError as error:
        raise InputError(f"{where}: {error.strerror}") from None


class Courier:
    """A child process that writes files into a new folder under `runs`, as its owner."""

    def __init__(self, host: Path) -> None:
        runs = host / RUNS
        with chdir(host), _acting_as(runs.stat()):
            if not os.access(runs, os.W_OK, effective_ids=True):
                raise InputError(f"./{RUNS} cannot be written by its owner")
            self.folder = new_run_folder("compose")  # as the host's user sees it
        self._line, far_end = Pipe()
        self._child = os.fork()
        if self._child == 0:
            try:
                self._line.close()
                become_owner_of(runs)
                _write_what_arrives(far_end, host / self.folder)
            finally:
                os._exit(0)
        far_end.close()

    def deliver(self, name: Path, content: bytes) -> None:
        self._line.send_bytes(bytes(name))
        self._line.send_bytes(content)
        if problem := self._line.recv_bytes():
            raise InputError(f"cannot write {self.folder / name}: {problem.decode()}")

    def close(self) -> None:
        self._line.close()
        os.waitpid(self._child, 0)


def _write_what_arrives(line: Connection, folder: Path) -> None:
    for interruption in (signal.SIGINT, signal.SIGTERM):
        signal.signal(interruption, signal.SIG_IGN)  # it ends when its parent hangs up
    with suppress(EOFError, ConnectionError):
        while True:
            path, content = folder / os.fsdecode(line.recv_bytes()), line.recv_bytes()
            problem = ""
            try:
                path.parent.mkdir(exist_ok=True)
                write_atomically(path, content, 0o666)
            except OSError as error:
                problem = error.strerror or str(error)
            line.send_bytes(problem.encode())
    with suppress(OSError):
        folder.rmdir()  # only if it is empty
