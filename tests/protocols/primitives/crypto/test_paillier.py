from functools import cache

import phe
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.cipher import NoCipher
from veilmesh.protocols.primitives.crypto.integers import is_prime
from veilmesh.protocols.primitives.crypto.interop import from_phe, to_phe
from veilmesh.protocols.primitives.crypto.keys import generate_key
from veilmesh.protocols.primitives.crypto.packing import to_fixed
from veilmesh.protocols.primitives.crypto.paillier import Paillier, PaillierHolder
from veilmesh.protocols.primitives.crypto.powers import FixedBase, GrowingBase, multi_power

both_kinds = pytest.mark.parametrize("kind", ["subgroup", "standard"])
seeded = settings(derandomize=True, deadline=None, max_examples=40)
plaintexts = st.integers(-(2**600), 2**600)


@cache
def keyed(kind, bits=512):
    key = generate_key(kind, bits, Random.from_seed(1, kind))
    return key, Paillier(key.public), PaillierHolder(key)


@both_kinds
@seeded
@given(plaintext=plaintexts, seed=st.integers(0, 99))
def test_phe_decrypts_what_either_side_encrypts(kind, plaintext, seed):
    key, public, holder = keyed(kind)
    ciphertext = public.encrypt(plaintext, Random.from_seed(seed))
    assert holder.encrypt(plaintext, Random.from_seed(seed)) == ciphertext
    assert to_phe(key).raw_decrypt(int(ciphertext)) == plaintext % public.modulus
    assert holder.decrypt([ciphertext]) == [plaintext % public.modulus]


@both_kinds
@seeded
@given(terms=st.lists(st.tuples(plaintexts, plaintexts), max_size=6), extra=plaintexts)
def test_arithmetic_on_ciphertexts_is_arithmetic_on_plaintexts(kind, terms, extra):
    key, public, _ = keyed(kind)
    random = Random.from_seed(2)
    total = public.dot([public.encrypt(m, random) for m, _ in terms], [s for _, s in terms])
    total = public.refresh(public.shift(total, extra), 5, random)
    expected = sum(m * s for m, s in terms) + extra + 5
    scalars = [abs(s) for _, s in terms]
    opened = [to_phe(key).raw_decrypt(int(c)) for c in [total, *public.multiples(total, scalars)]]
    assert opened == [expected * s % public.modulus for s in [1, *scalars]]


def test_a_key_from_phe_reads_its_ciphertexts():
    p, q = keyed("standard")[0].primes
    theirs = phe.PaillierPrivateKey(phe.PaillierPublicKey(int(p * q)), int(p), int(q))
    holder = PaillierHolder(from_phe(theirs, Random.from_seed(3)))
    assert holder.decrypt([theirs.public_key.raw_encrypt(12345, r_value=987654321)]) == [12345]
    assert theirs.raw_decrypt(int(holder.encrypt(678, Random.from_seed(4)))) == 678


@pytest.mark.parametrize("bits", [2048, 3072])
def test_a_full_subgroup_key_has_the_stated_sizes(bits):
    key, public, holder = keyed("subgroup", bits)
    assert key.public.n.bit_length() == bits
    for prime, order in zip(key.primes, key.orders, strict=True):
        assert is_prime(order)
        assert order.bit_length() == 256
        assert (prime - 1) % order == 0
        assert pow(key.public.h, order, prime**2) == 1 != key.public.h % prime
    assert key.public.exponent_bits == 512 + 64
    assert holder.decrypt([public.encrypt(7, Random.from_seed(5))]) == [7]
    assert str(key.primes[0]) not in repr(key)


@both_kinds
def test_false_ciphertexts_are_rejected(kind):
    key, public, holder = keyed(kind)
    n, good = public.modulus, public.encrypt(1, Random.from_seed(6))
    for false in (0, n * n, n * n + 1, n, 5 * n, key.primes[0]):
        with pytest.raises(Invalid):
            public.decode(public.encode([good, false]), 2)
        with pytest.raises(Invalid):
            holder.decrypt([good, false])
    with pytest.raises(Invalid):
        public.decode(public.encode([good])[:-1], 1)


def test_a_ciphertext_outside_the_subgroup_on_either_side_is_not_opened():
    key, public, holder = keyed("subgroup")
    p, q = key.primes
    one_sided = [1 + a * a * (-2 * pow(a * a, -1, b * b) % (b * b)) for a, b in ((p, q), (q, p))]
    for outside in (public.modulus**2 - 1, 2, *one_sided):
        assert public.valid([outside])
        with pytest.raises(Invalid):
            holder.decrypt([outside])


def test_refreshing_breaks_the_link_modulo_n():
    _, public, holder = keyed("subgroup")
    random = Random.from_seed(7)
    first = public.encrypt(9, random)
    assert public.shift(first, 1) % public.modulus == first % public.modulus
    second = public.refresh(first, 1, random)
    assert second % public.modulus != first % public.modulus
    assert holder.decrypt([second]) == [10]


@pytest.mark.parametrize("cipher", [keyed("subgroup")[1], NoCipher(512)])
def test_encoded_length_does_not_depend_on_the_value(cipher):
    random = Random.from_seed(8)
    encoded = [cipher.encode([cipher.encrypt(to_fixed(x), random)]) for x in (0, 1e-6, 5)]
    assert {len(data) for data in encoded} == {cipher.width}


@seeded
@given(terms=st.lists(st.tuples(st.integers(1, 2**250), plaintexts), max_size=5))
def test_multi_power_equals_a_product_of_powers(terms):
    root, expected = 2**127 - 1, 1
    terms = [(base, exponent) for base, exponent in terms if base % root]
    for base, exponent in terms:
        expected = expected * pow(base, exponent, root**2) % root**2
    assert multi_power([b for b, _ in terms], [e for _, e in terms], root) == expected


def test_a_table_widens_with_use_and_gives_the_same_powers():
    root, random = 2**61 - 1, Random.from_seed(9)
    table = GrowingBase(3**70, root, 50)
    first_width = table.width
    for _ in range(1000):
        exponent = random.bits(50)
        assert table.power(exponent) == pow(3**70, exponent, root**2)
    assert table.width > first_width


@pytest.mark.parametrize("exponent", [-1, 2**50])
def test_a_table_refuses_an_exponent_it_does_not_cover(exponent):
    with pytest.raises(ValueError, match="exponent"):
        FixedBase(3, 2**61 - 1, 50, 4).power(exponent)
