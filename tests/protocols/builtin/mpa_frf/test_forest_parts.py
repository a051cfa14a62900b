"""Buckets, and histograms under encryption."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilmesh.protocols.builtin.mpa_frf.forest.features import feature_of
from veilmesh.protocols.builtin.mpa_frf.forest.histograms import MOST_LABELS, Packing
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.keys import generate_key
from veilmesh.protocols.primitives.crypto.paillier import PaillierHolder

KEY = PaillierHolder(generate_key("subgroup", 256, Random.from_seed(0)))
seeded = settings(max_examples=40, derandomize=True, deadline=None)


def added_up(packing, groups, nodes, columns, seed=0):
    random = Random.from_seed(0)
    labels = [KEY.encrypt(packing.label(group), random) for group in groups]
    return packing.add_up(KEY, labels, nodes, columns, Random.from_seed(seed, "refresh"))


@seeded
@given(st.integers(1, 64), st.integers(2, 16), st.integers(2, 9), st.integers(1, 3), st.integers(0))
def test_packed_sums_are_the_plain_counts(users, groups, buckets, features, seed):
    random, packing = np.random.default_rng(seed), Packing(256, groups, buckets, users)
    labels, nodes = random.integers(groups, size=users), random.integers(-1, 3, users)
    nodes[0], columns = 2, random.integers(buckets, size=(features, users))
    expected = np.zeros((3, features, buckets, groups), int)
    for user in np.flatnonzero(nodes >= 0):
        expected[nodes[user], range(features), columns[:, user], labels[user]] += 1
    sums = added_up(packing, labels, nodes, columns)
    assert len(sums) == packing.ciphertexts(3 * features)
    assert np.array_equal(packing.unpack(KEY.decrypt(sums), 3, features), expected)


@pytest.mark.parametrize("users", [7, 8, 31])  # 31 fills every bit of a slot, and of a plaintext
def test_everyone_in_the_top_slot_does_not_overflow(users):
    cells = Packing(256, 3, 1, users).cells_each
    packing, zeros = Packing(256, 3, cells, users), np.zeros(users, int)
    sums = added_up(packing, zeros + 2, zeros, np.full((1, users), cells - 1))
    counts = packing.unpack(KEY.decrypt(sums), 1, 1)
    assert counts[0, 0, -1, -1] == counts.sum() == users


def test_the_shortest_key_holds_the_most_groups_and_labels():
    assert Packing(256, 16, 64, MOST_LABELS).cells_each == 1


def test_sums_are_rerandomised():
    """Modulo n a ciphertext is its randomness, which would tell the key holder its terms."""
    terms = Packing(256, 16, 64, 5), [0] * 5, np.zeros(5, int), np.zeros((1, 5), int)
    covers = [c % KEY.modulus for seed in (1, 2) for c in added_up(*terms, seed)]
    assert len(set(covers)) == len(covers) > 20


@pytest.mark.parametrize("plaintext", [1 << 12, 1 << 254])
def test_bits_beyond_the_counts_are_refused(plaintext):
    with pytest.raises(Invalid):
        Packing(256, 2, 2, 7).unpack([plaintext], 1, 1)


NUMBERS = st.sampled_from([None, 0.0, 0.0, 1.0]) | st.floats(allow_nan=False, allow_infinity=False)


@seeded
@given(st.lists(NUMBERS, max_size=60), st.integers(2, 9), st.integers(0, 9))
def test_buckets_keep_the_order_of_numbers_and_blanks_apart(cells, buckets, seed):
    feature = feature_of(cells, buckets)
    assert (feature is None) == (len(set(cells)) < 2)
    if feature:
        arranged = feature.arranged(buckets, Random.from_seed(seed)).tolist()
        pairs = list(zip(cells, arranged, strict=True))
        rising = [at for _, at in sorted(pair for pair in pairs if pair[0] is not None)]
        assert rising in (sorted(rising), sorted(rising, reverse=True))
        assert set(arranged) <= set(range(buckets))
        assert {at for cell, at in pairs if cell is None} <= {0, buckets - 1} - set(rising)


@pytest.mark.parametrize("common", [-1.0, 1000.0])
def test_a_common_value_wastes_no_bucket(common):
    sizes = np.bincount(feature_of([common] * 900 + [*map(float, range(70))], 8).codes)
    assert sorted(sizes) == [10] * 7 + [900]


def test_rare_categories_share_a_bucket():
    assert feature_of([*"aaabbccd", None], 4).codes.tolist() == [0, 0, 0, 1, 1, 2, 2, 2, -1]
    assert feature_of([*"abcdef"], 8) is None
