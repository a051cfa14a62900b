"""The files that pass between the authority and a device. None of them holds a secret."""

import hashlib
import tomllib
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from veilmesh.peers.policy import Policy
from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.folder import NodeConfig, write_atomically
from veilmesh.protocols.runtime.wire.plan import Name
from veilmesh.protocols.runtime.wire.revocation import SignedList

_FINGERPRINT_DIGITS = 32
_LARGEST = 64 << 20


class Paper(msgspec.Struct, frozen=True, kw_only=True, tag_field="kind"):
    format: Literal[1] = 1
    name: Name


class Invitation(Paper, frozen=True, kw_only=True, tag="invitation"):
    """All that a new peer's folder is made from."""

    nonce: str
    authority: str  # its certificate
    users: list[str]
    node: NodeConfig
    policy: Policy


class Renewal(Paper, frozen=True, kw_only=True, tag="renewal"):
    """An invitation to make a new key in a folder that exists. It cannot make an empty ledger."""

    nonce: str
    authority: str


class Request(Paper, frozen=True, kw_only=True, tag="request"):
    invitation: str  # its digest, so that the fingerprint also shows an altered invitation
    key: Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]
    signature: bytes = b""

    @classmethod
    def signed(cls, name: str, invitation: str, key: Ed25519PrivateKey) -> "Request":
        request = cls(name=name, invitation=invitation, key=key.public_key().public_bytes_raw())
        return msgspec.structs.replace(request, signature=key.sign(request._body()))

    def _body(self) -> bytes:
        return encode(("request for a certificate", self.name, self.invitation, self.key))

    def proven_key(self) -> Ed25519PublicKey:
        key = Ed25519PublicKey.from_public_bytes(self.key)
        try:
            key.verify(self.signature, self._body())
        except InvalidSignature:
            raise InputError("the request is not signed by the key that it names") from None
        return key

    @property
    def fingerprint(self) -> str:
        digits = hashlib.sha256(self._body()).hexdigest()
        return "-".join(digits[at : at + 4] for at in range(0, _FINGERPRINT_DIGITS, 4))

    def has_fingerprint(self, given: str) -> bool:
        return "".join(filter(str.isalnum, given.lower())) == self.fingerprint.replace("-", "")


class Certified(Paper, frozen=True, kw_only=True, tag="certificate"):
    certificate: str
    revocations: list[SignedList] = []


AnyPaper = Invitation | Renewal | Request | Certified


def _digest(fields: object) -> str:
    """Of what a file says, whatever the post has done to its line ends."""
    return hashlib.sha256(msgspec.msgpack.encode(fields, order="sorted")).hexdigest()


def read_paper(path: Path) -> tuple[AnyPaper, str]:
    """With its digest."""
    try:
        with path.open("rb") as file:
            fields = tomllib.loads(file.read(_LARGEST).decode("utf-8-sig"))
        return msgspec.convert(fields, AnyPaper), _digest(fields)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, OverflowError, RecursionError) as error:
        raise InputError(
            f"{path} is not an invitation, a request or a certificate that this release reads: "
            f"{error}"
        ) from None


def write_paper(path: Path, paper: Paper) -> str:
    """Returns its digest."""
    text = msgspec.toml.encode(paper)
    write_atomically(path, text, 0o644)
    return _digest(tomllib.loads(text.decode()))
