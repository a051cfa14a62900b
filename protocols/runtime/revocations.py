"""Which keys a process refuses. What it knows only grows.

A list is dropped only for one that refuses all that it does, whatever their sequence numbers. So
there is usually one. An authority that was restored from a backup may sign a list that lacks what
it has forgotten. Both are then kept and obeyed, until it signs one that covers them.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.errors import InputError, Invalid
from veilmesh.protocols.core.records import Record
from veilmesh.protocols.runtime.folder import sync_folder, write_private
from veilmesh.protocols.runtime.identity import Identity, authority_key
from veilmesh.protocols.runtime.wire.revocation import LIST_PURPOSE, RevocationList, SignedList

REVOCATIONS_FILE = "revocations.json"
_DIGEST_BYTES = 16


class _Stored(Record, frozen=True, kw_only=True):
    format: Literal[1] = 1
    lists: list[SignedList]


class Revocations:
    def __init__(self, authority: Ed25519PublicKey) -> None:
        self.authority = authority
        self._lists: dict[SignedList, RevocationList] = {}
        self.sequence = 0
        self.revoked: frozenset[str] = frozenset()
        self.floors: dict[str, int] = {}
        self.digest = b""  # equal in two processes that hold the same lists; empty if none

    @classmethod
    def read(cls, folder: Path) -> "Revocations":
        """What any of a cluster's folders holds."""
        revocations = cls(authority_key(folder))
        revocations.add_file(folder)
        return revocations

    @property
    def lists(self) -> list[SignedList]:
        return sorted(self._lists, key=lambda signed: signed.body)

    def why_refused(self, who: Identity) -> str | None:
        if who.name in self.revoked:
            return f"{who.name} was revoked"
        if who.generation < self.floors.get(who.name, 0):
            return f"this key of {who.name} was replaced"
        return None

    def add(self, lists: Iterable[SignedList]) -> bool:
        """Whether any was news. Raises `Invalid`, and takes none, unless the authority's own."""
        opened = {signed: self._open(signed) for signed in lists if signed not in self._lists}
        if not opened:
            return False
        kept: dict[SignedList, RevocationList] = {}
        # Every process must keep the same one of two that cover each other: the later.
        for signed, each in sorted(
            (self._lists | opened).items(), key=lambda pair: (-pair[1].sequence, pair[0].body)
        ):
            if not any(other.covers(each) for other in kept.values()):
                kept = {key: other for key, other in kept.items() if not each.covers(other)}
                kept[signed] = each
        is_news, self._lists = kept.keys() != self._lists.keys(), kept
        for each in kept.values():
            self.sequence = max(self.sequence, each.sequence)
            self.revoked |= frozenset(each.revoked)
            for name, floor in each.floors.items():
                self.floors[name] = max(floor, self.floors.get(name, 0))
        self.digest = hashlib.sha256(encode(self.lists)).digest()[:_DIGEST_BYTES]
        return is_news

    def _open(self, signed: SignedList) -> RevocationList:
        try:
            self.authority.verify(signed.signature, encode((LIST_PURPOSE, signed.body)))
        except InvalidSignature:
            raise Invalid(f"a {LIST_PURPOSE} is not signed by this cluster's authority") from None
        return decode(signed.body, RevocationList)

    def add_file(self, folder: Path) -> bool:
        path = folder / REVOCATIONS_FILE
        try:
            return self.add(msgspec.json.decode(path.read_bytes(), type=_Stored).lists)
        except FileNotFoundError:
            return False
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except (ValueError, Invalid) as error:
            raise InputError(
                f"{path} is damaged, or from a newer release: {error}. Copy that of another folder "
                "of this cluster over it"
            ) from None

    def write(self, folder: Path) -> None:
        write_private(folder / REVOCATIONS_FILE, msgspec.json.encode(_Stored(lists=self.lists)))
        sync_folder(folder)
