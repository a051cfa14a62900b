"""A cluster's certificate authority. No running role holds its key."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.x509.oid import NameOID

from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.folder import write_private
from veilmesh.protocols.runtime.identity import AUTHORITY_FILE, CERTIFICATE_FILE, KEY_FILE, subject
from veilmesh.protocols.runtime.revocations import Revocations
from veilmesh.protocols.runtime.wire.plan import users_digest
from veilmesh.protocols.runtime.wire.revocation import LIST_PURPOSE, RevocationList, SignedList
from veilmesh.sim.cluster.keys import install_certificate, make_next_key, write_key

VALIDITY = timedelta(days=3650)
_CLOCK_SKEW = timedelta(days=1)
_ISSUER = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "veilmesh cluster authority")])


class Authority:
    def __init__(self, key: Ed25519PrivateKey, certificate: bytes) -> None:
        self._key = key
        self.certificate = certificate
        self.revocations = Revocations(key.public_key())

    @classmethod
    def create(cls, folder: Path) -> "Authority":
        key = Ed25519PrivateKey.generate()
        authority = cls(key, _certify(key.public_key(), _ISSUER, key))
        write_key(folder / KEY_FILE, key)
        write_private(folder / AUTHORITY_FILE, authority.certificate)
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
        authority = cls(key, certificate)
        authority.revocations.add_file(folder)
        return authority

    def issue(self, folder: Path, name: str, role: str, users: list[str]) -> None:
        """Write credentials that let their holder speak as `role`, and for `users` only."""
        digest, generation = users_digest(users), self.revocations.floors.get(name, 0)
        write_private(folder / AUTHORITY_FILE, self.certificate)
        if (folder / CERTIFICATE_FILE).exists():
            key = make_next_key(folder)
            install_certificate(folder, self.certify(key, name, role, digest, generation))
        else:
            first = Ed25519PrivateKey.generate()
            certificate = self.certify(first.public_key(), name, role, digest, generation)
            write_key(folder / KEY_FILE, first)
            write_private(folder / CERTIFICATE_FILE, certificate)
        if self.revocations.digest:
            self.revocations.write(folder)

    def certify(
        self, key: Ed25519PublicKey, name: str, role: str, digest: str, generation: int
    ) -> bytes:
        if name in self.revocations.revoked:
            raise InputError(f"{name} was revoked, and a revoked name is never issued again")
        return _certify(key, subject(name, role, digest, generation), self._key)

    def refuse(self, revoked: Iterable[str] = (), floors: Mapping[str, int] | None = None) -> None:
        """Sign the next list, which refuses these and all that the earlier ones do."""
        known = self.revocations
        names, raised = known.revoked.union(revoked), dict(known.floors)
        for name, floor in (floors or {}).items():
            raised[name] = max(floor, raised.get(name, 0))
        kept = {name: raised[name] for name in sorted(raised) if name not in names}
        listed = RevocationList(sequence=known.sequence + 1, revoked=sorted(names), floors=kept)
        body = encode(listed)
        known.add([SignedList(body=body, signature=self._key.sign(encode((LIST_PURPOSE, body))))])


def _certify(key: Ed25519PublicKey, holder: x509.Name, signer: Ed25519PrivateKey) -> bytes:
    now = datetime.now(UTC)
    is_authority = holder is _ISSUER
    certificate = (
        x509.CertificateBuilder()
        .subject_name(holder)
        .issuer_name(_ISSUER)
        .public_key(key)
        .serial_number(x509.random_serial_number() | 1 << 158)  # one length, so one byte count
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + VALIDITY)
        .add_extension(x509.BasicConstraints(is_authority, 0 if is_authority else None), True)
        .sign(signer, None)
    )
    return certificate.public_bytes(serialization.Encoding.PEM)
