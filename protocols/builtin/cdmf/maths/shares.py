"""Arithmetic that both sides do alike: the key server on masked values, a terminal on its masks.

The difference of the two results is the result on the true values, rounded up or down at random
and without bias. That is how products are rescaled with nothing opened.
"""

from collections.abc import Sequence
from operator import mul

from veilmesh.protocols.builtin.cdmf.maths.layout import OPERAND_BITS, Layout
from veilmesh.protocols.primitives.crypto.packing import SCALE_BITS, SLOTS, to_fixed

_SHIFT = SCALE_BITS + OPERAND_BITS


def user_operand(slots: Sequence[int]) -> list[int]:
    return [slot >> OPERAND_BITS for slot in slots]


def place_operand(layout: Layout, row: Sequence[int]) -> list[int]:
    """q = u + v."""
    if layout.parts == 1:
        return user_operand(row)
    public, private = layout.fixed_gains
    pairs = zip(row, row[layout.factors :], strict=False)
    return [(u * public + v * private) >> _SHIFT for u, v in pairs]


def error_operand(errors: Sequence[int], rate: float) -> list[int]:
    """Each error times the learning rate."""
    fixed_rate = to_fixed(rate)
    return [error * fixed_rate >> _SHIFT for error in errors]


def decays(layout: Layout, row: Sequence[int]) -> list[int]:
    """What the penalty takes from each part of a row, packed."""
    size = layout.factors
    return [
        SLOTS.pack([slot * decay >> SCALE_BITS for slot in row[part * size : (part + 1) * size]])
        for part, decay in enumerate(layout.fixed_decays)
    ]


def inner(left: Sequence[int], right: Sequence[int]) -> int:
    total: int = sum(map(mul, left, right))
    return total
