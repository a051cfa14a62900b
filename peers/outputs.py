"""Terminals' own outputs. They stay in their host's folder and cross no link."""

from pathlib import Path
from typing import Generic, Literal, TypeVar

import msgspec

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.folder import sync_folder, write_private

T = TypeVar("T")

OUTPUT_FOLDER = "output"
_OUTPUT_FILE = "outputs.json"


class Delivered(msgspec.Struct, Generic[T], frozen=True, kw_only=True):
    format: Literal[1] = 1
    run: str
    protocol: str
    users: dict[str, T]


def write_outputs(folder: Path, run: str, protocol: str, outputs: dict[str, object]) -> Path:
    """Returns the run's own folder."""
    run_folder = folder / OUTPUT_FOLDER / run
    for level in (run_folder.parent, run_folder):
        level.mkdir(mode=0o700, exist_ok=True)
    delivered = Delivered(run=run, protocol=protocol, users=outputs)
    write_private(run_folder / _OUTPUT_FILE, msgspec.json.encode(delivered))
    for level in (run_folder, run_folder.parent, folder):
        sync_folder(level)
    return run_folder


def read_outputs(folder: Path, run: str, kind: type[T]) -> dict[str, T]:
    """Empty for a host that was lost before the end."""
    path = folder / OUTPUT_FOLDER / run / _OUTPUT_FILE
    if not path.exists():
        return {}
    try:
        return msgspec.json.decode(path.read_bytes(), type=Delivered[kind]).users  # type: ignore[valid-type]
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
