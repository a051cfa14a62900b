"""Where an experiment's unfinished training is kept, and what it belongs to."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

import msgspec

from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.protocols.node.checkpoint import Checkpoint
from veilmesh.protocols.wire.codec import encode
from veilmesh.sim.launcher import Job
from veilmesh.sim.notice import Notice
from veilmesh.sim.options import RunOptions, flag

CHECKPOINT_FILE = "checkpoint.msgpack"


@contextmanager
def resumable(job: Job, options: RunOptions, shelf: Path | None) -> Iterator[Checkpoint | None]:
    """The checkpoint is in `--out`, or on `shelf` where that folder is new each time.

    It is removed once the block has finished. Faults, attacks and transcripts need a whole run.
    """
    needs_whole = options.dropout or options.churn or options.adversary or options.record
    if job.protocol.central is None or options.out is None or needs_whole:
        yield None
        return
    identity = _identity(job, options)
    path = options.out / CHECKPOINT_FILE
    if shelf is not None:
        path = shelf / f"{job.protocol.name}-{_short_hash(identity)}.{CHECKPOINT_FILE}"
    checkpoint = Checkpoint(str(path.absolute()), identity)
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
            job.progress(Notice(f"Finished epochs are in {path}. The same command takes them up."))
        raise
    path.unlink(missing_ok=True)


def _identity(job: Job, options: RunOptions) -> dict[str, str]:
    given = msgspec.to_builtins(job.settings) | {"seed": job.seed, "central": options.central}
    return {
        "protocol": job.protocol.name,
        "release": version("veilmesh"),
        "data": _short_hash([dict(job.table.columns), job.catalogue]),
        **{flag(name): str(value) for name, value in given.items()},
    }


def _short_hash(value: object) -> str:
    return hashlib.sha256(encode(value)).hexdigest()[:16]
