"""Terminals' own outputs. They stay in their host's folder and cross no link."""

import errno
import os
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

import msgspec

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.folder import sync_folder, write_private

T = TypeVar("T")

OUTPUT_FOLDER = "output"
LATEST = "latest"  # a link to the newest run's folder
LATEST_OF = "latest-of"  # a folder with such a link for each data set
_OUTPUT_FILE = "outputs.json"


class Delivered(msgspec.Struct, Generic[T], frozen=True, kw_only=True):
    format: Literal[1] = 1
    run: str
    protocol: str
    dataset: str = ""  # the first release left it out
    holdout: float | None = None  # the share of each user's items that the run did not learn from
    users: dict[str, T]


def write_outputs(
    folder: Path,
    run: str,
    protocol: str,
    outputs: dict[str, object],
    dataset: str = "",
    *,
    holdout: float | None = None,
) -> Path:
    """Returns the run's own folder."""
    run_folder = folder / OUTPUT_FOLDER / run
    for level in (run_folder.parent, run_folder):
        level.mkdir(mode=0o700, exist_ok=True)
    delivered = Delivered(
        run=run, protocol=protocol, dataset=dataset, holdout=holdout, users=outputs
    )
    write_private(run_folder / _OUTPUT_FILE, msgspec.json.encode(delivered))
    for level in (run_folder, run_folder.parent, folder):
        sync_folder(level)
    return run_folder


def mark_latest(run_folder: Path, dataset: str) -> None:
    """Call it once every file is written. A crash leaves each link at the old run or the new."""
    output, run = run_folder.parent, run_folder.name
    sync_folder(run_folder)
    (output / LATEST_OF).mkdir(mode=0o700, exist_ok=True)
    _switch(output / LATEST_OF / dataset, Path("..", run))
    _switch(output / LATEST, Path(run))


def _switch(link: Path, target: Path) -> None:
    if os.path.lexists(link) and not link.is_symlink():
        raise FileExistsError(errno.EEXIST, "it is the owner's own file or folder", str(link))
    draft = link.with_name(f".{link.name}.new")
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    draft.replace(link)
    sync_folder(link.parent)


def output_files(folder: Path) -> list[Path]:
    """Those of every run, once each."""
    paths = folder.glob(f"{OUTPUT_FOLDER}/*/*")
    return [path for path in paths if path.is_file() and not path.parent.is_symlink()]


def read_outputs(folder: Path, run: str, kind: type[T]) -> dict[str, T]:
    """Empty for a host that was lost before the end."""
    delivered = read_delivered(folder / OUTPUT_FOLDER / run, kind)
    return delivered.users if delivered else {}


def read_latest(folder: Path, dataset: str | None) -> Delivered[Any] | None:
    link = Path(LATEST) if dataset is None else Path(LATEST_OF, dataset)
    return read_delivered(folder / OUTPUT_FOLDER / link, Any)


def read_delivered(run_folder: Path, kind: Any) -> Delivered[Any] | None:
    path = run_folder / _OUTPUT_FILE
    if not path.exists():
        return None
    try:
        return msgspec.json.decode(path.read_bytes(), type=Delivered[kind])
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None
