"""GMP's integers, typed as `int`: they do all that `int` does here, several times faster."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import gmpy2

_gmp: Any = gmpy2

big: Callable[[int], int] = _gmp.mpz
from_bytes: Callable[[bytes], int] = _gmp.mpz.from_bytes
gcd: Callable[[int, int], int] = _gmp.gcd
invert: Callable[[int, int], int] = _gmp.invert
is_prime: Callable[[int], bool] = _gmp.is_prime
next_prime: Callable[[int], int] = _gmp.next_prime
power: Callable[[int, int, int], int] = _gmp.powmod
# Releases the GIL, which `power` does not.
power_each: Callable[[Sequence[int], int, int], list[int]] = _gmp.powmod_base_list


def digits(value: int, width: int, count: int) -> list[int]:
    """The lowest `count` digits of `value` in base 2^width, lowest first."""
    found: list[int] = _gmp.unpack(_gmp.f_mod_2exp(value, width * count), width)
    return found + [big(0)] * (count - len(found))


def byte_length(bits: int) -> int:
    return (bits + 7) // 8


def join(values: Iterable[int], width: int) -> bytes:
    """Non-negative integers as big-endian fields of `width` bytes."""
    return b"".join([value.to_bytes(width, "big") for value in values])


def split(data: bytes, width: int) -> list[int]:
    return [from_bytes(data[start : start + width]) for start in range(0, len(data), width)]
