"""Where an experiment's unfinished training is kept, and what it belongs to."""

import hmac
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.protocols.primitives.secure_sum.settings import SAME_TOTALS
from veilmesh.protocols.runtime.folder import locked
from veilmesh.protocols.runtime.probes.checkpoint import Checkpoint
from veilmesh.sim.engines.launcher import Job
from veilmesh.sim.options.fields import RunOptions, flag
from veilmesh.sim.system.progress import Notice

CHECKPOINT_FILE = "checkpoint.msgpack"


@contextmanager
def resumable(
    job: Job, options: RunOptions, checkpoint_folder: Path | None
) -> Iterator[Checkpoint | None]:
    """The checkpoint is in `--out`, or on `checkpoint_folder` where that folder is new each time.

    It is removed once the block has finished. Faults, attacks and transcripts need a whole run.
    """
    needs_whole = options.dropout or options.churn or options.adversary or options.record
    if job.protocol.central is None or options.out is None or needs_whole:
        yield None
        return
    path = options.out / CHECKPOINT_FILE
    if checkpoint_folder is not None:
        name = _short_hash([_given(job, options), job.table.source, len(job.table)])
        path = checkpoint_folder / f"{job.protocol.name}-{name}.{CHECKPOINT_FILE}"
    with _held_key(path) as key:
        if key is None:
            job.progress(Notice(f"Another run is using {path}, so this one keeps no checkpoint."))
            yield None
            return
        data = _short_hash([dict(job.table.columns), job.catalogue], key)
        checkpoint = Checkpoint(str(path.absolute()), {"data": data, **_given(job, options)})
        try:
            if checkpoint.load() is not None:
                job.progress(Notice(f"Taking up the training in {path}."))
        except InputError:
            if not options.overwrite or not path.is_file():
                raise
            path.unlink()
        try:
            yield checkpoint
        except (KeyboardInterrupt, RunFailed):
            if path.exists():
                kept = f"Finished epochs are in {path}, which is not for sharing."
                job.progress(Notice(f"{kept} The same command takes them up."))
            raise
        path.unlink(missing_ok=True)


@contextmanager
def _held_key(checkpoint: Path) -> Iterator[bytes | None]:
    """Roles are given the data's digest. Without this key, they cannot test guesses against it.

    Its file lasts as long as the checkpoint, and is locked for the run. None if another has it.
    """
    path = checkpoint.with_suffix(".key")
    with locked(path) as handle:
        if handle is None:
            yield None
            return
        try:
            if not (key := path.read_bytes()):
                try:
                    os.write(handle, key := os.urandom(32))
                    os.fsync(handle)
                except OSError as error:
                    raise RunFailed(f"{path}: {error.strerror}") from None
            yield key
        finally:
            if not checkpoint.exists():
                path.unlink(missing_ok=True)


def _given(job: Job, options: RunOptions) -> dict[str, str]:
    given = msgspec.to_builtins(job.settings) | {"seed": job.seed, "central": options.central}
    unused = SAME_TOTALS if given.get("epsilon") is None else ()
    return {
        "protocol": job.protocol.name,
        **{flag(name): str(value) for name, value in given.items() if name not in unused},
    }


def _short_hash(value: object, key: bytes = b"") -> str:
    return hmac.new(key, encode(value), "sha256").hexdigest()[:16]
