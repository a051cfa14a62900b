import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.runtime.wire.index import Index, PackedIndex, pack_index


def index_of(users):
    return Index(decode(encode(pack_index(users)), PackedIndex), len(users))


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.text(), min_size=1, max_size=70, unique=True))
def test_every_user_finds_its_own_place(users):
    index = index_of(users)
    assert [index[user] for user in users] == list(range(len(users)))


def test_a_large_roster_is_exact_for_its_users_small_and_seldom_wrong_for_others():
    users = [f"user {number}" for number in range(40_000)]
    packed, index = pack_index(users), index_of(users)
    assert packed.clashes
    assert [index[user] for user in users] == list(range(len(users)))
    assert len(encode(packed)) < 3.8 * len(users)
    strangers = [f"stranger {number}" for number in range(40_000)]
    wrong = [index[stranger] for stranger in strangers if stranger in index]
    assert 0 < len(wrong) < 20  # one in 4,096 is expected
    assert set(wrong) <= set(range(len(users)))


def test_it_neither_invents_nor_lists_ids():
    index = index_of(["a", "b"])
    assert (index.get("c"), len(index)) == (None, 2)
    with pytest.raises(Refused, match="does not list"):
        list(index)
