"""Who a process is: its certificate, its key, and what it can check about others."""

import ssl
from collections.abc import Iterable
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

_SUBJECT_FIELDS = (NameOID.COMMON_NAME, NameOID.ORGANIZATIONAL_UNIT_NAME, NameOID.DN_QUALIFIER)


def subject(name: str, role: str, users_digest: str) -> x509.Name:
    values = (name, role, users_digest)
    return x509.Name(list(map(x509.NameAttribute, _SUBJECT_FIELDS, values)))


@dataclass(frozen=True)
class Identity:
    """What a certificate says of its holder."""

    name: str
    role: str  # keyserver, collector, host or operator
    users_digest: str
    key: Ed25519PublicKey

    @classmethod
    def of(cls, certificate: x509.Certificate) -> "Identity":
        fields = {field.oid: str(field.value) for field in certificate.subject}
        key = certificate.public_key()
        if not isinstance(key, Ed25519PublicKey) or set(fields) != set(_SUBJECT_FIELDS):
            raise Invalid("the certificate names no veilmesh role")
        name, role, digest = (fields[oid] for oid in _SUBJECT_FIELDS)
        return cls(name, role, digest, key)

    def verify(self, purpose: str, data: bytes, signature: bytes) -> None:
        try:
            self.key.verify(signature, encode((purpose, data)))
        except InvalidSignature:
            raise Invalid(f"the signature on a {purpose} is wrong") from None


class Credentials:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            self._authority = x509.load_pem_x509_certificate((folder / AUTHORITY_FILE).read_bytes())
            self._certificate = x509.load_pem_x509_certificate(
                (folder / CERTIFICATE_FILE).read_bytes()
            )
            key = load_pem_private_key((folder / KEY_FILE).read_bytes(), password=None)
        except (OSError, ValueError) as error:
            raise InputError(f"{folder}: cannot read its credentials: {error}") from None
        if not isinstance(key, Ed25519PrivateKey):
            raise InputError(f"{folder / KEY_FILE}: not an Ed25519 key")
        self._key = key
        self.identity = Identity.of(self._certificate)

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
        context.load_verify_locations(self._folder / AUTHORITY_FILE)
        context.load_cert_chain(self._folder / CERTIFICATE_FILE, self._folder / KEY_FILE)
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
