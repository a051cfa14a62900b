from typing import Literal

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.runtime.wire.frames import Beat, Chunk
from veilmesh.protocols.runtime.wire.framing import FrameReader, check_values, parse, to_stream

# Each would count as further values if its length were misread.
LEAVES = [
    None, True, 1.5, *(sign * 2**bits for sign in (1, -1) for bits in (0, 6, 7, 14, 30, 62)),
    *("\x9f" * size for size in (0, 15, 100, 200, 40_000)),
    *(b"\x9f" * size for size in (0, 255, 256, 70_000)),
    *(msgpack.ExtType(1, b"\x9f" * size) for size in (1, 2, 3, 4, 8, 16, 300, 70_000)),
]  # fmt: skip
TREES = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.lists(inner, max_size=20) | st.dictionaries(st.text(max_size=2), inner),
)


def count(value):
    if isinstance(value, dict):
        return 1 + len(value) + sum(map(count, value.values()))
    return 1 + sum(map(count, value)) if isinstance(value, list) else 1


@settings(max_examples=40, deadline=None)
@given(TREES, st.booleans())
def test_the_count_is_exact(tree, single_floats):
    value = [*LEAVES, tree, dict.fromkeys(range(16)), [0]]
    packed = msgpack.packb(value, use_single_float=single_floats)
    check_values(packed, count(value))
    with pytest.raises(Invalid, match="values"):
        check_values(packed, count(value) - 1)


def test_a_frame_cannot_be_padded_with_surplus_fields():
    with pytest.raises(Invalid):
        parse(encode([Beat.__struct_config__.tag, bytes(1000)]))


def test_empty_chunks_cannot_come_for_ever():
    with pytest.raises(Invalid, match="short"):
        list(FrameReader().feed(to_stream(Chunk(False, b""))))


def test_an_error_quotes_little_of_what_was_sent():
    with pytest.raises(Invalid) as error:
        decode(encode("x" * 10_000), Literal["a"])
    assert len(str(error.value)) < 300
