import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.packing import SLOTS, Overflow, from_fixed, to_fixed
from veilmesh.protocols.primitives.crypto.pads import pad_sums, pads
from veilmesh.protocols.primitives.crypto.tickets import Tickets

MODULUS = 2**2047 + 12345
LIMIT = 2**SLOTS.value_bits
seeded = settings(derandomize=True, deadline=None)
vectors = st.lists(st.integers(1 - LIMIT, LIMIT - 1), min_size=1, max_size=SLOTS.capacity(2048))


@pytest.mark.parametrize("value", [np.int64(3), np.float32(-0.1), 0, 31.999])
def test_numbers_round_trip(value):
    assert from_fixed(to_fixed(value)) == pytest.approx(float(value), abs=2**-33)


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf, 32, -32])
def test_what_does_not_fit_is_refused(value):
    with pytest.raises(Overflow):
        to_fixed(value)


@seeded
@given(vectors)
def test_signed_vectors_round_trip(values):
    assert SLOTS.unpack_signed(SLOTS.pack(values) % MODULUS, len(values), MODULUS) == values


@seeded
@given(vectors, st.integers(0, 99))
def test_masked_slots_never_carry_into_each_other(values, seed):
    masks = SLOTS.masks(len(values), Random.from_seed(seed))
    slots = SLOTS.unpack((SLOTS.pack(values) + SLOTS.pack(masks)) % MODULUS, len(values))
    assert [slot - mask for slot, mask in zip(slots, masks, strict=True)] == values


def test_masks_are_uniform_on_78_bits():
    masks = [int(mask) - LIMIT for mask in SLOTS.masks(4000, Random.from_seed(1))]
    assert min(masks) >= 0
    assert max(masks).bit_length() == 78
    for bit in range(78):
        assert 1800 < sum(mask >> bit & 1 for mask in masks) < 2200


@pytest.mark.parametrize("values", [[LIMIT, 0], [0, -LIMIT], [0, 2**70], [0, 0, 1]])
def test_an_overflowed_vector_is_detected(values):
    with pytest.raises(Overflow):
        SLOTS.unpack_signed(SLOTS.pack(values) % MODULUS, 2, MODULUS)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_sum_of_1024_extreme_values_is_exact_in_its_slots(sign):
    extreme = [sign * (LIMIT - 1), -sign * (LIMIT - 1)] * 12
    masks = SLOTS.masks(24, Random.from_seed(2))
    slots = SLOTS.unpack((1024 * SLOTS.pack(extreme) + SLOTS.pack(masks)) % MODULUS, 24)
    assert [s - m for s, m in zip(slots, masks, strict=True)] == [1024 * v for v in extreme]


def test_pads_cancel_only_for_the_same_secrets_and_context():
    secrets, context = [bytes([i]) * 32 for i in range(3)], ("run", 1, b"digest")
    each = [pads(secret, context, 4, MODULUS) for secret in secrets]
    total = [sum(column) % MODULUS for column in zip(*each, strict=True)]
    assert pad_sums(secrets, context, 4, MODULUS) == total
    others = [pad_sums(secrets[:2], context, 4, MODULUS)] + [
        pad_sums(secrets, other, 4, MODULUS)
        for other in (("other", 1, b"digest"), ("run", 2, b"digest"), ("run", 1, b"else"))
    ]
    drawn = [pad for row in (total, *each, *others) for pad in row]
    assert len(set(drawn)) == len(drawn)
    assert min(drawn).bit_length() > 2030


def test_a_ticket_opens_only_unchanged_and_in_its_context():
    tickets = Tickets(bytes(32))
    ticket = tickets.issue(b"some state", b"here")
    assert b"some state" not in ticket
    assert Tickets(bytes(32)).redeem(ticket, b"here") == b"some state"
    flipped = ticket[:-1] + bytes([ticket[-1] ^ 1])
    for false, context in ((ticket, b"there"), (flipped, b"here"), (b"", b"here")):
        with pytest.raises(Invalid):
            tickets.redeem(false, context)
