"""Proofs of length without a network: a twin in Python's integers, forgeries, and what leaks."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.integers import big
from veilmesh.protocols.primitives.secure_sum import field, proof
from veilmesh.protocols.primitives.secure_sum.field import PRIME
from veilmesh.protocols.primitives.secure_sum.parameters import LONGEST
from veilmesh.protocols.primitives.secure_sum.proof import LARGEST_CLIP, Challenge, Shape

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
SHAPE = Shape.of(100, 1 << 20)


def numbers(digits):
    return np.array([field.number(column) for column in digits.T], object)


class Sum:
    """One terminal's secrets, and the servers' challenge."""

    def __init__(self, seed, shape=SHAPE, servers=1):
        random, self.shape = Random.from_seed(seed), shape
        self.seed, self.asked, *self.keys = (random.token(32) for _ in range(servers + 2))
        self.pads = [proof.bounded_pad(Random(key), shape.entries) for key in self.keys]

    def tickets(self, asked=None):
        challenge = Challenge(self.shape, asked or self.asked)
        return [challenge.ticket(key, pad) for key, pad in zip(self.keys, self.pads, strict=True)]

    def accepts(self, upload):
        return Challenge(self.shape, self.asked).accepts(*upload, self.tickets())

    def honest(self, vector):
        entries = proof.lengthened(self.shape, np.array(vector, np.int64).view(np.uint64))
        gram = proof.covered_gram(self.shape, entries, self.keys, self.seed)
        return self._sent(entries + sum(self.pads), gram)

    def forged(self, entries, change=lambda gram: None):
        """Any whole numbers, with their true Gram matrix, which `change` may then falsify."""
        shape = self.shape
        blind = sum(numbers(proof.blinding(shape, key)) for key in (self.seed, *self.keys))
        table = np.vstack([blind, entries.reshape(shape.rows, -1)])
        gram = table @ table.T
        change(gram)
        covers = sum(numbers(proof.cover(shape, key)) for key in self.keys)
        covered = field.digits_of(gram[np.triu_indices(shape.rows + 1)] + covers)
        padded = (entries + sum(self.pads).astype(object)) % 2**64
        return self._sent(padded.astype(np.uint64), covered.tobytes())

    def _sent(self, words, gram):
        length = self.shape.length
        return words[:length].tobytes(), self.seed + words[length:].tobytes() + gram

    def mix(self, upload, asked=None):
        """The row z as the collector can work it out, in Python's integers."""
        shape, (padded, rest) = self.shape, upload
        words = np.frombuffer(padded + rest[32 : -shape.gram_size], "<u8").astype(object)
        theirs = sum(numbers(field.digits_in(each))[:-2] for each in self.tickets(asked))
        own = self.weights(asked) @ words.reshape(shape.rows, -1)
        return (own + numbers(proof.blinding(shape, rest[:32])) - theirs) % PRIME

    def weights(self, asked=None):
        return Random(asked or self.asked).words(self.shape.rows).astype(object)


def vector_of(seed, shape, share=1.0):
    vector = np.random.default_rng(seed).normal(size=shape.length)
    return np.trunc(vector * share * shape.clip / np.linalg.norm(vector)).astype(np.int64)


def table_of(vector, shape=SHAPE):
    return proof.lengthened(shape, vector.view(np.uint64)).view(np.int64).astype(object)


def test_the_field_is_large_enough_for_the_longest_upload():
    assert big(PRIME).is_prime()
    assert Shape.of(LONGEST, 1).entries * 2**128 < PRIME


@quick
@given(st.lists(st.integers(-(2**61), 2**61) | st.integers(-1, 1), min_size=10, max_size=10))
def test_reducing_keeps_a_number_and_gives_its_one_form(digits):
    value = sum(digit << 16 * at for at, digit in enumerate(digits)) % PRIME
    reduced = field.reduced(np.array(digits)[:, None])
    assert field.number(reduced[:, 0]) == value
    assert value < 47 or reduced.tobytes() == field.digits_of([value]).tobytes()


def test_the_longest_rows_of_the_largest_digits_multiply_exactly():
    columns = Shape.of(LONGEST, 1).columns
    row = np.full((10, columns), 65535.0)
    assert field.dot(row, row) == columns * (2**160 - 1) ** 2 % PRIME


@quick
@given(st.integers(0, LARGEST_CLIP))
def test_any_vector_is_lengthened_to_exactly_the_clip(entry):
    for clip in (max(entry, 1), LARGEST_CLIP):
        table = table_of(np.array([entry]), Shape.of(1, clip))
        assert (table[0], table @ table) == (entry, clip**2)


def test_the_shortfall_that_takes_the_most_squares_is_made_up():
    shortfall = 42_600_227_803_223  # the least that takes nine, largest first
    clip, vector = LARGEST_CLIP, []
    while left := clip**2 - shortfall - sum(entry**2 for entry in vector):
        vector.append(math.isqrt(left))
    table = table_of(np.array(vector), Shape.of(len(vector), clip))
    assert (np.count_nonzero(table[len(vector) :]), table @ table) == (9, clip**2)


@quick
@given(st.integers(1, 400), st.integers(1, LARGEST_CLIP), st.floats(0, 1), st.integers(1, 5))
def test_an_honest_upload_is_its_twins_and_is_accepted(length, clip, share, servers):
    one = Sum(length, Shape.of(length, clip), servers)
    vector = vector_of(length, one.shape, share * (1 - 1e-12))
    upload = one.honest(vector)
    assert upload == one.forged(table_of(vector, one.shape))
    assert one.accepts(upload)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_long_vector_passes_with_all_its_weight_in_one_entry(sign):
    one = Sum(0, Shape.of(100_000, LARGEST_CLIP), servers=5)
    assert one.accepts(one.honest([0] * 99_999 + [sign * LARGEST_CLIP]))
    assert not one.accepts(one.honest([1] + [0] * 99_998 + [sign * LARGEST_CLIP]))


def false_trace(entries, row):
    def change(gram):
        gram[row, row] += SHAPE.clip**2 - entries @ entries

    return change


def hidden_off_the_diagonal(entries):
    """It would pass if every weight in the challenge were 1."""

    def change(gram):
        false_trace(entries, 1)(gram)
        gram[0, 0] -= SHAPE.clip**2 - entries @ entries

    return change


@pytest.mark.parametrize("servers", [1, 3])
@pytest.mark.parametrize("extra", [1, -1, 2**32, 2**62, -(2**60), 2**63])
def test_no_forgery_passes(servers, extra):
    """The squares of the large ones vanish modulo 2⁶⁴."""
    for seed in range(5):
        one, entries = Sum(seed, servers=servers), np.zeros(SHAPE.entries, object)
        first, second = np.random.default_rng(seed).choice(SHAPE.length, 2, replace=False)
        entries[first] = SHAPE.clip
        assert one.accepts(one.forged(entries))
        entries[second] = extra
        assert not one.accepts(one.forged(entries))
        assert not one.accepts(one.forged(entries, hidden_off_the_diagonal(entries)))
        for row in range(1, SHAPE.rows + 1):
            assert not one.accepts(one.forged(entries, false_trace(entries, row)))


def test_a_liar_who_knew_the_challenge_would_pass():
    one, entries = Sum(1), np.full(SHAPE.entries, SHAPE.clip, object)

    def change(gram):
        false_trace(entries, 1)(gram)
        gram[0, 0] -= (SHAPE.clip**2 - entries @ entries) * one.weights()[0] ** 2

    upload = one.forged(entries, change)
    assert one.accepts(upload)
    one.asked = bytes(32)
    assert not one.accepts(upload)


def test_no_part_of_an_upload_can_be_changed_cut_or_borrowed():
    one = Sum(2)
    padded, rest = one.honest(vector_of(2, SHAPE))
    whole = padded + rest
    for at in range(0, len(whole), 13):
        flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        assert not one.accepts((flipped[: len(padded)], flipped[len(padded) :]))
    for upload in ((padded, b""), (padded[:-8], rest), (padded + rest[:8], rest[8:])):
        assert not one.accepts(upload)
    assert not Sum(3).accepts((padded, rest))


def test_what_the_collector_works_out_is_uniform_whatever_the_vector():
    for vector in (np.zeros(SHAPE.length, np.int64), vector_of(0, SHAPE)):
        sums = [Sum(seed) for seed in range(40)]
        uploads = [one.honest(vector) for one in sums]
        mixes = np.concatenate([one.mix(it) for one, it in zip(sums, uploads, strict=True)])
        grams = [numbers(field.digits_in(rest[-SHAPE.gram_size :])) for _, rest in uploads]
        for seen in (mixes, np.concatenate(grams)):
            assert stats.kstest((seen / PRIME).astype(float), "uniform").pvalue > 1e-3


def test_two_challenges_would_show_a_combination_of_the_rows():
    """The control for the key server's refusal in test_guards."""
    one, vector, other = Sum(4), vector_of(4, SHAPE), bytes(32)
    upload, rows = one.honest(vector), table_of(vector).reshape(SHAPE.rows, -1)
    shown = one.mix(upload) - one.mix(upload, other) - (one.weights() - one.weights(other)) @ rows
    assert not (shown % PRIME).any()


def test_a_key_server_can_test_a_guess_only_if_it_has_the_collectors_seed():
    one, vector = Sum(5), vector_of(5, SHAPE)
    upload, ticket = one.honest(vector), numbers(field.digits_in(one.tickets()[0]))
    column = table_of(vector).reshape(SHAPE.rows, -1)[:, 0]

    def verdict(known):
        """Adding 1 to z₀ adds 2z₀ + 1 to z·z, which a right guess can make up for."""
        guess = one.weights() @ column + sum(numbers(proof.blinding(SHAPE, k))[0] for k in known)
        false = ticket.copy()
        false[0], false[-2] = false[0] - 1, false[-2] - 2 * guess - 1
        return Challenge(SHAPE, one.asked).accepts(*upload, [field.digits_of(false).tobytes()])

    assert verdict([*one.keys, one.seed])
    assert not verdict(one.keys)


def test_the_distance_covers_the_two_vectors_that_are_furthest_apart():
    shape = Shape.of(10_000, LARGEST_CLIP)
    vector = np.full(shape.length, shape.clip // math.isqrt(shape.length))
    apart = np.abs(table_of(vector, shape) - table_of(-vector, shape)).sum()
    pad = proof.bounded_pad(Random(bytes(32)), 100_000)
    assert np.ptp(pad) == pytest.approx(2**61, rel=1e-3)
    assert apart / 2**61 < shape.distance < 1.05 * apart / 2**61
