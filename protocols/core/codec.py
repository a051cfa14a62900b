"""Typed values to and from msgpack."""

import hashlib
import struct
from collections.abc import Collection
from functools import cache
from typing import Any, TypeVar

import msgspec

from veilmesh.protocols.core.errors import Invalid

T = TypeVar("T")

encode = msgspec.msgpack.Encoder().encode
MALFORMED = (ValueError, msgspec.DecodeError, RecursionError, OverflowError)
_DETAIL_LIMIT = 200
_ONE_ID = struct.Struct("<i")
ID_BYTES = _ONE_ID.size


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind)


def decode(data: bytes | bytearray | memoryview | msgspec.Raw, kind: type[T]) -> T:
    """Raises `Invalid` unless `data` is exactly one value of that type."""
    try:
        value: T = _decoder(kind).decode(data)  # type: ignore[arg-type]
    except MALFORMED as error:
        raise malformed(getattr(kind, "__name__", "value"), error) from None
    return value


def malformed(what: str, error: Exception) -> Invalid:
    """The decoder may quote the value, which can be of any length."""
    return Invalid(f"malformed {what}: {str(error)[:_DETAIL_LIMIT]}")


def digest(kind: str, body: bytes | msgspec.Raw) -> bytes:
    return hashlib.sha256(encode(kind) + body).digest()


def pack_ids(ids: Collection[int]) -> bytes:
    return _ONE_ID.pack(*ids) if len(ids) == 1 else struct.pack(f"<{len(ids)}i", *ids)


def unpack_ids(data: bytes) -> tuple[int, ...]:
    if len(data) == 4:
        return _ONE_ID.unpack(data)
    if len(data) % 4:
        raise Invalid("malformed list of ids")
    return struct.unpack(f"<{len(data) // 4}i", data)
