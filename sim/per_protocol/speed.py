"""This machine's speed at the two things that `cdmf` does, from a few milliseconds of each."""

import time
from collections.abc import Callable

from veilmesh.protocols.builtin.cdmf.costs import Speed
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.integers import big
from veilmesh.protocols.primitives.crypto.kernel import arithmetic
from veilmesh.protocols.primitives.crypto.keys import PublicKey
from veilmesh.protocols.primitives.crypto.packing import SLOTS
from veilmesh.protocols.primitives.crypto.paillier import Paillier

_LANES, _BITS = 8, 64
_LEFT_TO_GMP = 0.06  # of the arithmetic, beside the vector kernel: lone operations and conversions
_SLOTS = 25
_SLOTS_OF_WORK = 1.5  # in masking, packing and unpacking one
_SUSTAINED = 1.2  # the best of short tries flatters a machine whose cores are all busy


def measure_speed(key_bits: int) -> Speed:
    random = Random.from_seed(0, "speed")
    square = big(random.bits(2 * key_bits) | 1 << 2 * key_bits - 1)
    left, right = big(random.below(square)), big(random.below(square))
    slots_s = _seconds(lambda: SLOTS.unpack(SLOTS.pack(SLOTS.masks(_SLOTS, random)), _SLOTS))
    multiplication_s = _seconds(lambda: left * right % square)
    if arithmetic().name != "gmpy2":
        multiplication_s = _kernel_step_s(key_bits, random) + _LEFT_TO_GMP * multiplication_s
    return Speed(multiplication_s, slots_s / _SLOTS / _SLOTS_OF_WORK)


def _kernel_step_s(key_bits: int, random: Random) -> float:
    """A squaring or multiplication of one number, with every lane busy."""
    n = big(random.bits(key_bits) | 1 << key_bits - 1 | 1)
    cipher, rows = Paillier(PublicKey("subgroup", n, 1)), [[n + 1]] * _LANES
    seconds = _seconds(lambda: cipher.dot_each(rows, [(1 << _BITS) - 1]), tries=5, repeats=1)
    return seconds / _LANES / (2 * _BITS)


def _seconds(work: Callable[[], object], tries: int = 25, repeats: int = 40) -> float:
    times = []
    for _ in range(tries):
        started = time.perf_counter()
        for _ in range(repeats):
            work()
        times.append(time.perf_counter() - started)
    return _SUSTAINED * min(times) / repeats
