"""A cluster's certificate authority. No running role holds its key."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.x509.oid import NameOID

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.folder import write_private
from veilmesh.protocols.runtime.identity import AUTHORITY_FILE, CERTIFICATE_FILE, KEY_FILE, subject
from veilmesh.protocols.runtime.wire.plan import users_digest

VALIDITY = timedelta(days=3650)
_CLOCK_SKEW = timedelta(days=1)
_ISSUER = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "veilmesh cluster authority")])


class Authority:
    def __init__(self, key: Ed25519PrivateKey, certificate: bytes) -> None:
        self._key = key
        self._certificate = certificate

    @classmethod
    def create(cls, folder: Path) -> "Authority":
        key = Ed25519PrivateKey.generate()
        authority = cls(key, _certify(key, _ISSUER, key))
        _write_key(folder, key)
        write_private(folder / AUTHORITY_FILE, authority._certificate)
        return authority

    @classmethod
    def load(cls, folder: Path) -> "Authority":
        try:
            key = serialization.load_pem_private_key((folder / KEY_FILE).read_bytes(), None)
            certificate = (folder / AUTHORITY_FILE).read_bytes()
        except (OSError, ValueError) as error:
            raise InputError(f"{folder}: cannot read the certificate authority: {error}") from None
        if not isinstance(key, Ed25519PrivateKey):
            raise InputError(f"{folder / KEY_FILE}: not an Ed25519 key")
        return cls(key, certificate)

    def issue(self, folder: Path, name: str, role: str, users: list[str]) -> None:
        """Write credentials that let their holder speak as `role`, and for `users` only."""
        key = Ed25519PrivateKey.generate()
        certificate = _certify(key, subject(name, role, users_digest(users)), self._key)
        _write_key(folder, key)
        write_private(folder / CERTIFICATE_FILE, certificate)
        write_private(folder / AUTHORITY_FILE, self._certificate)


def _certify(key: Ed25519PrivateKey, holder: x509.Name, signer: Ed25519PrivateKey) -> bytes:
    now = datetime.now(UTC)
    is_authority = key is signer
    certificate = (
        x509.CertificateBuilder()
        .subject_name(holder)
        .issuer_name(_ISSUER)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number() | 1 << 158)  # one length, so one byte count
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + VALIDITY)
        .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), True)
        .sign(signer, None)
    )
    return certificate.public_bytes(serialization.Encoding.PEM)


def _write_key(folder: Path, key: Ed25519PrivateKey) -> None:
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    write_private(folder / KEY_FILE, pem)
