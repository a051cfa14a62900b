"""The secure sums that a collector opened, from its own view."""

from collections.abc import Iterator

import numpy as np

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.primitives.secure_sum.messages import (
    PadSum,
    PadSumQuery,
    SumQuestion,
    Upload,
)
from veilmesh.sim.experiment.transcripts import View


def opened_sums(
    view: View, kinds: tuple[type[SumQuestion], ...]
) -> Iterator[tuple[SumQuestion, list[int], Floats]]:
    """Each question of these kinds, who answered it, and their total."""
    questions = {
        (at.round, at.step): question for kind in kinds for at, question in view.sent(kind)
    }
    uploads = {(at.round, at.step, *at.others): it.padded for at, it in view.received(Upload)}
    pads = {(at.round, at.step): it.words for at, it in view.received(PadSum)}
    for entry, query in view.sent(PadSumQuery):
        step, word = (entry.round, entry.step), query.terms.word
        if step in questions:
            total = -np.frombuffer(pads[step], word)
            for user in query.cohort:
                total += np.frombuffer(uploads[*step, user], word)
            yield questions[step], query.cohort, query.terms.from_words(total)
