"""Who a process is: its certificate, its key, and what it can check about others."""

import ssl
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, load_pem_private_key
from cryptography.x509.oid import NameOID

from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.errors import InputError, Invalid
from veilmesh.protocols.runtime.wire.parts import (
    Parts,
    PartSignatures,
    common_digest,
    open_part,
    part_to_sign,
)
from veilmesh.protocols.runtime.wire.plan import Placement, Plan, SignedPlan

AUTHORITY_FILE = "authority.pem"
CERTIFICATE_FILE = "certificate.pem"
KEY_FILE = "key.pem"
NEXT_KEY_FILE = "next-key.pem"  # it is in force from the moment that the certificate names it
COURIER = "courier"  # the role in which the authority delivers its list; it may do nothing else

_SUBJECT_FIELDS = (NameOID.COMMON_NAME, NameOID.ORGANIZATIONAL_UNIT_NAME, NameOID.DN_QUALIFIER)


def subject(name: str, role: str, users_digest: str, generation: int = 0) -> x509.Name:
    fields = dict(zip(_SUBJECT_FIELDS, (name, role, users_digest), strict=True))
    if generation:
        fields[NameOID.GENERATION_QUALIFIER] = str(generation)
    return x509.Name([x509.NameAttribute(*field) for field in fields.items()])


def read_certificate(path: Path) -> x509.Certificate:
    try:
        return x509.load_pem_x509_certificate(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path.parent}: cannot read its credentials: {error}") from None


def read_key(path: Path) -> Ed25519PrivateKey:
    try:
        key = load_pem_private_key(path.read_bytes(), password=None)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path.parent}: cannot read its credentials: {error}") from None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{path}: not an Ed25519 key")
    return key


def authority_key(folder: Path) -> Ed25519PublicKey:
    key = read_certificate(folder / AUTHORITY_FILE).public_key()
    if not isinstance(key, Ed25519PublicKey):
        raise InputError(f"{folder / AUTHORITY_FILE}: not an Ed25519 certificate")
    return key


def _key_in_force(folder: Path, certificate: x509.Certificate) -> tuple[Path, Ed25519PrivateKey]:
    """The next key is tried first, as it may be renamed at any moment."""
    with suppress(InputError):
        if (key := read_key(folder / NEXT_KEY_FILE)).public_key() == certificate.public_key():
            return folder / NEXT_KEY_FILE, key
    if (key := read_key(folder / KEY_FILE)).public_key() != certificate.public_key():
        raise InputError(f"{folder}: its certificate is not that of its key")
    return folder / KEY_FILE, key


@dataclass(frozen=True)
class Identity:
    """What a certificate says of its holder."""

    name: str
    role: str  # keyserver, collector, host, operator or courier
    users_digest: str
    key: Ed25519PublicKey
    generation: int = 0  # it rises whenever the holder's key is rotated

    @classmethod
    def of(cls, certificate: x509.Certificate) -> "Identity":
        fields = {field.oid: str(field.value) for field in certificate.subject}
        generation = fields.pop(NameOID.GENERATION_QUALIFIER, "0")
        key = certificate.public_key()
        is_ours = set(fields) == set(_SUBJECT_FIELDS) and generation.isdecimal()
        if not isinstance(key, Ed25519PublicKey) or not is_ours:
            raise Invalid("the certificate names no veilmesh role")
        name, role, digest = (fields[oid] for oid in _SUBJECT_FIELDS)
        return cls(name, role, digest, key, int(generation))

    @classmethod
    def signer_of(cls, signed: SignedPlan) -> "Identity":
        """For a plan that `Credentials.open_plan` has accepted."""
        return cls.of(x509.load_der_x509_certificate(signed.certificate))

    def verify(self, purpose: str, data: bytes, signature: bytes) -> None:
        try:
            self.key.verify(signature, encode((purpose, data)))
        except InvalidSignature:
            raise Invalid(f"the signature on a {purpose} is wrong") from None


class Credentials:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._authority = read_certificate(folder / AUTHORITY_FILE)
        if (folder / NEXT_KEY_FILE).exists() and not (folder / CERTIFICATE_FILE).exists():
            raise InputError(f"{folder} has no certificate yet; `veilmesh join` installs it")
        self._certificate = read_certificate(folder / CERTIFICATE_FILE)
        self._key_file, self._key = _key_in_force(folder, self._certificate)
        self.identity = Identity.of(self._certificate)

    def load_contexts(self) -> None:
        """TLS reads the files itself, so have it do that before a rotation changes them."""
        try:
            _ = self.client_context, self.server_context
        except OSError as error:
            raise InputError(f"{self.folder}: cannot read its credentials: {error}") from None

    @cached_property
    def client_context(self) -> ssl.SSLContext:
        return self._mutual(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))

    @cached_property
    def server_context(self) -> ssl.SSLContext:
        context = self._mutual(ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
        context.num_tickets = 0
        return context

    def _mutual(self, context: ssl.SSLContext) -> ssl.SSLContext:
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.check_hostname = False  # links check the certificate's name, not its address
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(self.folder / AUTHORITY_FILE)
        context.load_cert_chain(self.folder / CERTIFICATE_FILE, self._key_file)
        return context

    def sign(self, purpose: str, data: bytes) -> bytes:
        return self._key.sign(encode((purpose, data)))

    def sign_plan(self, plan: Plan) -> SignedPlan:
        body = encode(plan)
        certificate = self._certificate.public_bytes(Encoding.DER)
        return SignedPlan(plan=body, certificate=certificate, signature=self.sign("plan", body))

    def sign_parts(self, plan: Plan, hosts: Iterable[Placement], indexed: bool) -> PartSignatures:
        # As the collector will read it: a limit given as 2 is then 2.0, which packs differently.
        parts = Parts(decode(encode(plan), Plan), indexed=indexed)
        common = common_digest(parts.common)
        by_host = {
            host.name: self.sign("plan's part", part_to_sign(host.name, common, parts.own(host)))
            for host in hosts
        }
        return PartSignatures(by_host, indexed)

    def open_plan(self, signed: SignedPlan) -> Plan:
        """Raises `Invalid` unless an operator of this cluster signed it; a part, for this host."""
        try:
            certificate = x509.load_der_x509_certificate(signed.certificate)
            certificate.verify_directly_issued_by(self._authority)
        except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm, x509.InvalidVersion):
            raise Invalid("the plan's certificate is not of this cluster") from None
        signer = Identity.of(certificate)
        if signer.role != "operator":
            raise Invalid(f"the plan is signed by {signer.name}, who is no operator")
        if signed.part:
            data = part_to_sign(self.identity.name, common_digest(signed.plan), signed.part)
            signer.verify("plan's part", data, signed.signature)
            return open_part(signed)
        signer.verify("plan", signed.plan, signed.signature)
        return decode(signed.plan, Plan)
