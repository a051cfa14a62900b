"""A submitted run whose result has not been fetched. Following it again spends nothing more."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.errors import InputError, Invalid, RunFailed
from veilmesh.protocols.core.records import Record
from veilmesh.protocols.runtime.folder import locked, sync_folder, write_private
from veilmesh.protocols.runtime.wire.plan import Plan


class Pending(Record, frozen=True, kw_only=True):
    format: Literal[1] = 1
    plan: Plan


@dataclass(frozen=True)
class PendingFile:
    path: Path

    def load(self) -> Plan | None:
        try:
            return decode(self.path.read_bytes(), Pending).plan
        except FileNotFoundError:
            return None
        except Invalid:
            raise InputError(
                f"{self.path}: this record of an unfinished submit is damaged, or from a newer "
                "release. Delete it to submit the run afresh, which charges its users again"
            ) from None

    def save(self, plan: Plan) -> None:
        """It is on disk before the plan leaves, so that no crash can lose a run that charged."""
        write_private(self.path, encode(Pending(plan=plan)))
        sync_folder(self.path.parent)

    def forget(self) -> None:
        self.path.unlink(missing_ok=True)


def pending_file(folder: Path, identity: object) -> PendingFile:
    digest = hashlib.sha256(encode(identity)).hexdigest()[:16]
    return PendingFile(folder / f"pending-{digest}.msgpack")


def pending_files(folder: Path) -> list[PendingFile]:
    return [PendingFile(path) for path in sorted(folder.glob("pending-*.msgpack"))]


@contextmanager
def own_pending(folder: Path, identity: object) -> Iterator[PendingFile]:
    """The file of the run with this identity, which no other submit touches meanwhile."""
    file = pending_file(folder, identity)
    lock = file.path.with_suffix(".lock")
    with locked(lock) as handle:
        if handle is None:
            raise RunFailed(f"another submit from {folder} is busy with this same run")
        try:
            yield file
        finally:
            lock.unlink(missing_ok=True)
