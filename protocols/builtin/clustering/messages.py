"""The two queries that a terminal answers, and compact bytes for their ids and group labels.

A column is a user's place in `Run.users`. Unpacking checks everything.
"""

import numpy as np

from veilmesh.protocols.core.arrays import Integers
from veilmesh.protocols.core.codec import digest, encode
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.records import Message


class EdgesQuery(Message, frozen=True):
    """Report each arc into `columns` with probability `keep`, among false ones."""

    columns: bytes | None
    epsilon: float
    keep: float


class EdgesReport(Message, frozen=True):
    arcs: bytes  # a packed set of positions among the query's columns


class CountsQuery(Message, frozen=True):
    """Count the arcs into each group. A column has one group, so groups cannot overlap."""

    columns: bytes | None
    epsilon: float
    groups: int
    group_of: bytes  # for each column in turn, packed by `packing.pack_labels`


class CountsReport(Message, frozen=True):
    counts: list[int]


class Terms(Message, frozen=True):
    """What one query spends on which columns. Under `--one-end` the key server must clear it."""

    query: bytes  # its digest
    columns: bytes | None
    epsilon: float
    once_a_pair: bool  # whether terminals leave out the pairs that fall to the other end

    @classmethod
    def of(cls, query: EdgesQuery | CountsQuery, received: bytes | None = None) -> "Terms":
        """A terminal gives the digest of what it `received`: other bytes would get fresh noise."""
        name = received or digest(type(query).__name__, encode(query))
        return cls(name, query.columns, query.epsilon, isinstance(query, EdgesQuery))

    def digest(self) -> bytes:
        return digest("Terms", encode(self))


class Booking(Message, frozen=True):
    """From the collector to the key server: the queries of a round, each with a packed set of the
    users who will be asked."""

    queries: list[tuple[bytes, Terms]]


class ClearanceQuery(Message, frozen=True):
    """From a terminal to the key server: may it answer on the terms with this digest?"""

    terms: bytes


def _id_type(universe: int) -> np.dtype[np.unsignedinteger]:
    return np.dtype("<u2") if universe <= 1 << 16 else np.dtype("<u4")


def _bytes_for(bits: int) -> int:
    return (bits + 7) // 8


def set_size(count: int, universe: int) -> int:
    """The bytes of a packed set."""
    return min(count * _id_type(universe).itemsize, _bytes_for(universe))


def pack_set(ids: Integers, universe: int) -> bytes:
    """Sorted ids below `universe`: as a list where that is shorter, or else as a bitmap."""
    id_type = _id_type(universe)
    if len(ids) * id_type.itemsize < _bytes_for(universe):
        return ids.astype(id_type).tobytes()
    bitmap = np.zeros(universe, np.bool_)
    bitmap[ids] = True
    return np.packbits(bitmap).tobytes()


def unpack_set(data: bytes, universe: int) -> Integers:
    """The sorted ids. The length tells a bitmap from a list."""
    id_type = _id_type(universe)
    if len(data) == _bytes_for(universe):
        ids = np.flatnonzero(np.unpackbits(np.frombuffer(data, np.uint8)))
    elif len(data) < _bytes_for(universe) and len(data) % id_type.itemsize == 0:
        ids = np.frombuffer(data, id_type).astype(np.int64)
        if np.any(ids[1:] <= ids[:-1]):
            raise Invalid("a column is named twice, or out of order")
    else:
        raise Invalid(f"{len(data)} bytes are not a set of up to {universe} columns")
    if len(ids) and ids[-1] >= universe:
        raise Invalid("an unknown column is named")
    return ids


def _digits(groups: int) -> Integers:
    return np.arange((groups - 1).bit_length(), dtype=np.int64)


def labels_size(count: int, groups: int) -> int:
    return _bytes_for(count * len(_digits(groups)))


def pack_labels(labels: Integers, groups: int) -> bytes:
    """Labels below `groups`, each in as few bits as that takes."""
    return np.packbits((labels[:, None] >> _digits(groups) & 1).astype(np.uint8)).tobytes()


def unpack_labels(data: bytes, count: int, groups: int) -> Integers:
    digits = _digits(groups)
    if len(data) != labels_size(count, groups):
        raise Invalid("the query does not give one group for each column")
    bits = np.unpackbits(np.frombuffer(data, np.uint8), count=count * len(digits))
    labels: Integers = bits.reshape(count, len(digits)) @ (1 << digits)
    if np.any(labels >= groups):
        raise Invalid("an unknown group is named")
    return labels
