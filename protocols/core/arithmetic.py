"""The back ends of big-number arithmetic. All give the same bytes, so only speed is at stake."""

import os
from typing import Literal, get_args

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.records import Record

BackEndName = Literal["ifma", "avx2", "gmpy2"]
FASTEST_FIRST: tuple[BackEndName, ...] = get_args(BackEndName)
VARIABLE = "VEILMESH_ARITHMETIC"


class Arithmetic(Record, frozen=True, kw_only=True):
    """What one process uses, and why, if its processor could run a faster one."""

    name: BackEndName
    because: Literal["forced", "not built"] | None = None


def forced_back_end() -> BackEndName | None:
    wanted = os.environ.get(VARIABLE)
    for name in FASTEST_FIRST:
        if name == wanted:
            return name
    if wanted:
        raise InputError(f"{VARIABLE} must be ifma, avx2 or gmpy2, not {wanted!r}")
    return None
