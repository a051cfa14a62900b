"""A terminal's pad for one sum."""

import numpy as np

from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.party import Step
from veilmesh.protocols.core.randomness import Random, derive_key
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters, Words

SECONDS_A_BYTE = 6e-10  # to draw a pad and add it, for the virtual clock


def pad(secret: bytes, run: str, step: Step, terms: SumParameters, question: bytes) -> Words:
    """If the terminal and the key server differ on any argument, the sum opens to noise."""
    key = derive_key(secret, "sum pad", run, int(step.round), step.name, encode(terms), question)
    return np.frombuffer(Random(key).token(terms.size), terms.word)
