"""One-time pads modulo n, which a terminal and the key server derive from a shared secret."""

from collections.abc import Iterable

from veilmesh.protocols.core.randomness import Random, derive_key
from veilmesh.protocols.primitives.crypto.integers import big, byte_length, digits, from_bytes

_SURPLUS_BITS = 128  # makes the bias of reducing modulo n negligible
_CARRY_BYTES = 4  # left clear above each pad, so that whole runs of pads add as one number

Context = tuple[str | int | bytes, ...]


def pads(secret: bytes, context: Context, count: int, modulus: int) -> list[int]:
    """A pad for each index, independent of those for any other secret or context."""
    return pad_sums([secret], context, count, modulus)


def pad_sums(secrets: Iterable[bytes], context: Context, count: int, modulus: int) -> list[int]:
    """For each index, the sum of all the secrets' pads."""
    field = bytes(_CARRY_BYTES) + b"\xff" * byte_length(modulus.bit_length() + _SURPLUS_BITS)
    fields, sums = from_bytes(field * count), big(0)
    for secret in secrets:
        drawn = Random(derive_key(secret, "pads", *context)).token(count * len(field))
        sums += from_bytes(drawn) & fields
    return [total % modulus for total in digits(sums, 8 * len(field), count)]
