"""Where a run's results go."""

import itertools
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from veilmesh.protocols.core.errors import InputError

RUNS = Path("runs")
TRANSCRIPTS, UNFINISHED_TRANSCRIPTS = "transcripts", "transcripts.unfinished"
RESULT_FILES = (
    "result.json",
    "report.html",
    "clusters.csv",
    "recommendations.csv",
    "predictions.csv",
    f"{TRANSCRIPTS}/public.msgpack",
    UNFINISHED_TRANSCRIPTS,
)


def new_run_folder(label: str) -> Path:
    stem = f"{label}-{datetime.now():%Y%m%d-%H%M%S}"
    for attempt in itertools.count(1):
        folder = RUNS / (stem if attempt == 1 else f"{stem}-{attempt}")
        try:
            folder.mkdir(parents=True)
        except OSError as error:
            if not folder.is_dir():
                raise InputError(f"{folder}: {error.strerror}; choose another --out") from None
        else:
            break
    return folder


@contextmanager
def reserve_output(
    folder: Path | None, overwrite: bool, files: Sequence[str] = RESULT_FILES
) -> Iterator[None]:
    """Find out before a run, not after it, whether its results can be written."""
    if folder is None:
        yield
        return
    taken = [name for name in files if (folder / name).exists()]
    if taken and not overwrite:
        way_out = "choose another --out" + ", or --overwrite" * (files is RESULT_FILES)
        raise InputError(f"{folder} already holds {taken[0]}; {way_out}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder}: cannot make this folder: {error.strerror}") from None
    if not os.access(folder, os.W_OK):
        raise InputError(f"{folder}: cannot write to this folder")
    try:
        yield
    except BaseException:
        with suppress(OSError):
            folder.rmdir()  # only if it is empty
        raise
