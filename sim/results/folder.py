"""Where a run's results go: reserving the folder, and replacing one result by another.

The folder may hold the user's files too, so it cannot be swapped in one rename. New files are
written in a hidden folder inside it, whose name says how far the replacement has come:

1. `_DRAFT`: still being written. A failure or a kill leaves the old result as it was.
2. `_CLEARING`: whole and on disk. The old result is being removed, `result.json` first.
3. `_MOVING`: the new files are being moved in, `result.json` last.

So `result.json` never stands beside a file of another run, or without one of its own. Whoever next
reserves the folder discards a draft, and completes the other two.
"""

import itertools
import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from veilmesh.peers.model_file import MODEL_FILE, MODEL_MAGIC
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.protocols.runtime.folder import locked, sync_folder, write_atomically

RUNS = Path("runs")
TRANSCRIPTS, UNFINISHED_TRANSCRIPTS = "transcripts", "transcripts.unfinished"

# How each file of a result begins. A file of that name that begins otherwise is the user's.
_BEGINNINGS = {
    "result.json": rb'\{\s*"format": \d+,\s*"protocol": ',
    "report.html": rb"(?s)<!doctype html>.*veilmesh report</title>",
    "clusters.csv": rb"node,cluster,confidence\r?\n",
    "recommendations.csv": rb"user,rank,item(,why)?\r?\n",
    "predictions.csv": rb"user,item,prediction\r?\n",
    MODEL_FILE: re.escape(MODEL_MAGIC),
}
_BEGINNING_BYTES = 2048
# A plug-in's table can begin with anything, so it is known by the `result.json` beside it.
OWN_TABLE = "output.csv"
_HAS_OWN_TABLE = re.compile(rb'^  "own_task": "', re.MULTILINE)
RESULT_FILES = (*_BEGINNINGS, f"{TRANSCRIPTS}/public.msgpack", UNFINISHED_TRANSCRIPTS)
# A run that an attack stopped leaves these. They are no result, so the next run may replace them.
STOPPED_RECORD, STOPPED_PAGE = "stopped.json", "stopped.html"
_BEGINNINGS |= {
    STOPPED_RECORD: rb'\{\s*"defence": "stopped"',
    STOPPED_PAGE: _BEGINNINGS["report.html"],
}

_DRAFT, _CLEARING, _MOVING = (f".veilmesh-{stage}" for stage in ("draft", "clearing", "moving"))
READABLE = 0o666  # less the umask


def new_run_folder(label: str) -> Path:
    stem = f"{label}-{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in itertools.count(1):
        folder = RUNS / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            folder.mkdir(parents=True)
        except OSError as error:
            if not os.path.isdir(folder):
                raise InputError(f"{folder}: {error.strerror}; choose another --out") from None
        else:
            break
    return folder


@contextmanager
def reserve_output(
    folder: Path | None, overwrite: bool, files: Sequence[str] = RESULT_FILES
) -> Iterator[None]:
    """Lock the folder, and find out before a run, not after it, whether it can take results."""
    if folder is None:
        yield
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot make this folder: {error.strerror}") from None
    with locked(folder) as handle:
        if handle is None:
            raise InputError(f"{folder}: another command is using it; choose another --out")
        if not os.access(folder, os.W_OK):
            raise InputError(f"{folder}: cannot write to this folder")
        _settle(folder)
        taken = [name for name in files if os.path.lexists(folder / name)]
        if taken and not overwrite:
            way_out = "choose another --out" + ", or --overwrite" * (files is RESULT_FILES)
            raise InputError(f"{folder} already holds {taken[0]}; {way_out}")
        try:
            yield
        except BaseException:
            with suppress(OSError):
                folder.rmdir()  # only if it is empty
            raise


def replace_results(folder: Path, files: Mapping[str, bytes]) -> None:
    """Make `files`, and any transcripts that were being recorded, the folder's only result."""
    draft = folder / _DRAFT
    try:
        try:
            draft.mkdir(parents=True)
            for name, content in files.items():
                write_atomically(draft / name, content, READABLE)
            if holds_transcripts(folder / UNFINISHED_TRANSCRIPTS):
                (folder / UNFINISHED_TRANSCRIPTS).rename(draft / TRANSCRIPTS)
            sync_folder(draft)
            draft.rename(folder / _CLEARING)
            _settle(folder)
        finally:
            _settle(folder)  # again, if an interruption cut it short
    except OSError as error:
        raise RunFailed(f"{folder}: cannot write the results: {error.strerror}") from None


def write_beside_results(path: Path, content: bytes) -> None:
    if not _is_ours(path):
        _move_aside(path)
    write_atomically(path, content, READABLE)


def _settle(folder: Path) -> None:
    if (folder / _DRAFT).exists():
        shutil.rmtree(folder / _DRAFT)
    if (clearing := folder / _CLEARING).exists():
        sync_folder(folder)
        old = [name for name in _BEGINNINGS if _is_ours(folder / name)]
        if "result.json" in old and _HAS_OWN_TABLE.search((folder / "result.json").read_bytes()):
            old += [OWN_TABLE] * (folder / OWN_TABLE).is_file()
        for name in old:
            (folder / name).unlink()
        remove_transcripts(folder / TRANSCRIPTS)
        for new in clearing.iterdir():
            _move_aside(folder / new.name)
        sync_folder(folder)
        clearing.rename(folder / _MOVING)
    if (moving := folder / _MOVING).exists():
        for new in sorted(moving.iterdir(), key=lambda path: path.name == "result.json"):
            new.rename(folder / new.name)
        moving.rmdir()
        sync_folder(folder)


def _is_ours(path: Path) -> bool:
    if not (path.is_file() and os.access(path, os.R_OK)):
        return False
    with path.open("rb") as file:
        return re.match(_BEGINNINGS[path.name], file.read(_BEGINNING_BYTES)) is not None


def _move_aside(path: Path) -> None:
    """A file of the user's that has a result's name."""
    if os.path.lexists(path):
        names = (path.with_stem(f"{path.stem}-kept-{n}") for n in itertools.count(1))
        path.rename(next(name for name in names if not os.path.lexists(name)))


def holds_transcripts(folder: Path) -> bool:
    """And nothing else."""
    names = ("public", "collector", "keyserver", "terminal")
    return (
        folder.is_dir()
        and not folder.is_symlink()
        and all(p.suffix == ".msgpack" and p.stem.split("-")[0] in names for p in folder.iterdir())
    )


def remove_transcripts(folder: Path) -> None:
    if holds_transcripts(folder):
        shutil.rmtree(folder)
