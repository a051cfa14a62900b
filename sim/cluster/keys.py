"""Changing the key in a folder, so that a crash at any point leaves a pair that matches.

The new key is written beside the old one. Replacing the certificate is the one step that changes
which of them is in force, and the old key goes only after that.
"""

from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from veilmesh.protocols.runtime.folder import sync_folder, write_private
from veilmesh.protocols.runtime.identity import (
    CERTIFICATE_FILE,
    KEY_FILE,
    NEXT_KEY_FILE,
    read_certificate,
    read_key,
)


def write_key(path: Path, key: Ed25519PrivateKey) -> None:
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    write_private(path, pem)


def make_next_key(folder: Path) -> Ed25519PublicKey:
    finish_change(folder)  # or the key in force could be overwritten
    key = Ed25519PrivateKey.generate()
    write_key(folder / NEXT_KEY_FILE, key)
    sync_folder(folder)
    return key.public_key()


def install_certificate(folder: Path, certificate: bytes) -> None:
    """It must be that of the folder's next key."""
    write_private(folder / CERTIFICATE_FILE, certificate)
    sync_folder(folder)
    finish_change(folder)


def finish_change(folder: Path) -> None:
    waiting, certificate = folder / NEXT_KEY_FILE, folder / CERTIFICATE_FILE
    if not (waiting.exists() and certificate.exists()):
        return
    if read_key(waiting).public_key() == read_certificate(certificate).public_key():
        waiting.replace(folder / KEY_FILE)
        sync_folder(folder)
