"""The kit's Gaussian noise and Paillier, with no network."""

import asyncio
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilmesh.protocols import kit
from veilmesh.protocols.builtin.dpbias import DP_BIAS
from veilmesh.protocols.core.randomness import Random
from veilmesh.sim.audit.stage import Stage, Trial

QUICK = settings(max_examples=20, derandomize=True, deadline=None)


def stream():
    return Random.from_seed(1)


def test_gaussian_noise_has_the_size_that_rho_asks():
    noise = kit.GaussianNoise(rho=0.02, clip=3)
    assert 15 <= noise.sigma < 15.0001
    drawn = noise.release(stream(), np.zeros(20_000))
    assert drawn.std() == pytest.approx(15, rel=0.02)
    assert np.mean(np.abs(drawn) > 30) == pytest.approx(0.0455, abs=0.005)


@settings(QUICK, max_examples=100)
@given(st.lists(st.floats(), min_size=1, max_size=6), st.floats(1e-9, 1e9), st.floats(1e-6, 1e6))
def test_no_vector_moves_a_release_further_than_its_noise_allows(vector, clip, rho):
    noise = kit.GaussianNoise(rho, clip)
    shift = noise.release(stream(), vector) - noise.release(stream(), np.zeros(len(vector)))
    assert shift @ shift / (2 * noise.sigma**2) <= rho
    if math.hypot(*vector) <= clip:
        assert shift == pytest.approx(vector, abs=1e-7 * clip)


@pytest.mark.parametrize(("rho", "clip"), [(0, 1), (math.nan, 1), (1, 0), (1, math.inf)])
def test_gaussian_noise_refuses_what_it_cannot_calibrate(rho, clip):
    with pytest.raises(kit.Refused, match="must be from"):
        kit.GaussianNoise(rho, clip)


@pytest.fixture(scope="module")
def party():
    return Trial(Stage(DP_BIAS, DP_BIAS.settings(), None, ["a"]), bytes(32)).party(0)


@pytest.fixture(scope="module")
def key(party):
    return asyncio.run(kit.paillier_key(party))


@pytest.mark.parametrize("cost", [-1, math.nan, math.inf])
def test_nothing_can_be_spent_backwards(party, cost):
    with pytest.raises(kit.Refused, match="finite and not negative"):
        kit.spend(party, cost)


_WHOLE = st.integers(-(2**512) + 1, 2**512 - 1)


@settings(QUICK, max_examples=6)
@given(st.lists(st.tuples(_WHOLE, _WHOLE), max_size=2))
def test_paillier_agrees_with_plain_integers(party, key, pairs):
    cipher, ones, others = kit.Paillier(party, key.public), *([p[i] for p in pairs] for i in (0, 1))
    one, other = (cipher.encrypt(stream(), each) for each in (ones, others))
    assert key.decrypt(cipher.add(one, other)) == [a + b for a, b in pairs]
    assert key.decrypt(cipher.multiply(one, others)) == [a * b for a, b in pairs]
    assert key.decrypt(cipher.dot(one, others)) == [sum(a * b for a, b in pairs)]


def test_a_stream_that_is_used_twice_does_not_show_the_difference(party, key):
    cipher, n = kit.Paillier(party, key.public), int.from_bytes(key.public[:512])
    one, other = (int.from_bytes(cipher.encrypt(stream(), [value])) for value in (5, 7))
    assert (one - other) % n  # with one randomiser, they would be equal modulo n
    fresh = cipher.refresh(stream(), one.to_bytes(512))
    assert (int.from_bytes(fresh) != one, key.decrypt(fresh)) == (True, [5])


def test_paillier_refuses_what_is_not_its_own(party, key):
    cipher = kit.Paillier(party, key.public)
    good = cipher.encrypt(stream(), np.array([1, 2]))
    for bad in (good[:-1], bytes(len(good)), b"\xff" * len(good)):
        for use in (key.decrypt, lambda it: cipher.add(good, it), lambda it: cipher.check(it, 2)):
            with pytest.raises(kit.Invalid):
                use(bad)
    for public in (b"", key.public[1:], bytes(1024), key.public[:512] + bytes(511) + b"\1"):
        with pytest.raises(kit.Invalid, match="not a Paillier public key"):
            kit.Paillier(party, public)
    with pytest.raises(TypeError):
        cipher.encrypt(stream(), [0.5])
    with pytest.raises(kit.Refused, match=r"smaller than 2\^512"):
        cipher.encrypt(stream(), [2**512])
    with pytest.raises(kit.Refused, match="not 512"):
        asyncio.run(kit.paillier_key(party, 512))
