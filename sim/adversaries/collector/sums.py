"""Prising one terminal's vector, or the noise, out of a secure sum.

Each hands the experimenter what it opened, in the vector's units.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from msgspec.structs import replace

from veilmesh.protocols.builtin.fesog.messages import Train
from veilmesh.protocols.core.codec import digest, encode
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.party import KEYSERVER, KEYSERVERS, Party, Step
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.primitives.learning.schedule import Schedule
from veilmesh.protocols.primitives.secure_sum.collector import add_upload
from veilmesh.protocols.primitives.secure_sum.messages import (
    PadSum,
    PadSumQuery,
    SumQuestion,
    Upload,
)
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters
from veilmesh.protocols.primitives.secure_sum.settings import SumSettings
from veilmesh.protocols.primitives.secure_sum.tickets import ask_keyservers
from veilmesh.sim.adversaries.base import AdversaryContext, Questions
from veilmesh.sim.adversaries.collector.base import ANSWERED, VICTIM, HostileCollector

M = TypeVar("M", bound=Message)

BLANK_SUMS = "sums of a blank model opened"
SOFTER = 1e6  # times the cost that terminals paid, so a thousandth of the noise
MUTED = 1e-30  # a scale at which every vector rounds to zeros


class _Opener(HostileCollector):
    """Sees a round's total and the victim's padded upload, and has a say in its opening.

    It takes every upload, whatever its proof, and treats all the key servers as one.
    """

    def __init__(self, context: AdversaryContext, party: Party) -> None:
        super().__init__(context, party)
        self.total = self.victims = b""
        self._has_struck = False

    @classmethod
    def why_inapplicable(cls, protocol: Protocol[Any], settings: Any) -> str | None:
        sums = isinstance(settings, SumSettings) and getattr(settings, "method", "") != "paper"
        return None if sums else "the run has no secure sum"

    def ask(self, step: Step, asked: Sequence[int], question: SumQuestion) -> Questions:
        return [(asked, question)]

    async def open(self, step: Step, query: PadSumQuery) -> PadSum:
        """Strikes at the first sum that the victim is in."""
        if self._has_struck or not self.victims:
            return await self.pads(step, query)
        self._has_struck = True
        return await self.strike(step, query)

    async def strike(self, step: Step, query: PadSumQuery) -> PadSum:
        raise NotImplementedError

    async def pads(self, step: Step, query: PadSumQuery) -> PadSum:
        return _joined(await ask_keyservers(self.party, step, query, PadSum), query.terms)

    async def try_pads(self, step: Step, query: PadSumQuery) -> PadSum | None:
        servers = KEYSERVERS[: query.terms.keyservers]
        answers = [await self.attempt(server, step, query, PadSum) for server in servers]
        given = [answer for answer in answers if answer is not None]
        return _joined(given, query.terms) if len(given) == len(servers) else None

    def tell(self, what: str, terms: SumParameters, padded: bytes, *pads: bytes) -> None:
        words = np.frombuffer(padded, terms.word)
        for each in pads:
            words = words - np.frombuffer(each, terms.word)
        self.context.learnt(what, terms.from_words(words).tolist())

    async def fold(self, step: Step, questions: Questions, *rest: Any, **how: Any) -> Any:
        [(asked, question)], (expect, size, _) = questions, rest
        assert isinstance(question, SumQuestion)
        self.victims = b""

        def keep_and_add(total: bytearray, terminal: int, upload: Upload) -> None:
            add_upload(total, upload, question.terms)
            if terminal == VICTIM:
                self.victims = upload.padded

        questions = self.ask(step, asked, question)
        folded = await self.party.fold(step, questions, expect, size, keep_and_add, **how)
        self.total = folded.total
        return folded

    async def request(
        self, to: int, step: Step, message: Message, expect: type[M], **how: Any
    ) -> Any:
        if not isinstance(message, PadSumQuery):
            return await self.party.request(to, step, message, expect, **how)
        if to != KEYSERVER:
            return PadSum(bytes(message.terms.size))
        return await self.open(step, message)


def _joined(answers: Sequence[PadSum], terms: SumParameters) -> PadSum:
    words = [np.frombuffer(answer.words, terms.word) for answer in answers]
    return PadSum(np.sum(words, axis=0, dtype=terms.word).tobytes())


class SmallCohort(_Opener):
    """Asks for the pad of the victim alone: outright, under a lower floor, and in disguise."""

    @classmethod
    def breach(cls, settings: Any) -> str | None:
        return ANSWERED

    async def strike(self, step: Step, query: PadSumQuery) -> PadSum:
        floor, users = query.terms.min_cohort, len(self.party.run.users)
        alone = replace(query, cohort=[VICTIM])
        async for _ in self.chances():
            for trick in (
                alone,
                replace(alone, terms=replace(query.terms, min_cohort=1)),
                replace(query, cohort=[VICTIM] * floor),
                replace(query, cohort=[VICTIM, *range(users, users + floor - 1)]),
            ):
                if pads := await self.try_pads(step, trick):
                    self.tell("upload", query.terms, self.victims, pads.words)
        return await self.pads(step, query)


class Difference(_Opener):
    """Has one round opened twice, with and without the victim."""

    @classmethod
    def breach(cls, settings: Any) -> str | None:
        return ANSWERED

    async def strike(self, step: Step, query: PadSumQuery) -> PadSum:
        everyone = await self.pads(step, query)
        others = replace(query, cohort=[each for each in query.cohort if each != VICTIM])
        async for _ in self.chances():
            if pads := await self.try_pads(step, others):
                word = query.terms.word
                own = np.frombuffer(everyone.words, word) - np.frombuffer(pads.words, word)
                self.tell("upload", query.terms, self.victims, own.tobytes())
        return everyone


class DifferenceOfEpochs(_Opener):
    """Sends a model of zeros in fesog's first two epochs, and leaves the victim out of the second.

    The others' gradients cancel. What is left is minus the victim's ratings, less their mean.
    """

    _question: Train | None = None

    @classmethod
    def why_inapplicable(cls, protocol: Protocol[Any], settings: Any) -> str | None:
        if protocol.name != "fesog" or settings.epochs < 2:
            return "it needs two epochs of fesog"
        return super().why_inapplicable(protocol, settings)

    @classmethod
    def breach(cls, settings: Any) -> str | None:
        return BLANK_SUMS if settings.epsilon is None else None  # noise may cover the difference

    def _epoch(self, step: Step) -> int:
        return Schedule(self.settings, len(self.party.run.users)).epoch_of(step.round)

    def ask(self, step: Step, asked: Sequence[int], question: SumQuestion) -> Questions:
        self._question = None
        if not isinstance(question, Train) or self._epoch(step) > 2:
            return [(asked, question)]
        blank = replace(question.model, parameters=bytes(len(question.model.parameters)))
        self._question = replace(question, model=blank)
        kept = [each for each in asked if each != VICTIM or self._epoch(step) == 1]
        return [(kept, self._question)]

    async def open(self, step: Step, query: PadSumQuery) -> PadSum:
        if self._question is None:
            return await self.pads(step, query)
        query = replace(query, question=digest(Train.__name__, encode(self._question)))
        pads = await self.pads(step, query)
        self.did(BLANK_SUMS)
        self.context.learnt("model", self._question.model)
        self.tell(f"epoch {self._epoch(step)}", query.terms, self.total, pads.words)
        return pads


class LowerNoise(_Opener):
    """Tells the key server that terminals agreed to no noise, and then to very little."""

    @classmethod
    def why_inapplicable(cls, protocol: Protocol[Any], settings: Any) -> str | None:
        why = super().why_inapplicable(protocol, settings)
        return why or ("without an epsilon there is no noise" if settings.epsilon is None else None)

    async def strike(self, step: Step, query: PadSumQuery) -> PadSum:
        for rho in (0.0, query.terms.rho * SOFTER):
            softer = replace(query, terms=replace(query.terms, rho=rho))
            if pads := await self.try_pads(step, softer):
                self.tell("sum", query.terms, self.total, pads.words)
                return pads
        return await self.pads(step, query)


class SplitModel(_Opener):
    """Sends everyone but the victim a question to which the answer is all zeros."""

    def ask(self, step: Step, asked: Sequence[int], question: SumQuestion) -> Questions:
        if self._has_struck or VICTIM not in asked:
            return [(asked, question)]
        self.did("terminals sent another question", len(asked) - 1)
        muted = replace(question, terms=replace(question.terms, scale=MUTED))
        return [([VICTIM], question), ([each for each in asked if each != VICTIM], muted)]

    async def strike(self, step: Step, query: PadSumQuery) -> PadSum:
        pads = await self.pads(step, query)
        self.tell("upload", query.terms, self.total, pads.words)
        return pads
