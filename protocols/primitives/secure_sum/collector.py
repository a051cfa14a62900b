"""The collector's side of secure aggregation: one running total, however many upload."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.core.codec import digest, encode
from veilmesh.protocols.core.errors import Invalid, RunFailed
from veilmesh.protocols.core.party import KEYSERVER, Folded, Party, Step
from veilmesh.protocols.primitives.secure_sum.keyserver import release_seconds
from veilmesh.protocols.primitives.secure_sum.messages import (
    PadSum,
    PadSumQuery,
    SumQuestion,
    Upload,
)
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters, Words

_SLOWEST_UPLOADS = 10e6  # bytes a second into the collector, for the round's deadline
_SLOWEST_MACHINE = 20  # times the modelled cost


@dataclass(frozen=True)
class Summed:
    total: NDArray[np.float64]
    terminals: Sequence[int]  # whose uploads are in it
    missing: Mapping[int, str]


async def secure_sum(
    party: Party,
    step: Step,
    question: SumQuestion,
    *,
    to: Sequence[int] | None = None,
    partial: bool = False,
    allow: float = 0.0,
) -> Summed:
    """Sum the uploads of all terminals, or of those in `to`. Other arguments are `gather`'s."""
    parameters = question.terms
    asked = range(len(party.run.users)) if to is None else to
    folded = await add_uploads(party, step, question, asked, partial=partial, allow=allow)
    query = PadSumQuery(
        parameters, digest(type(question).__name__, encode(question)), folded.terminals
    )
    pads = await party.request(
        KEYSERVER, step, query, PadSum, allow=_SLOWEST_MACHINE * release_seconds(query)
    )
    total = parameters.from_words(_words(folded.total, parameters) - _words(pads.words, parameters))
    if np.linalg.norm(total) > parameters.longest_sum(len(folded.terminals)):
        raise RunFailed(
            f"the sum of {step.name} (round {step.round}) overflowed: it is longer than "
            f"{len(folded.terminals):,} honest uploads can make it, so some party has spoilt it"
        )
    return Summed(total, folded.terminals, folded.missing)


async def add_uploads(
    party: Party,
    step: Step,
    question: SumQuestion,
    asked: Sequence[int],
    *,
    partial: bool = False,
    allow: float = 0.0,
) -> Folded:
    """The total of the uploads as they came, pads and all."""
    parameters = question.terms

    def add(total: bytearray, terminal: int, upload: Upload) -> None:
        running = np.frombuffer(total, parameters.word)
        running += _words(upload.padded, parameters)

    allow += len(asked) * parameters.size / _SLOWEST_UPLOADS
    return await party.fold(
        step, [(asked, question)], Upload, parameters.size, add, partial=partial, allow=allow
    )


def _words(data: bytes, parameters: SumParameters) -> Words:
    if len(data) != parameters.size:
        raise Invalid(f"{len(data)} bytes came in place of {parameters.size}")
    return np.frombuffer(data, parameters.word)
