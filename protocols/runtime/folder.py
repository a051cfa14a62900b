"""A role's folder: its credentials, its `node.toml` and its store."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.wire.frames import LONGEST_REST_S

T = TypeVar("T")

CONFIG_FILE = "node.toml"


class NodeConfig(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal[1] = 1
    keyserver: str
    collector: str
    listen: str = ""  # an operator does not listen, nor need a host
    advertise: str = ""  # where other hosts call this one, if not at `listen`
    heartbeat: Annotated[float, msgspec.Meta(ge=0.01, le=1000)] = 1.0
    outbound_only: bool = False  # for a host: whatever `listen` says, only call out
    # Seconds between such a host's words while it is idle. Some NATs forget a flow after 240.
    keepalive: Annotated[int, msgspec.Meta(ge=1, le=LONGEST_REST_S)] = 235


def read_toml(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig"), type=kind)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def _sync(handle: int) -> None:
    os.fsync(handle)
    if sys.platform == "darwin":  # where that leaves the bytes in the drive's cache
        with suppress(OSError):  # some network drives can do no more
            fcntl.fcntl(handle, fcntl.F_FULLFSYNC)


def write_atomically(path: Path, data: bytes, mode: int) -> None:
    """The file appears whole or not at all."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            file.flush()
            _sync(file.fileno())
        draft.replace(path)
    except OSError as error:
        error.filename, error.filename2 = str(path), None  # a failed write names no file
        raise
    finally:
        draft.unlink(missing_ok=True)


def write_private(path: Path, data: bytes) -> None:
    write_atomically(path, data, 0o600)


def sync_folder(folder: Path) -> None:
    """A new name survives a power cut only once its folder is on disk too."""
    handle = os.open(folder, os.O_RDONLY)
    try:
        _sync(handle)
    finally:
        os.close(handle)


@contextmanager
def locked(path: Path) -> Iterator[int | None]:
    """Hold a folder, or a private file that is made if need be. None if another holds it.

    The lock goes with the process, so a crash leaves none. Its holder may delete the path.
    """
    handle = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR | os.O_CREAT, 0o600)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_held = os.path.samestat(os.fstat(handle), path.stat())
        except (BlockingIOError, FileNotFoundError):
            is_held = False
        yield handle if is_held else None
    finally:
        os.close(handle)
