import numpy as np
import pytest

from veilmesh.protocols.builtin.clustering.messages import (
    pack_labels,
    pack_set,
    unpack_labels,
    unpack_set,
)
from veilmesh.protocols.core.errors import Invalid


@pytest.mark.parametrize("universe", [0, 1, 8, 17, 64, 1000, 65_536, 65_537])
def test_a_set_travels_in_the_shorter_form(universe):
    width = 2 if universe <= 65_536 else 4
    bitmap = (universe + 7) // 8
    for count in {0, 1, bitmap // width - 1, bitmap // width, bitmap // width + 1, universe}:
        if 0 <= count <= universe:
            ids = np.arange(universe - count, universe)
            data = pack_set(ids, universe)
            assert len(data) == min(width * count, bitmap)
            assert unpack_set(data, universe).tolist() == ids.tolist()


def test_the_encodings_are_fixed():
    assert pack_set(np.array([1, 258]), 1000) == b"\x01\x00\x02\x01"
    assert pack_set(np.array([0, 9]), 10) == b"\x80\x40"
    assert pack_labels(np.array([1, 2, 0, 3]), 4) == bytes([0b10_01_00_11])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x01\x00\x01\x00", "twice"),
        (b"\x02\x00\x01\x00", "out of order"),
        (b"\x64\x00", "unknown"),
        (bytes(12) + b"\x01", "unknown"),
        (b"\x01", "not a set"),
        (bytes(14), "not a set"),
    ],
)
def test_a_malformed_set_is_invalid(data, cause):
    with pytest.raises(Invalid, match=cause):
        unpack_set(data, 100)


@pytest.mark.parametrize("groups", [1, 2, 3, 256, 1000])
def test_labels_round_trip(groups):
    labels = np.arange(2001) % groups
    assert unpack_labels(pack_labels(labels, groups), 2001, groups).tolist() == labels.tolist()


@pytest.mark.parametrize(("data", "cause"), [(b"\xff", "unknown group"), (b"", "for each column")])
def test_malformed_labels_are_invalid(data, cause):
    with pytest.raises(Invalid, match=cause):
        unpack_labels(data, 4, 3)
