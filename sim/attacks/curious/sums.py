"""The secure sums that a collector opened, from its own view."""

from collections import defaultdict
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
    """Each question of these kinds, who answered it, and the total before its own noise."""
    questions = {
        (at.round, at.step): question for kind in kinds for at, question in view.sent(kind)
    }
    uploads = {(at.round, at.step, *at.others): it.padded for at, it in view.received(Upload)}
    pads = defaultdict(list)  # one from each key server
    for at, answer in view.received(PadSum):
        pads[at.round, at.step].append(answer.words)
    for step, query in {(at.round, at.step): it for at, it in view.sent(PadSumQuery)}.items():
        if step in questions:
            total = np.zeros(query.terms.length, word := query.terms.word)
            for user in query.cohort:
                total += np.frombuffer(uploads[*step, user], word)
            for words in pads[step]:
                total -= np.frombuffer(words, word)
            yield questions[step], query.cohort, query.terms.from_words(total)
