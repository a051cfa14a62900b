"""What a cluster's folder says of the names and keys that its authority has issued."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from veilmesh.protocols.core.errors import InputError, RunFailed, listed
from veilmesh.protocols.core.party import KEYSERVER_NAMES
from veilmesh.protocols.runtime.folder import locked
from veilmesh.protocols.runtime.identity import AUTHORITY_FILE
from veilmesh.protocols.runtime.revocations import Revocations
from veilmesh.protocols.runtime.wire.plan import NAME_PATTERN
from veilmesh.sim.cluster.authority import Authority
from veilmesh.sim.cluster.folders import AUTHORITY_FOLDER
from veilmesh.sim.deploy.register import REGISTER_FILE, Register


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


@contextmanager
def hold_authority(root: Path) -> Iterator[None]:
    """Each command writes the whole register and list, so two at once would lose a change."""
    with locked(root / AUTHORITY_FOLDER) as handle:
        if handle is None:
            raise RunFailed(f"another command is using {root / AUTHORITY_FOLDER}")
        yield


def check_register_is_latest(root: Path, known: Revocations) -> None:
    """One from a backup would issue users again, and overwrite the copy that knows of them.

    That copy is not simply adopted, as an operator could have written anything in it.
    """
    own = Register.read(root / AUTHORITY_FOLDER)
    for folder in folders_beside(root):
        try:
            later = Register.read(folder).peers.keys() - own.peers.keys()
        except InputError:
            continue
        if later and folder.name not in known.revoked:
            raise InputError(
                f"{folder / REGISTER_FILE} has {listed(sorted(later))}, and the authority's has "
                f"not. If {root / AUTHORITY_FOLDER} is from a backup, copy that file into it; "
                "if the file is wrong, remove it"
            )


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
