"""The device's side of an invitation: its key is made in its folder, and stays there."""

import time
from contextlib import suppress
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm

from veilmesh.peers.holdings import USERS_FILE, Users
from veilmesh.protocols.core.errors import InputError, Invalid
from veilmesh.protocols.runtime.folder import read_toml, sync_folder, write_private
from veilmesh.protocols.runtime.identity import (
    AUTHORITY_FILE,
    CERTIFICATE_FILE,
    NEXT_KEY_FILE,
    Identity,
    read_certificate,
    read_key,
)
from veilmesh.protocols.runtime.revocations import Revocations
from veilmesh.protocols.runtime.wire.plan import users_digest
from veilmesh.sim.cluster.folders import make_folder, write_host_files
from veilmesh.sim.cluster.keys import finish_change, install_certificate, make_next_key
from veilmesh.sim.deploy.papers import (
    Certified,
    Invitation,
    Renewal,
    Request,
    read_paper,
    write_paper,
)

REQUEST_FILE = "request.toml"


def make_request(invitation: Invitation | Renewal, digest: str, folder: Path) -> Request:
    """The same invitation gives the same request, until its certificate is installed."""
    try:
        authority = x509.load_pem_x509_certificate(invitation.authority.encode())
    except ValueError:
        raise InputError("the invitation's certificate of the authority is damaged") from None
    is_certified = (folder / CERTIFICATE_FILE).exists()
    earlier = _earlier_request(folder)
    if earlier and earlier.invitation == digest:
        if _waits_for(folder, earlier):
            return earlier
        if is_certified:
            raise InputError(f"this invitation has been used, and {folder} has its certificate")
    if isinstance(invitation, Renewal):
        if not is_certified:
            raise InputError(
                f"this invitation replaces the key of {invitation.name}, and {folder} is not its "
                "folder. Name that folder: a new one would have an empty ledger"
            )
        if (holder := _holder(folder).name) != invitation.name:
            raise InputError(
                f"this invitation is for {invitation.name}, and {folder} is {holder}'s"
            )
        if read_certificate(folder / AUTHORITY_FILE) != authority:
            raise InputError(f"this invitation is from another cluster than that of {folder}")
    else:
        if is_certified or not _is_vacant(folder, invitation, earlier):
            raise InputError(f"{folder} is in use; give `join` a new folder")
        make_folder(folder, "host", invitation.node)
        write_host_files(folder, Users(users=invitation.users), invitation.policy)
        write_private(folder / AUTHORITY_FILE, invitation.authority.encode())
    make_next_key(folder)
    request = Request.signed(invitation.name, digest, read_key(folder / NEXT_KEY_FILE))
    write_paper(folder / REQUEST_FILE, request)
    for made in (folder, folder.resolve().parent):
        sync_folder(made)
    return request


def _is_vacant(folder: Path, invitation: Invitation, earlier: Request | None) -> bool:
    if earlier:
        return earlier.name == invitation.name
    return not folder.exists() or not any(folder.iterdir())


def _earlier_request(folder: Path) -> Request | None:
    with suppress(InputError):
        if isinstance(paper := read_paper(folder / REQUEST_FILE)[0], Request):
            return paper
    return None


def _waits_for(folder: Path, request: Request) -> bool:
    finish_change(folder)
    waiting = folder / NEXT_KEY_FILE
    return waiting.exists() and read_key(waiting).public_key() == request.proven_key()


def _holder(folder: Path) -> Identity:
    return Identity.of(read_certificate(folder / CERTIFICATE_FILE))


def install(paper: Certified, folder: Path) -> Identity:
    """Nothing changes unless the certificate is the one that this folder asked for."""
    if (request := _earlier_request(folder)) is None:
        raise InputError(f"{folder} has asked for no certificate; name the folder that did")
    revocations = Revocations.read(folder)
    try:
        certificate = x509.load_pem_x509_certificate(paper.certificate.encode())
        certificate.verify_directly_issued_by(read_certificate(folder / AUTHORITY_FILE))
        new = Identity.of(certificate)
        revocations.add(paper.revocations)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm, Invalid):
        raise InputError(f"the certificate is not from the authority of {folder}") from None
    is_certified = (folder / CERTIFICATE_FILE).exists()
    if is_certified and read_certificate(folder / CERTIFICATE_FILE) == certificate:
        finish_change(folder)
        return new
    if new.key != request.proven_key() or not _waits_for(folder, request):
        raise InputError(
            f"the certificate is not for the key that {folder} made. If it answers your latest "
            "request, that was swapped on its way: tell the authority"
        )
    role = _holder(folder).role if is_certified else "host"
    users = read_toml(folder / USERS_FILE, Users).users if role == "host" else []
    if (new.name, new.role, new.users_digest) != (request.name, role, users_digest(users)):
        raise InputError(f"the certificate names another holder, or other users, than {folder} has")
    if why := revocations.why_refused(new):
        raise InputError(f"the certificate is no longer good: {why}")
    if time.time() < certificate.not_valid_before_utc.timestamp():
        raise InputError("this machine's clock is more than a day behind the authority's")
    install_certificate(folder, paper.certificate.encode())
    if revocations.digest:
        revocations.write(folder)
    return new
