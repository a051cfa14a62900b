"""Counting msgpack values without decoding them: three bytes on the wire can be 70 in memory."""

import msgspec

from veilmesh.protocols.core.errors import Invalid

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
    """Raises `Invalid` if there are more than `most`. Other faults are left to the decoder."""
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
