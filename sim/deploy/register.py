"""The record of the peers that `veilmesh init` has issued. The operator holds a copy."""

from pathlib import Path
from typing import Literal

import msgspec

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.folder import write_private
from veilmesh.protocols.runtime.wire.plan import Member

REGISTER_FILE = "register.json"


class Dealt(msgspec.Struct, frozen=True, kw_only=True):
    """How a table was split. A run that gives rows to other owners would not find them."""

    schema: str
    owners: tuple[str, ...]


class Register(msgspec.Struct, kw_only=True):
    format: Literal[1] = 1
    keyserver: str
    collector: str
    peers: dict[str, Member] = {}
    dealt: dict[str, Dealt] = {}

    @classmethod
    def read(cls, folder: Path) -> "Register":
        path = folder / REGISTER_FILE
        try:
            return msgspec.json.decode(path.read_bytes(), type=cls)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except ValueError as error:
            raise InputError(f"{path}: {error}") from None

    def write(self, folder: Path) -> None:
        write_private(folder / REGISTER_FILE, msgspec.json.encode(self))
