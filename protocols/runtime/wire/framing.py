"""Frames to and from a byte stream: a 4-byte length before each, and chunks for large ones."""

import struct
from collections.abc import Callable, Iterator

import msgspec

from veilmesh.protocols.core.codec import MALFORMED, encode, malformed
from veilmesh.protocols.core.errors import Invalid, RunFailed
from veilmesh.protocols.runtime.wire.frames import Answer, AnyFrame, Ask, Chunk, Frame

HEADER_BYTES = 4
_HEADER = struct.Struct(">I")
FRAME_LIMIT = 1 << 20
MESSAGE_LIMIT = 128 << 20
BODY_VALUES_LIMIT = 1 << 19  # in what a terminal says
FRAME_VALUES_LIMIT = 1 << 21  # in a host's other frames, which may list its users
RECORD_BYTES = 1 << 14  # of plaintext in one TLS record
WINDOW_BYTES = 1 << 18  # that a circuit's end may send before the relay credits them
CARRY_BYTES = 1 << 16  # of a circuit's, in one frame
_RECORD_OVERHEAD = 22  # its header, content type and authentication tag
_CHUNK_BYTES = FRAME_LIMIT - 16  # room for the chunk's own fields
_SHORTEST_CHUNK = FRAME_LIMIT // 2  # or chunks could come for ever without reaching the limit
_decode_frame: Callable[[bytes | bytearray], Frame] = msgspec.msgpack.Decoder(AnyFrame).decode


def check_size(size: int, what: str) -> None:
    """Refuse, at the sender, what the receiver would cut the link for."""
    if size > MESSAGE_LIMIT - 1024:
        raise RunFailed(f"{what} has {size:,} bytes; the limit is {MESSAGE_LIMIT >> 20} MiB")


def to_stream(frame: Frame) -> bytes:
    payload = encode(frame)
    size = len(payload)
    if size <= FRAME_LIMIT:
        return size.to_bytes(HEADER_BYTES) + payload
    return b"".join(
        to_stream(Chunk(start + _CHUNK_BYTES >= size, payload[start : start + _CHUNK_BYTES]))
        for start in range(0, size, _CHUNK_BYTES)
    )


def stream_size(frame: Frame) -> int:
    return len(to_stream(frame))


def record_overhead(size: int) -> int:
    """What TLS adds to one write."""
    return -(-size // RECORD_BYTES) * _RECORD_OVERHEAD


def wire_size(frame: Frame) -> int:
    """Its bytes on a socket, when it is written alone."""
    size = stream_size(frame)
    return size + record_overhead(size)


def parse(payload: bytes | bytearray) -> Frame:
    try:
        return _decode_frame(payload)
    except MALFORMED as error:
        raise malformed("frame", error) from None


def parse_from_host(payload: bytes | bytearray) -> Frame:
    """Anyone can run a host, so its values are counted before they take up memory."""
    if len(payload) <= BODY_VALUES_LIMIT:  # each value takes a byte
        return parse(payload)
    check_values(payload, FRAME_VALUES_LIMIT)
    frame = parse(payload)
    if isinstance(frame, (Ask, Answer)):
        check_values(frame.body, BODY_VALUES_LIMIT)
    return frame


class FrameReader:
    """Holds at most one frame and one message. Raises `Invalid`, and is then of no more use."""

    def __init__(self) -> None:
        self.parse = parse
        self._buffer = bytearray()
        self._message = bytearray()

    @property
    def held_bytes(self) -> int:
        return len(self._buffer) + len(self._message)

    def feed(self, data: bytes) -> Iterator[Frame]:
        """The frames that `data` completes."""
        buffer = self._buffer
        buffer += data
        while len(buffer) >= HEADER_BYTES:
            (size,) = _HEADER.unpack_from(buffer)
            if size > FRAME_LIMIT:
                raise Invalid(
                    f"a frame is past the limit of {FRAME_LIMIT >> 20} MiB: {size:,} bytes"
                )
            end = HEADER_BYTES + size
            if len(buffer) < end:
                return
            frame = self.parse(buffer[HEADER_BYTES:end])
            del buffer[:end]
            if not isinstance(frame, Chunk):
                yield frame
                continue
            if not frame.last and len(frame.data) < _SHORTEST_CHUNK:
                raise Invalid("a chunk is short, and not the last")
            if len(self._message) + len(frame.data) > MESSAGE_LIMIT:
                raise Invalid(f"a message is past the limit of {MESSAGE_LIMIT >> 20} MiB")
            self._message += frame.data
            if frame.last:
                whole, self._message = self._message, bytearray()
                yield self.parse(whole)


# By first byte: the width of the length that follows, the bytes after that whatever the length,
# and the values for each unit of length (0 where the length is in bytes).
_FORMS = {
    0xC4: (1, 0, 0), 0xC5: (2, 0, 0), 0xC6: (4, 0, 0),  # bin
    0xC7: (1, 1, 0), 0xC8: (2, 1, 0), 0xC9: (4, 1, 0),  # ext
    0xCA: (0, 4, 0), 0xCB: (0, 8, 0),  # float
    **{0xCC + n: (0, 1 << n % 4, 0) for n in range(8)},  # uint and int
    **{0xD4 + n: (0, 1 + (1 << n), 0) for n in range(5)},  # fixext
    0xD9: (1, 0, 0), 0xDA: (2, 0, 0), 0xDB: (4, 0, 0),  # str
    0xDC: (2, 0, 1), 0xDD: (4, 0, 1), 0xDE: (2, 0, 2), 0xDF: (4, 0, 2),  # array and map
}  # fmt: skip


def check_values(data: bytes | bytearray | msgspec.Raw, most: int) -> None:
    """Raises `Invalid` past `most` msgpack values: three bytes on the wire can be 70 in memory.

    It decodes nothing, and leaves other faults to the decoder.
    """
    if len(data) <= most:
        return
    view, at, values = memoryview(data), 0, 1
    for read in range(most):
        if read == values or at >= len(view):
            return
        first = view[at]
        at += 1
        if 0x80 <= first < 0xA0:
            values += (first & 0x0F) * (2 if first < 0x90 else 1)
        elif 0xA0 <= first < 0xC0:
            at += first & 0x1F
        elif first in _FORMS:
            width, fixed, each = _FORMS[first]
            length = int.from_bytes(view[at : at + width])
            at += width + fixed + (0 if each else length)
            values += each * length
        if values > most:
            raise Invalid(f"a message has more than {most:,} values")
