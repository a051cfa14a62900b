"""From a user's id to its place in the roster, in 30 bits a user however long the ids are.

Each id is hashed to a key below `users << f`, and the keys are sorted. A key's top part takes two
bits, as gaps in unary, and its low `f` bits share 28 with the user's place. An enrolled id always
finds its own place. Any other finds one with chance 2^-f: 4 in a million at 1,000 users, and 5 in
10,000 at 100,000. The hash has no salt, so that a seed gives the same output in every run.
"""

import hashlib
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import msgspec

from veilmesh.protocols.core.errors import Refused

_ENTRY_BITS = 28


class PackedIndex(msgspec.Struct, frozen=True, array_like=True):
    gaps: bytes
    entries: bytes
    clashes: dict[bytes, int]  # by whole hash, the users whose key leads to another


def _hash(user: str) -> bytes:
    return hashlib.blake2b(user.encode(errors="surrogatepass"), digest_size=16).digest()


def _widths(users: int) -> tuple[int, int]:
    """The bits of a place, and of a key's low part."""
    place = (users - 1).bit_length()
    return place, _ENTRY_BITS - place


def pack_index(users: Sequence[str]) -> PackedIndex:
    import numpy as np  # not at the top: a health check loads this module

    size, (place_bits, low_bits) = len(users), _widths(len(users))
    hashes = [_hash(user) for user in users]
    keys = np.array([int.from_bytes(each) % (size << low_bits) for each in hashes], np.int64)
    places = np.argsort(keys, kind="stable")
    keys = keys[places]
    gaps = np.zeros(2 * size, np.uint8)
    gaps[(keys >> low_bits) + np.arange(size)] = 1
    entries = ((keys % (1 << low_bits)) << place_bits | places).astype(">u4")
    bits = np.unpackbits(entries.view(np.uint8)).reshape(size, 32)[:, -_ENTRY_BITS:]
    shadowed = places[:-1][keys[:-1] == keys[1:]].tolist()  # the last with a key keeps it
    clashes = {hashes[place]: place for place in shadowed}
    return PackedIndex(np.packbits(gaps).tobytes(), np.packbits(bits).tobytes(), clashes)


class Index(Mapping[str, int]):
    """It can be asked about an id, and cannot list them."""

    def __init__(self, packed: PackedIndex, size: int) -> None:
        import numpy as np

        place_bits, low_bits = _widths(size)
        bits = np.zeros((size, 32), np.uint8)
        stored = np.unpackbits(np.frombuffer(packed.entries, np.uint8), count=size * _ENTRY_BITS)
        bits[:, -_ENTRY_BITS:] = stored.reshape(size, _ENTRY_BITS)
        lows, places = np.divmod(np.packbits(bits).view(">u4").astype(np.int64), 1 << place_bits)
        tops = np.flatnonzero(np.unpackbits(np.frombuffer(packed.gaps, np.uint8))) - np.arange(size)
        keys, place_of = (tops << low_bits | lows).data, places.data  # a sixth of a dict's size

        @cache  # a host's terminals name the same users again and again
        def find(user: str) -> int | None:
            whole = _hash(user)
            key = int.from_bytes(whole) % (size << low_bits)
            at = bisect_right(keys, key) - 1
            return packed.clashes.get(whole, place_of[at] if keys[at] == key else None)

        self._find, self._size = find, size

    def __contains__(self, user: object) -> bool:
        return self._find(user) is not None

    def get(self, user: str, default: Any = None) -> Any:
        return default if (place := self._find(user)) is None else place

    def __getitem__(self, user: str) -> int:
        if (place := self._find(user)) is None:
            raise KeyError(user)
        return place

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[str]:
        raise Refused("a host's part of the plan does not list the roster's ids")
