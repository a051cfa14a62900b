"""The collector's side of secure aggregation: one running total, however many upload."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from veilmesh.protocols.core.codec import digest, encode
from veilmesh.protocols.core.errors import Invalid, RunFailed
from veilmesh.protocols.core.party import Folded, Party, Step
from veilmesh.protocols.primitives.secure_sum.keyserver import noise_seconds, noise_words
from veilmesh.protocols.primitives.secure_sum.messages import (
    PadSum,
    PadSumQuery,
    SumQuestion,
    Upload,
)
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters, Words
from veilmesh.protocols.primitives.secure_sum.settings import UNPROVED
from veilmesh.protocols.primitives.secure_sum.tickets import (
    SLOWEST_MACHINE,
    Checker,
    ask_keyservers,
)

_SLOWEST_UPLOADS = 10e6  # bytes a second into the collector, for the round's deadline


@dataclass(frozen=True)
class Summed:
    total: NDArray[np.float64]
    terminals: Sequence[int]  # whose uploads are in it
    missing: Mapping[int, str]  # and why, which may be that a proof failed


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
    parameters, named = question.terms, digest(type(question).__name__, encode(question))
    asked = range(len(party.run.users)) if to is None else to
    adding = functools.partial(add_uploads, party, step, question, asked, partial=partial)
    if parameters.proved:
        checker = Checker(party, step, parameters, named)
        await checker.fetch([int(terminal) for terminal in asked])
        proving = 2 * SLOWEST_MACHINE * len(asked) * parameters.shape.seconds
        folded = await adding(allow=allow + proving, check=checker.check)
        checker.close()
    else:
        party.count(UNPROVED, 1)
        folded = await adding(allow=allow)
    words = _words(folded.total, parameters).copy()
    query = PadSumQuery(parameters, named, folded.terminals)
    for pads in await ask_keyservers(party, step, query, PadSum):
        words -= _words(pads.words, parameters)
    if parameters.collector_adds_noise:
        random = party.random(f"sum noise/{step.round}/{step.name}")
        draw = functools.partial(noise_words, random, parameters)
        words += await party.offload(draw, noise_seconds(parameters))
    # Only now: whether the run stops is seen by all, so it must depend on a noised sum.
    total = parameters.from_words(words)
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
    check: Callable[[int, Upload], None] = lambda terminal, upload: None,
) -> Folded:
    """The total of the uploads that pass `check`, as they came, pads and all."""
    parameters = question.terms

    def add(total: bytearray, terminal: int, upload: Upload) -> None:
        check(terminal, upload)
        add_upload(total, upload, parameters)

    allow += len(asked) * parameters.upload_size / _SLOWEST_UPLOADS
    return await party.fold(
        step, [(asked, question)], Upload, parameters.size, add, partial=partial, allow=allow
    )


def add_upload(total: bytearray, upload: Upload, parameters: SumParameters) -> None:
    running = np.frombuffer(total, parameters.word)
    running += _words(upload.padded, parameters)


def _words(data: bytes, parameters: SumParameters) -> Words:
    if len(data) != parameters.size:
        raise Invalid(f"{len(data)} bytes came in place of {parameters.size}")
    return np.frombuffer(data, parameters.word)
