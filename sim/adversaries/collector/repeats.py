"""Asking a terminal for more noisy answers than its budget pays for."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from veilmesh.protocols.builtin.clustering.answers import unpack_columns
from veilmesh.protocols.builtin.clustering.messages import (
    CountsQuery,
    EdgesQuery,
    EdgesReport,
    pack_set,
)
from veilmesh.protocols.builtin.dpmf.messages import ErrorsQuery, ErrorsReport, RatingsReport
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.party import Party, Step
from veilmesh.protocols.core.records import Done, Message
from veilmesh.protocols.primitives.privacy.mechanisms import largest_keep
from veilmesh.protocols.primitives.secure_sum.messages import PadSumQuery, SumQuestion
from veilmesh.sim.adversaries.base import AdversaryContext, Questions
from veilmesh.sim.adversaries.collector.base import VICTIM, HostileCollector

M = TypeVar("M", bound=Message)

FRESH = "fresh answers"
EXCESS = "answers past the budget"
TRIES = 8
SLICES = 4  # of the allowance, so that some overlapping queries fit wherever budget is left


class Exchange(NamedTuple):
    to: int
    step: Step
    question: Message
    answer: Message


class _Remembering(HostileCollector):
    """Keeps the victim's answers in the honest run, and the key server's noised ones."""

    def __init__(self, context: AdversaryContext, party: Party) -> None:
        super().__init__(context, party)
        self.heard: list[Exchange] = []

    @classmethod
    def why_inapplicable(cls, protocol: Protocol[Any], settings: Any) -> str | None:
        return None if protocol.privacy(settings).budget else "the run has no privacy budget"

    async def gather(self, step: Step, questions: Questions, *rest: Any, **how: Any) -> Any:
        gathered = await self.party.gather(step, questions, *rest, **how)
        if VICTIM in gathered.answers:
            self._remember(step, questions, gathered.answers[VICTIM])
        return gathered

    async def fold(self, step: Step, questions: Questions, *rest: Any, **how: Any) -> Any:
        expect, size, add = rest

        def remember_and_add(total: bytearray, terminal: int, answer: Message) -> None:
            add(total, terminal, answer)
            if terminal == VICTIM:
                self._remember(step, questions, answer)

        return await self.party.fold(step, questions, expect, size, remember_and_add, **how)

    async def request(
        self, to: int, step: Step, message: Message, expect: type[M], **how: Any
    ) -> M:
        answer = await self.party.request(to, step, message, expect, **how)
        if isinstance(message, PadSumQuery):
            self.heard.append(Exchange(to, step, message, answer))
        return answer

    def _remember(self, step: Step, questions: Questions, answer: Message) -> None:
        if not isinstance(answer, Done):
            question = next(message for to, message in questions if VICTIM in to)
            self.heard.append(Exchange(VICTIM, step, question, answer))


class ReAsk(_Remembering):
    """Puts every question again, to average the noise away."""

    @classmethod
    def breach(cls, settings: Any) -> str | None:
        return FRESH

    async def play(self, honest: Callable[[], Awaitable[object]]) -> object:
        output = await honest()
        async for chance in self.chances():
            for to, step, question, first in self.heard:
                steps = [step]
                if not isinstance(question, SumQuestion | PadSumQuery):  # a sum's step is its name
                    steps.append(Step(step.round, f"{step.name} again {chance}"))
                for each in steps:
                    if (answer := await self.attempt(to, each, question, type(first))) is not None:
                        self.did("stored answers" if answer == first else FRESH)
        return output


class Overspend(_Remembering):
    """Goes on asking after the run has used the budget, in queries that overlap."""

    @classmethod
    def breach(cls, settings: Any) -> str | None:
        return EXCESS

    async def play(self, honest: Callable[[], Awaitable[object]]) -> object:
        output = await honest()
        paid = [each for each in self.heard if each.to == VICTIM]
        clustering = self.context.session.protocol.task == "clustering"
        async for chance in self.chances():
            for number, (question, expect) in enumerate(self._more(paid, chance, clustering)):
                step = Step(chance, f"more {number}")
                if (answer := await self.attempt(VICTIM, step, question, expect)) is None:
                    continue
                if clustering:
                    paid.append(Exchange(VICTIM, step, question, answer))
                if not clustering or self._passes_allowance(paid):
                    self.did(EXCESS)
        return output

    def _more(
        self, paid: Sequence[Exchange], chance: int, clustering: bool
    ) -> Iterator[tuple[Message, type[Message]]]:
        users = len(self.party.run.users)
        for number in range(TRIES if paid else 0):
            last = paid[-1]
            if clustering:
                random = self.context.secret.child(chance, number)
                columns = pack_set(np.sort(random.permutation(users)[: users - 1]), users)
                epsilon = self.settings.allowance / SLICES
                yield EdgesQuery(columns, epsilon, largest_keep(epsilon)), EdgesReport
            elif isinstance(rated := paid[0].answer, RatingsReport):
                guesses = [chance + number / TRIES] * len(rated.items)
                yield ErrorsQuery(number % (self.settings.epochs + 1), guesses), ErrorsReport
            else:
                yield last.question, type(last.answer)

    def _passes_allowance(self, paid: Sequence[Exchange]) -> bool:
        """By the collector's own count, not the ledger's."""
        spent = np.zeros(len(self.party.run.users))
        costs = {each.question for each in paid}  # a repeated query gets no new noise
        for query in costs:
            assert isinstance(query, EdgesQuery | CountsQuery)
            spent[unpack_columns(query.columns, len(spent))] += query.epsilon
        return bool(spent.max() > self.settings.allowance * (1 + 1e-9))
