"""Every vector back end against gmpy2, byte for byte. `test_kernel_builds.py` reruns this file."""

import math
import os
import random as stdlib
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto import vector
from veilmesh.protocols.primitives.crypto.integers import (
    big,
    digits,
    join,
    next_prime,
    power,
    split,
)
from veilmesh.protocols.primitives.crypto.kernel import available, built
from veilmesh.protocols.primitives.crypto.keys import (
    PrivateKey,
    PublicKey,
    generate_key,
    key_from_primes,
)
from veilmesh.protocols.primitives.crypto.paillier import Paillier, PaillierHolder
from veilmesh.protocols.primitives.crypto.scalar import ScalarPrivate

# Those that users can choose, and those on either side of a change in the count of limbs.
ROOT_BITS = (256, 258, 508, 509, 512, 1028, 1029, 2046, 2048, 2068, 2069, 3072, 4096)
KEY_BITS = (256, 258, 510, 1016, 1018, 2048, 3072, 4096)
seeded = settings(derandomize=True, deadline=None, max_examples=25, database=None)


@pytest.fixture(scope="module", params=["ifma", "avx2"])
def name(request):
    if request.param not in available():
        pytest.skip(f"the {request.param} kernel is not built, or cannot run on this processor")
    return request.param


@pytest.mark.skipif(not os.environ.get("VEILMESH_NEEDS_KERNEL"), reason="the kernel is optional")
def test_the_kernel_is_built_where_it_must_be():
    assert built("ifma")
    assert "avx2" in available()


@cache
def key_of(kind, bits):
    if kind == "subgroup":
        return generate_key(kind, bits, Random.from_seed(3, bits))
    primes = key_of("subgroup", bits).primes  # the search is the slow part
    return key_from_primes(kind, primes, (primes[0] - 1, primes[1] - 1), Random.from_seed(1))


@cache
def holder_of(name, kind="subgroup", bits=512):
    return PaillierHolder(key_of(kind, bits), name)


def ring_of(kernel, root):
    bits = root.bit_length()
    size, (radix, _, _) = (2 * bits + 7) // 8, kernel.lengths(bits, 1)
    scale = power(2, 6 * radix, root * root)
    return kernel.ring(bits, join([root], size), join([scale], size)), size


@pytest.mark.parametrize("bits", ROOT_BITS)
def test_the_ring_at_its_edges(name, bits):
    """Roots and numbers of all ones make the longest columns and carries."""
    kernel, random = built(name), stdlib.Random(bits)
    for root in map(big, (2**bits - 1, 2 ** (bits - 1) + 1, random.getrandbits(bits) | 1)):
        root |= 1 << bits - 1
        (ring, size), square = ring_of(kernel, root), root * root
        values = [0, 1, 2, root - 1, root, root + 1, square - root, square - 1, square]
        values += [256**size - 1, random.randrange(square)]
        left, right = zip(*product(values, repeat=2), strict=True)
        found = kernel.products(ring, join(left, size), join(right, size))
        assert split(found, size) == [x * y % square for x, y in zip(left, right, strict=True)]

        for value in values:
            (witness,) = split(kernel.witness(ring, join([1] * 8 + [value], size)), size)
            assert (math.gcd(witness, root) == 1) == (value < square and math.gcd(value, root) == 1)

        for terms in (values[1:4], [square - 1, 1, *values[-2:]] * 3, values[3:6], values[6:8]):
            running = [terms[0] % square]
            for term in terms[1:]:
                running.append(power(running[-1], 2**3, square) * term % square)
            assert split(kernel.horner(ring, join(terms, size), 3), size) == running

        bases, picks = [*values, 3], [3, 0, 1, 2, 2, 3, 0, 0, 3, 1]
        exponents = [1, 2**11 - 1, 0, 1234, 1] * 6
        picked = [bases[3 * group + i] for group in picks for i in range(3)]
        raised = [power(base, e, square) for base, e in zip(picked, exponents, strict=True)]
        found = kernel.dots(ring, join(bases, size), join(picks, 2), join(exponents, 2), 2, 11, 3)
        assert split(found, size) == [
            math.prod(raised[k : k + 6]) % square for k in range(0, 30, 6)
        ]


@pytest.mark.parametrize("windows", [1, 2, 3, 6, 7])
def test_entries_whose_running_digit_overflows(name, windows):
    """With a root this close to R, the bit that `Entries` has to spare is set once in 4,000."""
    kernel, random = built(name), stdlib.Random(windows)
    root = next_prime(2**508 - 2**400)
    (ring, size), square = ring_of(kernel, root), root * root
    bases = [random.randrange(square) for _ in range(windows)]
    inverses = [power(base, -1, root) for base in bases]
    table = kernel.table(ring, join(bases, size), join(inverses, size), 3)
    powers = [[power(base, digit, square) for digit in range(8)] for base in bases]
    count, bits = min(8**windows, 10_000), 3 * windows
    exponents = random.sample(range(8**windows), count)
    found = kernel.fixed_powers(table, join(exponents, -(-bits // 8)), bits, bytes(count * 64))
    assert split(found, size) == [
        math.prod(map(list.__getitem__, powers, digits(exponent, 3, windows))) % square
        for exponent in exponents
    ]


@pytest.mark.parametrize("bits", KEY_BITS)
@pytest.mark.parametrize("kind", ["subgroup", "standard"])
def test_every_key_gives_the_same_bytes(name, kind, bits):
    key, random = key_of(kind, bits), stdlib.Random(bits)
    (p, q), n, top = key.primes, key.public.n, 2**key.public.exponent_bits - 1
    plaintexts = [0, 1, -1, n - 1, n, p, q, -(n**2) - 5, random.randrange(n)]
    order = key.orders[0]
    exponents = [0, 1, top, order - 1, order, top - top % order, top - top % order - 1]
    exponents += [math.prod(key.orders), random.randrange(top)]
    expected = reference(key, tuple(plaintexts), tuple(exponents))
    public, private = vector.VectorPublic(built(name), key.public), holder_of(name, kind, bits)
    assert isinstance(private._private, vector.VectorPrivate)
    for side in (public, private._private):
        assert side.encrypt(plaintexts, exponents) == join(expected, key.public.width)
    assert private.decrypt(expected) == [plaintext % n for plaintext in plaintexts]


@cache
def reference(key, plaintexts, exponents):
    """Straight from the definition, modulo each prime's square for speed."""
    n, (p, q) = key.public.n, key.primes
    found = []
    for plaintext, exponent in zip(plaintexts, exponents, strict=True):
        at_p, at_q = (power(key.public.h, exponent % (r * r - r), r * r) for r in (p, q))
        blind = at_p + (at_q - at_p) * power(p * p, -1, q * q) % (q * q) * p * p
        found.append((1 + plaintext * n) * blind % (n * n))
    return found


@pytest.mark.parametrize("bits", [512, 2048, 3072, 4096])
def test_sums_and_multiples_at_every_size(name, bits):
    ours, theirs = holder_of(name, bits=bits), holder_of("gmpy2", bits=bits)
    random = stdlib.Random(bits)
    sealed = ours.load(ours.encrypt_encoded(range(11), Random.from_seed(1)))
    scalars = [0, 1, -1, 2**64, 2**64 - 1, -(2**200)] + [random.getrandbits(170) for _ in range(5)]
    assert ours.dot(sealed, scalars, 80) == theirs.dot(sealed, scalars)
    rows, short = [sealed[at : at + 3] for at in range(9)], [-(2**21), 0, 2**21 - 1]
    assert ours.dot_each(rows, short) == theirs.dot_each(rows, short)
    scalars = [0, 1, 2**63 - 1, random.getrandbits(62)]
    assert ours.multiples(sealed[3], scalars) == theirs.multiples(sealed[3], scalars)


scalars = (
    st.integers(-(2**300), 2**300) | st.integers(-3, 3) | st.integers(0, 300).map((1).__lshift__)
)


@seeded
@given(
    terms=st.lists(st.tuples(st.integers(), scalars), max_size=20),
    slot_bits=st.sampled_from([1, 7, 52, 64, 80, 5000]),
    seed=st.integers(0, 99),
)
def test_any_batch_gives_the_same_bytes(name, terms, slot_bits, seed):
    plaintexts, scalars = [m for m, _ in terms], [s for _, s in terms]

    def play(holder, public):
        random = Random.from_seed(seed)
        encoded = public.encrypt_encoded(plaintexts, random)
        sealed = holder.decode(encoded, len(terms))
        total = public.dot(sealed, scalars, slot_bits)
        rows = [sealed[at:] + sealed[:at] for at in range(min(len(terms), 10))]
        results = [total, *public.multiples(total, list(map(abs, scalars)))]
        results += public.refresh_each(sealed, scalars, random) + public.dot_each(rows, scalars)
        summed = public.add_encoded(encoded, holder.encrypt_encoded(scalars, random))
        return summed, results, holder.decrypt(results), random.token(8)

    ours, theirs = (play(holder_of(each), public_of(each)) for each in (name, "gmpy2"))
    assert ours == theirs


@cache
def public_of(name):
    return Paillier(key_of("subgroup", 512).public, name)


def test_the_threads_own_rounding_is_left_alone(name):
    """The kernel on AVX2 rounds towards zero while it works."""
    tenth = float("0.1")
    public_of(name).encrypt(1, Random.from_seed(1))
    assert tenth + 2 * tenth == 0.30000000000000004


def test_more_terms_than_one_call_takes(name):
    ours, theirs = public_of(name), public_of("gmpy2")
    sealed = ours.load(ours.encrypt_encoded(range(300), Random.from_seed(1)))
    assert ours.dot(sealed, range(-150, 150)) == theirs.dot(sealed, range(-150, 150))
    assert ours.dot_each([sealed], range(300)) == [theirs.dot(sealed, range(300))]
    for huge in (2**5000 + 1, 2**40_000 + 1):
        assert ours.multiples(sealed[1], [huge]) == [power(sealed[1], huge, ours.modulus**2)]
    assert ours.dot_each([sealed[:1]], [2**5000]) == [theirs.dot(sealed[:1], [2**5000])]


def test_each_wider_table_gives_the_same_bytes_to_many_threads(name):
    key = key_of("subgroup", 256)
    ours, theirs = Paillier(key.public, name), PaillierHolder(key, "gmpy2")

    def encrypt(seed):
        return ours.encrypt_encoded([seed] * 300, Random.from_seed(seed))[: 3 * ours.width]

    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(encrypt, range(200)))
    assert found == [theirs.encrypt_encoded([s] * 3, Random.from_seed(s)) for s in range(200)]
    assert ours._public._tables.width == 12


@pytest.mark.parametrize("kind", ["subgroup", "standard"])
def test_a_false_ciphertext_is_found_in_any_lane(name, kind):
    key, ours, theirs = key_of(kind, 512), holder_of(name, kind), holder_of("gmpy2", kind)
    (p, q), n = key.primes, key.public.n
    one_sided = [1 + a * a * (-2 * pow(a * a, -1, b * b) % (b * b)) for a, b in ((p, q), (q, p))]
    good = ours.load(ours.encrypt_encoded(range(10), Random.from_seed(1)))

    def verdict(holder, batch):
        try:
            return holder.valid(batch), holder.decrypt(batch)
        except Invalid:
            return holder.valid(batch), None

    for false in (0, -1, 2, p, q * q, n, n * n - 1, n * n, n * n + 1, 256**ours.width, *one_sided):
        for at in range(len(good)):
            batch = [*good[:at], false, *good[at + 1 :]]
            assert verdict(ours, batch) == verdict(theirs, batch)
    assert verdict(ours, [*good, p]) == (False, None)


def test_keys_that_the_kernel_cannot_take_are_served_by_gmpy2(name):
    primes = (next_prime(2**100), next_prime(2**400))
    lopsided = key_from_primes(
        "standard", primes, (primes[0] - 1, primes[1] - 1), Random(bytes(32))
    )
    holder = PaillierHolder(lopsided, name)
    assert isinstance(holder._private, ScalarPrivate)
    assert holder.decrypt([holder.encrypt(5, Random.from_seed(1))]) == [5]
    for n in (2**511 + 2, 2**4096 + 1, 2**100 + 1):
        ours, theirs = (Paillier(PublicKey("subgroup", n, 7), each) for each in (name, "gmpy2"))
        assert ours.dot([7, 11], [5, -3]) == theirs.dot([7, 11], [5, -3])
    huge = PrivateKey(PublicKey("standard", 2**4095 + 1, 7), (2**2048 + 1, 2**2047 - 1), (1, 1))
    assert not vector.takes_private(huge)


class Calls:
    """A kernel that notes the arguments of each function's last call."""

    def __init__(self, kernel):
        self._kernel, self.noted = kernel, {}

    def __getattr__(self, attribute):
        if not callable(found := getattr(self._kernel, attribute)):
            return found

        def call(*arguments):
            self.noted[attribute] = arguments
            return found(*arguments)

        return call


@pytest.fixture(scope="module")
def good_calls(name):
    calls, key = Calls(built(name)), key_of("subgroup", 256)
    public, private = vector.VectorPublic(calls, key.public), vector.VectorPrivate(calls, key)
    sealed = public.add(public.encrypt([1] * 9, [2] * 9), private.encrypt([3] * 9, [4] * 9))
    assert public.valid(sealed)
    assert private.decrypt(public.multiples(split(sealed, key.public.width)[0], [999])) == [3996]
    assert calls.noted.keys() == {it for it in dir(built(name)) if it[0].islower()}
    return calls.noted


def spoilt(good_calls, spoil):
    for function, arguments in good_calls.items():
        for at, argument in enumerate(arguments):
            for bad in spoil(argument):
                yield function, (*arguments[:at], bad, *arguments[at + 1 :])


def test_every_wrong_length_and_type_is_refused(name, good_calls):
    handles = [good_calls[function][0] for function in ("products", "fixed_powers", "decrypt")]

    def spoil(argument):
        if isinstance(argument, bytes):
            return [argument[:-1], argument + b"\0", bytearray(argument), None]
        if isinstance(argument, int):
            return [-1, -(2**31), 2**31 - 1, 2**31, None]
        return [None, b"", *(handle for handle in handles if handle is not argument)]

    for function, arguments in spoilt(good_calls, spoil):
        with pytest.raises((ValueError, TypeError, OverflowError)):
            getattr(built(name), function)(*arguments)
    ring, bases, picks, *rest = good_calls["dots"]
    with pytest.raises(ValueError, match="pick_of"):
        built(name).dots(ring, bases, join([len(bases) // 64 // rest[-1]], 2) + picks[2:], *rest)
    with pytest.raises(ValueError, match="MAX_TABLE_BYTES"):
        built(name).table(ring, bases * 40, bases * 40, 16)


def test_nonsense_of_any_length_is_refused_or_only_gives_nonsense(name, good_calls):
    """The sanitizers see whether any other memory is touched."""

    def spoil(argument):
        if isinstance(argument, bytes):
            return [b"", argument * 2, bytes(len(argument)), b"\xff" * len(argument)]
        if isinstance(argument, int):
            return [0, 1, 8, argument - 1, argument + 1, 2048, 4096, 4160, 4161]
        return []

    refused = served = 0
    for function, arguments in spoilt(good_calls, spoil):
        try:
            getattr(built(name), function)(*arguments)
            served += 1
        except ValueError:
            refused += 1
    assert min(refused, served) > 50
