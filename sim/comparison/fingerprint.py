"""A name for everything that decides a run's figures, so that a stale run is never reused."""

import hashlib
import json
import os
import platform
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from importlib import metadata, util
from pathlib import Path

import msgspec

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.system.cpu import cores

_PACKAGES = ("collector", "keyserver", "peers", "protocols", "sim")
_LIBRARIES = ("veilmesh", "numpy", "scipy", "scikit-learn", "networkx", "gmpy2", "cryptography")
_NO_EFFECT = ("out", "overwrite", "data_pictures", "seed")  # the seed stands beside the name
_SCORING = ("common", "evidence", "worker")
_LENGTH = 20


class Fingerprinter:
    """Reads each file once. Files count by content, so moving or touching one changes nothing."""

    def __init__(
        self, handed: Mapping[str, Path] | None = None, common_top: int | None = None
    ) -> None:
        """`handed` has the files that stand for tables in memory, by option."""
        self._common_top = common_top
        self._handed = {f"<{option}>": path for option, path in (handed or {}).items()}
        self._files: dict[Path, str] = {}

    def of(self, protocol: str, data: Path, options: RunOptions, settings: msgspec.Struct) -> str:
        values = msgspec.structs.asdict(options) | msgspec.structs.asdict(settings)
        described = {
            name: self._described(value) for name, value in values.items() if name not in _NO_EFFECT
        }
        foreign = [self._file(path) for path in _foreign_sources(protocol)]
        scored = [self._described(data), self._common_top]
        return digest([self._software, protocol, *scored, described, *foreign])

    def _described(self, value: object) -> object:
        if str(value) in self._handed:
            return self._file(self._handed[str(value)])
        if isinstance(value, Path):
            return self._file(Path(os.path.expanduser(value)))
        if isinstance(value, str) and os.path.isfile(value):  # an option that takes NAME or FILE
            return [value, self._file(Path(value))]
        return msgspec.to_builtins(value)

    def _file(self, path: Path) -> str:
        if path not in self._files:
            check_plain_file(path)
            try:
                with path.open("rb") as file:
                    content = hashlib.file_digest(file, "sha256").hexdigest()
            except OSError as error:
                raise InputError(f"{path}: {error.strerror}") from None
            self._files[path] = content + path.suffix
        return self._files[path]

    @cached_property
    def _software(self) -> str:
        """The source as well as versions, as a checkout changes under one version number.

        Cores count because they set the default hosts and the virtual key server's speed.
        """
        versions = [platform.python_version(), *map(metadata.version, _LIBRARIES)]
        return digest([versions, cores(), [self._file(path) for path in _sources()]])


def check_plain_file(path: Path) -> None:
    """Whoever opens it reports a missing file or a folder."""
    if os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path)):
        raise InputError(f"{path}: not a plain file, which every run could read anew")


def _sources() -> Iterator[Path]:
    for package in _PACKAGES:
        spec = util.find_spec(f"veilmesh.{package}")
        assert spec
        assert spec.origin
        for path in sorted(Path(spec.origin).parent.rglob("[!.]*.py")):
            # The rest of this package only arranges the figures.
            if path.parent != Path(__file__).parent or path.stem in _SCORING:
                yield path


def _foreign_sources(protocol: str) -> list[Path]:
    """The code of a protocol from another package, which its author edits between comparisons."""
    if registry.foreign_package(protocol) is None:
        return []
    spec = util.find_spec(re.split("[.:]", registry.location(protocol))[0])
    assert spec
    if spec.submodule_search_locations is None:
        return [Path(str(spec.origin))]
    folders = map(Path, spec.submodule_search_locations)
    return sorted(path for folder in folders for path in folder.rglob("[!.]*.py"))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:_LENGTH]
