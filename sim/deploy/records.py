"""What a cluster's folder says of the names and keys that its authority has issued."""

import re
from contextlib import suppress
from pathlib import Path

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.party import KEYSERVER_NAMES
from veilmesh.protocols.runtime.identity import AUTHORITY_FILE
from veilmesh.protocols.runtime.revocations import Revocations
from veilmesh.protocols.runtime.wire.plan import NAME_PATTERN
from veilmesh.sim.cluster.authority import Authority
from veilmesh.sim.cluster.folders import AUTHORITY_FOLDER
from veilmesh.sim.deploy.register import Register


def folders_beside(root: Path) -> list[Path]:
    """Those of this cluster's processes and operators that have not been moved away."""
    own, found = (root / AUTHORITY_FOLDER / AUTHORITY_FILE).read_bytes(), []
    for folder in sorted(root.iterdir()):
        with suppress(OSError):
            if folder.name != AUTHORITY_FOLDER and (folder / AUTHORITY_FILE).read_bytes() == own:
                found.append(folder)
    return found


def open_authority(root: Path) -> Authority:
    """Its folder may be from a backup, so it also learns the lists in those beside it."""
    authority = Authority.load(root / AUTHORITY_FOLDER)
    for folder in folders_beside(root):
        with suppress(InputError):  # the next list replaces a damaged file
            authority.revocations.add_file(folder)
    return authority


def check_name(name: str, what: str) -> str:
    if not re.match(NAME_PATTERN, name):
        raise InputError(f"{what} {name!r} must be 1 to 63 letters, digits, '-' or '_'")
    return name


def check_unrevoked(name: str, known: Revocations | None) -> None:
    if known and name in known.revoked:
        raise InputError(f"{name} was revoked, and a revoked name is never issued again")


def check_new_name(name: str, register: Register, known: Revocations | None) -> None:
    check_unrevoked(check_name(name, "the name"), known)
    if name.lower() in (AUTHORITY_FOLDER, "collector", *KEYSERVER_NAMES):
        raise InputError(f"the name {name} is reserved")
    if name in register.invited and name not in register.peers:
        raise InputError(f"{name} has been invited; `veilmesh revoke {name}` withdraws that")
    taken = [*register.peers, *register.operators, *(known.floors if known else ())]
    if name.lower() in map(str.lower, taken):
        raise InputError(f"the cluster already has {name}; `veilmesh rotate` gives it a new key")
