import contextlib
from typing import get_args

import msgpack
import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilmesh.protocols.core.codec import decode, encode, pack_ids, unpack_ids
from veilmesh.protocols.core.errors import Invalid, RunFailed
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.runtime.wire import frames, framing
from veilmesh.protocols.runtime.wire.framing import FRAME_LIMIT, FrameReader, to_stream

seeded = settings(derandomize=True, max_examples=100, deadline=None)


class Sample(Message, frozen=True):
    count: int
    data: bytes


def ask(body):
    return frames.Ask("r", 1, "step", -1, pack_ids([3]), False, "Sample", msgspec.Raw(encode(body)))


def test_the_encoding_is_fixed():
    assert to_stream(ask(Sample(7, b"x"))).hex() == (
        "0000001e" "99" "04" "a172" "01" "a473746570" "ff" "c40403000000" "c2"
        "a653616d706c65" "9207c40178"
    )  # fmt: skip


def test_frame_tags_are_distinct_and_stable():
    tags = [kind.__struct_config__.tag for kind in get_args(frames.AnyFrame)]
    assert len(set(tags)) == len(tags)
    assert tags[:26] == list(range(26))


@seeded
@given(st.lists(st.binary(max_size=300), max_size=6), st.integers(1, 50))
def test_frames_survive_any_cutting_of_the_stream(payloads, piece):
    stream = b"".join(to_stream(ask(Sample(n, data))) for n, data in enumerate(payloads))
    reader = FrameReader()
    read = [f for at in range(0, len(stream), piece) for f in reader.feed(stream[at : at + piece])]
    assert [decode(frame.body, Sample).data for frame in read] == payloads


@pytest.mark.parametrize("size", [FRAME_LIMIT - 60, FRAME_LIMIT, 2 * FRAME_LIMIT - 70, 10 << 20])
def test_large_messages_go_in_chunks_of_plain_msgpack(size):
    sample = Sample(1, bytes(range(256)) * (size // 256) + bytes(size % 256))
    stream = to_stream(ask(sample))
    (frame,) = FrameReader().feed(stream)
    assert decode(frame.body, Sample) == sample
    at = 0
    while at < len(stream):
        length = int.from_bytes(stream[at : at + 4])
        assert length <= FRAME_LIMIT
        assert isinstance(msgpack.unpackb(stream[at + 4 : at + 4 + length]), list)
        at += 4 + length


def test_a_4_gib_header_is_refused_before_its_body():
    with pytest.raises(Invalid, match="past the limit"):
        list(FrameReader().feed(b"\xff\xff\xff\xff"))


def test_endless_chunks_are_refused(monkeypatch):
    monkeypatch.setattr(framing, "MESSAGE_LIMIT", 3 << 20)
    reader, chunk = FrameReader(), to_stream(frames.Chunk(False, bytes(1_000_000)))
    assert list(reader.feed(3 * chunk)) == []
    with pytest.raises(Invalid, match="past the limit of 3 MiB"):
        list(reader.feed(chunk))


def test_a_sender_refuses_what_a_receiver_would():
    with pytest.raises(RunFailed, match="the limit is 128 MiB"):
        framing.check_size(framing.MESSAGE_LIMIT, "Sample")


@seeded
@given(st.binary(max_size=60), st.integers(0, 40))
def test_damaged_frames_raise_nothing_but_invalid(junk, at):
    payload = encode(ask(Sample(7, b"x")))
    with contextlib.suppress(Invalid):
        assert isinstance(framing.parse(payload[:at] + junk), frames.Frame)


@pytest.mark.parametrize(
    "body", [[1], [1, "text"], [1, b"", 2], {"count": 1}, [1.5, b""], [None, b""]]
)
def test_a_message_of_the_wrong_shape_is_invalid(body):
    with pytest.raises(Invalid, match="malformed Sample"):
        decode(msgpack.packb(body), Sample)


def test_deep_nesting_is_invalid():
    head = encode(ask(None))[:-1]
    with pytest.raises(Invalid):
        framing.parse(head + b"\x91" * 500_000 + b"\x00")


@seeded
@given(st.lists(st.integers(-2, 2**31 - 1)))
def test_ids_round_trip(ids):
    assert list(unpack_ids(pack_ids(ids))) == ids
    with pytest.raises(Invalid):
        unpack_ids(pack_ids(ids) + b"\0")
