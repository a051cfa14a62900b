import os
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto import intersection
from veilmesh.protocols.primitives.crypto.intersection import (
    POINT_BYTES,
    Blinder,
    point_of,
    proof_of,
)

IDS = st.sets(st.sampled_from(["", "7", "007", "7.0", "é", "e\u0301"]) | st.text(max_size=2))


def side(ids, name="a", seed=0):
    return Blinder(ids, Random.from_seed(seed, name))


def points(data):
    return {data[at : at + POINT_BYTES] for at in range(0, len(data), POINT_BYTES)}


@settings(max_examples=60, derandomize=True, deadline=None)
@given(IDS, IDS, IDS, st.integers(0, 99))
def test_both_sides_get_exactly_the_shared_ids_in_one_order(left, right, both, seed):
    a, b = side(left | both, "a", seed), side(right | both, "b", seed)
    matched = a.match(b.countersign(a.offer()), b.offer())
    shared = list(matched.values())
    assert sorted(shared) == sorted((left & right) | both)
    assert b.confirm(list(matched), proof_of(shared)) == shared


def test_an_offer_is_shuffled_and_shares_no_point_with_another_or_with_the_bare_hashes():
    ids = [f"{n:02}" for n in range(40)]
    first, second = side(ids, seed=1), side(ids, seed=2)
    assert ids != first.ids != second.ids
    assert side(ids[::-1], seed=1).ids == first.ids
    assert not points(first.offer()) & (points(second.offer()) | set(map(point_of, ids)))


@pytest.mark.parametrize(
    ("offer", "cause"),
    [
        (bytes(32), "not a point"),  # the identity
        (b"\xff" * 32, "not a point"),
        (b"\x01" + bytes(31), "not a point"),  # a negative field element
        (point_of("x")[:31], "32 bytes each"),
        (point_of("x") * 2, "repeated"),
        (b"".join(map(point_of, "wxyz")), "at most 3"),
    ],
)
def test_bad_points_are_refused(offer, cause, monkeypatch):
    monkeypatch.setattr(intersection, "MOST_IDS", 3)
    with pytest.raises(Invalid, match=cause):
        side(["x"]).countersign(offer)


def test_a_short_answer_is_refused():
    a, b = side(["x", "y"]), side(["x"], "b")
    with pytest.raises(Invalid, match="came back"):
        a.match(b.countersign(a.offer())[:32], b.offer())


@pytest.mark.parametrize("places", [[0, 1], [1], [0, 0], [-2], [2]])
def test_only_ids_that_are_known_can_be_claimed(places):
    b = side(["x", "y"])
    assert b.confirm([0], proof_of(b.ids[:1])) == b.ids[:1]
    with pytest.raises(Invalid):
        b.confirm(places, proof_of(b.ids[:1]))


def test_loading_the_library_leaves_no_file(tmp_path):
    command = [sys.executable, "-c", "import veilmesh.protocols.core.sodium"]
    subprocess.run(command, env=os.environ | {"TMPDIR": str(tmp_path)}, check=True)
    assert not list(tmp_path.iterdir())
