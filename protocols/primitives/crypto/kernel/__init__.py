"""The optional vector kernel, in C: what it offers, and which build of it this process uses.

`ifma.c` and `avx2.c` each supply five small operations, and include `module.h`, the binding. That
rests on `private.h`, `public.h` and `ring.h`, which is the place to start reading.
"""

import platform
from functools import cache
from importlib import import_module
from typing import NewType, Protocol, cast

from veilmesh.protocols.core.arithmetic import (
    FASTEST_FIRST,
    VARIABLE,
    Arithmetic,
    BackEndName,
    forced_back_end,
)
from veilmesh.protocols.core.errors import InputError

INTERFACE = 2  # as in `module.h`
HOW_TO_BUILD = "install a C compiler and Python's headers, and then install veilmesh again"

Ring = NewType("Ring", object)
Table = NewType("Table", object)
Key = NewType("Key", object)


class Kernel(Protocol):
    """Numbers are big-endian, and as long as a ciphertext unless said otherwise.

    Plaintexts and logs are half as long, and exponents take the fewest bytes that hold `bits`.
    A wrong length raises `ValueError`. R is the Montgomery radix, and r the root: n, p or q.
    """

    INTERFACE: int
    SUPPORTED: int
    LANES: int
    ENCRYPT_WIDTH: int

    def lengths(self, root_bits: int, exponent_bits: int, /) -> tuple[int, int, int]:
        """The bits of R and of an exponent's own radix, and the bytes of a table's entry."""

    def ring(self, root_bits: int, root: bytes, scale: bytes, /) -> Ring:
        """For an odd r, given R⁶ modulo r²."""

    def products(self, ring: Ring, left: bytes, right: bytes, /) -> bytes: ...

    def witness(self, ring: Ring, numbers: bytes, /) -> bytes:
        """A number that is coprime to r only if all of these are units below r²."""

    def dots(
        self, ring: Ring, bases: bytes, picks: bytes, exponents: bytes,
        terms: int, bits: int, width: int, /,
    ) -> bytes:  # fmt: skip
        """The product of each `terms` terms.

        Bases come in groups of `width`. A term is a pick, which is a group's index in two bytes,
        and an exponent for each base in that group.
        """

    def horner(self, ring: Ring, terms: bytes, shift: int, /) -> bytes:
        """Each result is the one before it to the power 2^shift, times the next term."""

    def table(self, ring: Ring, bases: bytes, inverses: bytes, width: int, /) -> Table:
        """Given the base of each window of `width` bits, and its inverse modulo r."""

    def fixed_powers(self, table: Table, exponents: bytes, bits: int, logs: bytes, /) -> bytes:
        """Each base^exponent · (1 − log·r)."""

    def key(
        self, prime_bits: int, order_bits: int, exponent_bits: int, size: int,
        constants: bytes, bases: bytes, inverses: bytes, /,
    ) -> Key:  # fmt: skip
        """`private.h` lists the constants."""

    def encrypt(self, key: Key, exponents: bytes, bits: int, plaintexts: bytes, /) -> bytes: ...

    def decrypt(self, key: Key, ciphertexts: bytes, /) -> bytes | None:
        """None if any is outside the subgroup."""


@cache
def built(name: BackEndName) -> Kernel | None:
    """None also for a build that an update of the source has left behind."""
    try:
        kernel = cast(Kernel, import_module(f"{__name__}._{name}"))
    except ImportError:
        return None
    return kernel if kernel.INTERFACE == INTERFACE else None


def available() -> list[BackEndName]:
    """The back ends that can run here, fastest first."""
    return [
        name
        for name in FASTEST_FIRST
        if name == "gmpy2" or ((kernel := built(name)) and kernel.SUPPORTED)
    ]


def arithmetic() -> Arithmetic:
    """This process's back end. Raises `InputError` if one is forced that cannot run."""
    names, forced = available(), forced_back_end()
    if forced and forced not in names:
        cause = f"the vector kernel is not built: {HOW_TO_BUILD}"
        if not _could_be_built(forced):
            cause = "this processor lacks those instructions"
        raise InputError(f"{VARIABLE} asks for {forced}, but {cause}")
    if forced and forced != names[0]:
        return Arithmetic(name=forced, because="forced")
    unbuilt = names[0] == "gmpy2" and _could_be_built("avx2")
    return Arithmetic(name=names[0], because="not built" if unbuilt else None)


def _could_be_built(name: BackEndName) -> bool:
    return not built(name) and platform.machine() == "x86_64"
