"""The authority's list of keys that are no longer good."""

from typing import Annotated, Literal

import msgspec

from veilmesh.protocols.core.records import Record

LIST_PURPOSE = "list of revocations"
MOST_LISTS = 16


class RevocationList(Record, frozen=True, kw_only=True):
    format: Literal[1] = 1
    sequence: int = 0
    revoked: list[str] = []  # names, for good
    floors: dict[str, int] = {}  # by name, the oldest generation of key that is still good

    def covers(self, other: "RevocationList") -> bool:
        """Whether it refuses all that the other does."""
        revoked = set(self.revoked)
        return revoked.issuperset(other.revoked) and all(
            name in revoked or self.floors.get(name, 0) >= floor
            for name, floor in other.floors.items()
        )


class SignedList(Record, frozen=True, kw_only=True):
    body: Annotated[bytes, msgspec.Meta(max_length=4 << 20)]
    signature: bytes


SignedLists = Annotated[list[SignedList], msgspec.Meta(max_length=MOST_LISTS)]
