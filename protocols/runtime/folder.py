"""A role's folder: its credentials, its `node.toml` and its store."""

import os
from pathlib import Path
from typing import Annotated, Literal, TypeVar

import msgspec

from veilmesh.protocols.core.errors import InputError

T = TypeVar("T")

CONFIG_FILE = "node.toml"


class NodeConfig(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal[1] = 1
    keyserver: str
    collector: str
    listen: str = ""  # an operator does not listen
    advertise: str = ""  # where other hosts call this one, if not at `listen`
    heartbeat: Annotated[float, msgspec.Meta(ge=0.01, le=60)] = 1.0


def read_toml(path: Path, kind: type[T]) -> T:
    try:
        return msgspec.toml.decode(path.read_text("utf-8-sig"), type=kind)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def write_atomically(path: Path, data: bytes, mode: int) -> None:
    """The file appears whole or not at all."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_private(path: Path, data: bytes) -> None:
    write_atomically(path, data, 0o600)
