"""The record of those whom the authority has issued or invited. Each operator holds a copy."""

from pathlib import Path
from typing import Any, Literal

import msgspec

from veilmesh.protocols.core.description import Noise, Protocol
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.party import KEYSERVER_NAMES
from veilmesh.protocols.primitives.secure_sum.settings import AnySumSettings
from veilmesh.protocols.runtime.folder import write_private
from veilmesh.protocols.runtime.wire.plan import Member
from veilmesh.sim.cluster.folders import AUTHORITY_FOLDER

REGISTER_FILE = "register.json"


class Dealt(msgspec.Struct, frozen=True, kw_only=True):
    """How a table was split. A run that gives rows to other owners would not find them."""

    schema: str
    owners: tuple[str, ...]


class Invited(msgspec.Struct, frozen=True, kw_only=True):
    """The latest invitation to one name."""

    digest: str
    users: list[str] = []  # of a new peer
    generation: int = 0  # of the key that replaces an older one
    key: bytes = b""  # the one that it was used for


class Register(msgspec.Struct, kw_only=True):
    format: Literal[1] = 1
    keyserver: str
    collector: str
    peers: dict[str, Member] = {}
    dealt: dict[str, Dealt] = {}
    more_keyservers: list[str] = []  # the addresses of the second and later ones
    noise: Noise = "keyserver"
    operators: list[str] = msgspec.field(default_factory=lambda: ["operator"])
    invited: dict[str, Invited] = {}
    own_keys: list[str] = []  # peers that joined by invitation

    @property
    def servers(self) -> dict[str, str]:
        """Each one's address, by name."""
        keyservers = zip(KEYSERVER_NAMES, [self.keyserver, *self.more_keyservers], strict=False)
        return dict(keyservers, collector=self.collector)

    @property
    def keyservers(self) -> int:
        return 1 + len(self.more_keyservers)

    def holders(self) -> dict[str, str]:
        """Each user's peer, even if that is revoked or only invited."""
        held = {name: peer.users for name, peer in self.peers.items()}
        held |= {name: each.users for name, each in self.invited.items() if name not in self.peers}
        return {user: name for name, users in held.items() for user in users}

    def demands(self) -> dict[str, Any]:
        """The policy that holds an operator to the cluster's servers, if it promises any one."""
        keyservers = self.keyservers if self.noise == "every-server" else 1
        return {"noise": self.noise, "min_keyservers": keyservers}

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

    def write_copies(self, root: Path) -> list[Path]:
        """The authority's, and that of each operator whose folder has not moved."""
        folders = [root / name for name in (AUTHORITY_FOLDER, *self.operators)]
        for folder in (present := [folder for folder in folders if folder.is_dir()]):
            self.write(folder)
        return present


def usual_settings(register: Register, protocol: Protocol[Any]) -> dict[str, object]:
    """What the protocol's secure sums take on this cluster, unless the operator says otherwise."""
    if not issubclass(protocol.settings, AnySumSettings):
        return {}
    usual = {"keyservers": register.keyservers, "noise": register.noise}
    return {name: usual[name] for name in usual if name in protocol.settings.__struct_fields__}
