"""The collector: it holds the shared model, and sees only sums.

After a restart it trains again from the top, and finished sums return at once.
"""

import math
from collections.abc import Sequence

import numpy as np

from veilmesh.protocols.builtin.mirec import costs, messages, steps
from veilmesh.protocols.builtin.mirec.maths import graph
from veilmesh.protocols.builtin.mirec.maths.model import Layout, Model, Samples
from veilmesh.protocols.builtin.mirec.messages import PackedLesson, PackedModel
from veilmesh.protocols.builtin.mirec.settings import MirecSettings
from veilmesh.protocols.builtin.mirec.training import Aggregator, Training
from veilmesh.protocols.core.arrays import Floats, Indices
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Items, SequenceModel
from veilmesh.protocols.core.party import Party, Step
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.primitives.learning import arrays
from veilmesh.protocols.primitives.learning.arrays import Singles
from veilmesh.protocols.primitives.secure_sum.collector import secure_sum
from veilmesh.protocols.primitives.secure_sum.messages import SumQuestion
from veilmesh.protocols.primitives.secure_sum.parameters import LONGEST, SumParameters

# A gradient is clipped only so that the sum cannot wrap. A central run does not clip.
_LONGEST_GRADIENT_AN_ITEM = 10.0


async def collector(party: Party, settings: MirecSettings, catalogue: Items) -> SequenceModel:
    layout, users = Layout(settings, len(catalogue.items)), len(party.run.users)
    model, published = await Training(
        party, SecureAggregator(party, settings, layout), settings, layout
    ).run()
    party.progress("each terminal is ranking with the final model")
    await party.broadcast(
        steps.Steps(settings, users).finish,
        messages.Finish(PackedModel.of(model)),
        Done,
        allow=costs.allowance(layout, settings, users, 0),
    )
    return published


def check_catalogue(settings: MirecSettings, catalogue: Items) -> None:
    layout = Layout(settings, len(catalogue.items))
    limit = f"the collector can sum {LONGEST:,} entries, and with {layout.items:,} items"
    if layout.size > LONGEST:
        raise InputError(f"{limit} the model has {layout.size:,}; give fewer --factors")
    if settings.sums_pairs and (pairs := graph.pair_count(layout.items)) > LONGEST:
        raise InputError(f"{limit} the ItemCF table has {pairs:,}; give --neighbours embedding")


class SecureAggregator(Aggregator):
    def __init__(self, party: Party, settings: MirecSettings, layout: Layout) -> None:
        self._party, self._settings, self._layout = party, settings, layout
        self._longest = min(settings.max_length, layout.items)

    async def census(self) -> Floats:
        parameters = self._plan(self._layout.items, math.sqrt(self._longest))
        return await self._sum(steps.CENSUS, messages.Census(parameters))

    async def pairs(self) -> tuple[Indices, Floats]:
        if not (count := graph.pair_count(self._layout.items)):
            return np.zeros(0, np.intp), np.zeros(0)
        parameters = self._plan(count, self._longest)
        total = await self._sum(steps.PAIRS, messages.Pairs(parameters))
        return np.flatnonzero(total), total[total != 0]

    async def convolve(self, step: Step, embeddings: Singles, degrees: Singles) -> Floats:
        parameters = self._plan(embeddings.size, math.sqrt(self._longest + 1))
        question = messages.Convolve(parameters, arrays.pack(embeddings), arrays.pack(degrees))
        return await self._sum(step, question)

    async def gradient(
        self, step: Step, cohort: Sequence[int], model: Model, samples: Samples
    ) -> Floats:
        parameters = self._plan(
            self._layout.size, _LONGEST_GRADIENT_AN_ITEM * max(self._longest, 50), cohort
        )
        question = messages.Train(parameters, PackedModel.of(model), PackedLesson.of(samples))
        return await self._sum(step, question, cohort)

    async def validate(self, step: Step, model: Model) -> Floats:
        return await self._sum(step, messages.Validate(self._plan(3, 2), PackedModel.of(model)))

    def _plan(
        self, length: int, bound: float, cohort: Sequence[int] | None = None
    ) -> SumParameters:
        count = len(cohort or self._party.run.users)
        return SumParameters.plan(self._settings, length, bound, cohort=count)

    async def _sum(
        self, step: Step, question: SumQuestion, cohort: Sequence[int] | None = None
    ) -> Floats:
        """A cohort may fall short by chance. The whole roster must still keep its quorum."""
        count = len(cohort or self._party.run.users)
        allow = costs.allowance(self._layout, self._settings, count, question.terms.length)
        summed = await secure_sum(
            self._party, step, question, to=cohort, partial=cohort is not None, allow=allow
        )
        return summed.total
