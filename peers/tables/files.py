"""From a path to bytes, within limits."""

import gzip
import io
import zlib
from pathlib import Path

from veilmesh.peers.tables import limits
from veilmesh.peers.tables.problems import Unreadable


def load_bytes(path: Path) -> bytes:
    try:
        if path.is_dir():
            raise Unreadable(None, "this is a folder, not a file")
        limits.check_bytes(path.stat().st_size, "the file")
        with path.open("rb") as file:
            data = file.read(limits.MAX_BYTES + 1)  # a pipe has no size to check beforehand
    except (FileNotFoundError, ValueError):  # the second for a name that no file can have
        raise Unreadable(None, "no such file") from None
    except OSError as error:
        raise Unreadable(None, f"cannot be read: {error.strerror}") from None
    limits.check_bytes(len(data), "the file")
    if data.startswith(b"\x1f\x8b"):
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(data)) as archive:
                data = archive.read(limits.MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise Unreadable(None, "the gzip data is cut off or damaged") from None
        limits.check_bytes(len(data), "the decompressed file")
    return data
