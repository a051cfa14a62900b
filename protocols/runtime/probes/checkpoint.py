"""An experiment's unfinished training, in a file that outlives its processes."""

import hashlib
from pathlib import Path

import msgspec

from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.errors import InputError, Invalid, RunFailed
from veilmesh.protocols.core.records import Record
from veilmesh.protocols.runtime.folder import write_private

FORMAT = 1
_WAY_OUT = "delete it, or give --overwrite, to start again"


class _Versioned(Record, frozen=True, kw_only=True):
    format: int


class _Stored(_Versioned, frozen=True, kw_only=True):
    identity: dict[str, str]
    state: bytes
    checksum: bytes


class Checkpoint(msgspec.Struct, frozen=True):
    path: str
    identity: dict[str, str]  # all that decides the training, each under the name that users know

    def save(self, state: bytes) -> None:
        checksum = hashlib.sha256(state).digest()
        stored = _Stored(format=FORMAT, identity=self.identity, state=state, checksum=checksum)
        try:
            write_private(Path(self.path), encode(stored))
        except OSError as error:
            raise RunFailed(f"{self.path}: cannot write the checkpoint: {error.strerror}") from None

    def load(self) -> bytes | None:
        """Raises `InputError` unless the file is absent, or whole and of this very training."""
        try:
            data = Path(self.path).read_bytes()
            if (found := decode(data, _Versioned).format) != FORMAT:
                raise self._refusal(f"it has format {found}, and this release reads {FORMAT}")
            stored = decode(data, _Stored)
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from None
        except Invalid:
            raise self._refusal("it is damaged, or is not a checkpoint") from None
        if hashlib.sha256(stored.state).digest() != stored.checksum:
            raise self._refusal("it is damaged")
        theirs, ours = stored.identity, self.identity
        if others := [name for name in theirs | ours if theirs.get(name) != ours.get(name)]:
            differences = (
                f"{name} was {theirs.get(name)}, not {ours.get(name)}" for name in others
            )
            raise self._refusal(f"it belongs to another run, whose {'; '.join(differences)}")
        return stored.state

    def _refusal(self, cause: str) -> InputError:
        return InputError(f"{self.path}: {cause}; {_WAY_OUT}")
