"""This machine's speed at the two things that `cdmf` does, from a few milliseconds of each."""

import time
from collections.abc import Callable

from veilmesh.protocols.builtin.cdmf.costs import Speed
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.integers import big
from veilmesh.protocols.primitives.crypto.packing import SLOTS

_TRIES = 25
_REPEATS = 40
_SLOTS = 25
_SLOTS_OF_WORK = 1.5  # in masking, packing and unpacking one
_SUSTAINED = 1.2  # the best of short tries flatters a machine whose cores are all busy


def measure_speed(key_bits: int) -> Speed:
    random = Random.from_seed(0, "speed")
    square = big(random.bits(2 * key_bits) | 1 << 2 * key_bits - 1)
    left, right = big(random.below(square)), big(random.below(square))
    slots_s = _seconds(lambda: SLOTS.unpack(SLOTS.pack(SLOTS.masks(_SLOTS, random)), _SLOTS))
    return Speed(_seconds(lambda: left * right % square), slots_s / _SLOTS / _SLOTS_OF_WORK)


def _seconds(work: Callable[[], object]) -> float:
    tries = []
    for _ in range(_TRIES):
        started = time.perf_counter()
        for _ in range(_REPEATS):
            work()
        tries.append(time.perf_counter() - started)
    return _SUSTAINED * min(tries) / _REPEATS
