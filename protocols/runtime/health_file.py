"""A health check of a process that listens nowhere: an empty file asks, and is filled in."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.runtime.folder import write_private
from veilmesh.protocols.runtime.wire.frames import Health

_FILE = ".health"
_POLL_S = 0.05


def answer_if_asked(folder: Path, health: Callable[[], Health]) -> None:
    with suppress(OSError):
        if not (path := folder / _FILE).stat().st_size:
            write_private(path, encode(health()))


async def ask(folder: Path) -> Health:
    """Waits for ever. Raises `OSError` if the folder cannot be written."""
    path = folder / _FILE
    path.unlink(missing_ok=True)  # an answer to an earlier check
    try:
        while True:
            path.touch(0o600)  # again, if a check beside this one has taken it away
            await asyncio.sleep(_POLL_S)
            with suppress(FileNotFoundError):
                if answer := path.read_bytes():
                    return decode(answer, Health)
    finally:
        path.unlink(missing_ok=True)
