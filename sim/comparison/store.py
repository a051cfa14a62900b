"""A comparison's folder: its finished runs, and the tables and plots made from them."""

import itertools
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager
from pathlib import Path

import msgspec

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.folder import write_atomically
from veilmesh.sim.comparison.evidence import Evidence, Measured, Measures
from veilmesh.sim.results.folder import reserve_output
from veilmesh.sim.results.summary import Summary

FORMAT = 1
MANIFEST = "comparison.json"

_READABLE = 0o666  # less the umask
_PUBLISHED = (
    "comparison.csv", "runs.csv", "choices.csv", "comparison.tex", "report.html",
    "quality-*.png", "quality-*.pdf",
)  # fmt: skip


class Finished(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    key: str
    jobs: int  # how many runs were allowed at once; above 1, the result's times are not clean
    result: Summary
    evidence: Evidence | None = None  # early records lack it

    @property
    def scores(self) -> Evidence:
        """Across tasks these are the common ones, and `result` has those of the run's own task."""

        def bare(figures: Mapping[str, float]) -> Measures:
            return {name: Measured(value) for name, value in figures.items()}

        rivals = {name: bare(figures) for name, figures in self.result.baselines.items()}
        return self.evidence or Evidence(bare(self.result.quality), rivals)


class _Versioned(msgspec.Struct, frozen=True):
    format: int


class _Manifest(_Versioned, frozen=True):
    keys: list[str]  # the runs behind the folder's tables and plots


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._runs = folder / "finished"

    def locked(self) -> AbstractContextManager[None]:
        return reserve_output(self.folder, overwrite=True)

    def begin(self, keys: Collection[str], overwrite: bool) -> Path | None:
        """Returns where the tables of a different comparison were moved, if there were any."""
        published = [path for pattern in _PUBLISHED for path in self.folder.glob(pattern)]
        aside = None
        if overwrite:
            for path in (*published, *map(self._path, keys)):
                path.unlink(missing_ok=True)
        else:
            earlier = self._earlier_keys()
            if published and not (earlier and earlier <= set(keys)):
                folders = (self.folder / f"earlier-{n}" for n in itertools.count(1))
                aside = next(folder for folder in folders if not folder.exists())
                aside.mkdir()
                for path in published:
                    path.rename(aside / path.name)
        _write(self.folder / MANIFEST, _Manifest(FORMAT, sorted(keys)))
        self._runs.mkdir(exist_ok=True)
        return aside

    def _earlier_keys(self) -> set[str]:
        path = self.folder / MANIFEST
        try:
            content = path.read_bytes()
            if (found := msgspec.json.decode(content, type=_Versioned).format) == FORMAT:
                return set(msgspec.json.decode(content, type=_Manifest).keys)
            problem = f"it has format {found}, and this veilmesh reads format {FORMAT}"
        except FileNotFoundError:
            return set()
        except msgspec.DecodeError as error:
            problem = f"it cannot be read ({error})"
        raise InputError(f"{path}: {problem}; choose another --out, or --overwrite")

    def load(self, key: str) -> Finished | None:
        """A damaged record counts as a run that has not finished."""
        try:
            finished = msgspec.json.decode(self._path(key).read_bytes(), type=Finished)
        except (FileNotFoundError, msgspec.DecodeError, UnicodeDecodeError):
            return None
        return finished if (finished.format, finished.key) == (FORMAT, key) else None

    def save(self, finished: Finished) -> None:
        _write(self._path(finished.key), finished)

    def publish(self, files: Mapping[str, bytes]) -> None:
        for name, content in files.items():
            write_atomically(self.folder / name, content, _READABLE)
        for pattern in _PUBLISHED:
            for path in self.folder.glob(pattern):
                if path.name not in files:  # drawn from fewer runs than the table now has
                    path.unlink()

    def _path(self, key: str) -> Path:
        return self._runs / f"{key}.json"


def _write(path: Path, record: object) -> None:
    write_atomically(path, msgspec.json.encode(record) + b"\n", _READABLE)
