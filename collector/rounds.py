"""The collector's Party: rounds, their quorum, and the checkpoint at the end of each."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import msgspec
import numpy as np

from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.errors import Disproved, HeldUp, Invalid, Refused, RunFailed, listed
from veilmesh.protocols.core.party import COLLECTOR, Folded, Gathered, Run, Step
from veilmesh.protocols.core.records import Message, Record
from veilmesh.protocols.runtime.asking import Exchange, open_answer
from veilmesh.protocols.runtime.party import NodeParty
from veilmesh.protocols.runtime.session import Session
from veilmesh.protocols.runtime.store import Address
from veilmesh.protocols.runtime.wire.frames import Answer
from veilmesh.protocols.runtime.wire.meter import FAILED_PROOF, INVALID_ANSWER
from veilmesh.protocols.runtime.wire.reports import Absence, RoundTiming

T = TypeVar("T")
M = TypeVar("M", bound=Message)

_CHECKS_PER_TICK = 2048
_REASONS_SHOWN = 3
_NOT_KEPT = msgspec.Raw(encode(None))


class FinishedRound(Record, frozen=True, kw_only=True):
    answers: dict[int, msgspec.Raw]
    absences: dict[int, Absence]
    timing: RoundTiming
    total: bytes = b""  # of a folded round

    @property
    def missing(self) -> dict[int, str]:
        return {terminal: absence.reason for terminal, absence in self.absences.items()}


def name_absent(run: Run, absences: Mapping[int, Absence]) -> str:
    """Who is missing and why, in a few lines however many they are."""
    by_reason: dict[Absence, list[str]] = {}
    for terminal in sorted(absences):
        by_reason.setdefault(absences[terminal], []).append(run.users[terminal])
    parts = []
    for absence, users in list(by_reason.items())[:_REASONS_SHOWN]:
        verb = "held up" if absence.held_up else "refused" if absence.refused else "lost"
        verb = "rejected" if absence.disproved else verb
        parts.append(f"{verb}: {listed(users)} ({absence.reason})")
    if len(by_reason) > _REASONS_SHOWN:
        parts.append(f"and others, for {len(by_reason) - _REASONS_SHOWN} more reasons")
    if any(absence.reason.startswith("no answer in") for absence in by_reason):
        parts.append("if they are only slow, give a longer --deadline")
    return "; ".join(parts)


class CollectorParty(NodeParty):
    def __init__(self, session: Session, show_progress: Callable[[str], None]) -> None:
        super().__init__(session, COLLECTOR)
        self.started = 0.0
        self.excused: frozenset[int] = frozenset()  # known at the start to be unable to pay
        self.notes: list[str] = []
        self.rounds: dict[Step, RoundTiming] = {}
        self.absences: dict[int, Absence] = {}  # the first of each terminal
        self.rejected: set[int] = set()
        self._still_absent: dict[int, Absence] = {}  # as of when each was last asked
        self._show_progress = show_progress

    @property
    def returned(self) -> list[int]:
        return sorted(self.absences.keys() - self._still_absent.keys())

    def progress(self, text: str) -> None:
        self._show_progress(text)

    def note(self, text: str) -> None:
        self.notes.append(text)

    def save_training(self, state: object) -> None:
        if checkpoint := self.session.node.machine.checkpoint:
            checkpoint.save(encode(state))

    def saved_training(self, kind: type[T]) -> T | None:
        checkpoint = self.session.node.machine.checkpoint
        # A restarted collector must replay its rounds from where this run began.
        state = self.once("taken up", bytes, lambda: (checkpoint and checkpoint.load()) or b"")
        return decode(state, kind) if state else None

    async def gather(
        self,
        step: Step,
        questions: Sequence[tuple[Sequence[int], Message]],
        expect: type[M],
        *,
        check: Callable[[int, M], object] | None = None,
        partial: bool = False,
        allow: float = 0.0,
    ) -> Gathered[M]:
        finished = self._journalled(step)
        if finished is None:
            exchange = await self.session.asker.ask(self.me, step, questions, allow)
            ended = self.session.node.machine.now()
            answers = await self._valid_answers(exchange, expect, check)
            bodies = {terminal: exchange.answers[terminal].body for terminal in answers}
            finished = self._journal(step, exchange, bodies, ended)
        else:
            answers = {
                terminal: decode(body, expect) for terminal, body in finished.answers.items()
            }
        self._check_quorum(step, finished, expect, partial)
        return Gathered(answers, finished.missing)

    async def fold(
        self,
        step: Step,
        questions: Sequence[tuple[Sequence[int], Message]],
        expect: type[M],
        size: int,
        add: Callable[[bytearray, int, M], object],
        *,
        partial: bool = False,
        allow: float = 0.0,
    ) -> Folded:
        finished = self._journalled(step)
        if finished is None:
            total, added, rejected = bytearray(size), [], {}

            def take(answer: Answer) -> None:
                try:
                    add(total, answer.sender, open_answer(answer, expect))
                    added.append(answer.sender)
                except Refused as error:
                    rejected[answer.sender] = self._absence(answer.sender, error)

            exchange = await self.session.asker.ask(self.me, step, questions, allow, take=take)
            exchange.absences.update(rejected)
            bodies = dict.fromkeys(sorted(added), _NOT_KEPT)
            now = self.session.node.machine.now()
            finished = self._journal(step, exchange, bodies, now, bytes(total))
        self._check_quorum(step, finished, expect, partial)
        return Folded(finished.total, list(finished.answers), finished.missing)

    def _address(self, step: Step) -> Address:
        return self.run.id, "rounds", f"{step.round}/{step.name}"

    def _journalled(self, step: Step) -> FinishedRound | None:
        if step in self.rounds:
            raise ValueError(f"{step} has been used for another round")
        return self.session.node.store.get(self._address(step), FinishedRound)

    def _journal(
        self,
        step: Step,
        exchange: Exchange,
        answers: dict[int, msgspec.Raw],
        ended: float,
        total: bytes = b"",
    ) -> FinishedRound:
        finished = FinishedRound(
            answers=answers,
            absences=dict(sorted(exchange.absences.items())),
            timing=self._timing(step, exchange, len(answers), ended),
            total=total,
        )
        self.session.node.store.put(self._address(step), finished)
        return finished

    def _absence(self, terminal: int, error: Refused) -> Absence:
        if isinstance(error, Disproved):
            self.set_aside([terminal], FAILED_PROOF)
            return Absence(reason=str(error), disproved=True)
        if isinstance(error, Invalid):
            self.set_aside([terminal], INVALID_ANSWER)
            return Absence(reason=f"an invalid answer: {error}")
        return Absence(reason=str(error), refused=True, held_up=isinstance(error, HeldUp))

    async def _valid_answers(
        self, exchange: Exchange, expect: type[M], check: Callable[[int, M], object] | None
    ) -> dict[int, M]:
        """The good answers. Refusals and bad answers join the exchange's absences."""
        answers = {}
        for count, terminal in enumerate(sorted(exchange.answers), 1):
            try:
                answer = open_answer(exchange.answers[terminal], expect)
                if check:
                    check(terminal, answer)
                answers[terminal] = answer
            except Refused as error:
                exchange.absences[terminal] = self._absence(terminal, error)
            if count % _CHECKS_PER_TICK == 0:
                await asyncio.sleep(0)
        return answers

    def _timing(self, step: Step, exchange: Exchange, answered: int, ended: float) -> RoundTiming:
        p50, p99 = 1000 * np.percentile(exchange.latencies or [0.0], (50, 99))
        return RoundTiming(
            name=step.name,
            round=int(step.round),
            asked=answered + len(exchange.absences),
            answered=answered,
            start_s=exchange.started - self.started,
            duration_s=ended - exchange.started,
            p50_ms=float(p50),
            p99_ms=float(p99),
        )

    def _check_quorum(
        self, step: Step, finished: FinishedRound, expect: type[Message], partial: bool
    ) -> None:
        timing = self.rounds[step] = finished.timing
        for terminal in finished.answers if self._still_absent else ():
            self._still_absent.pop(terminal, None)
        self._still_absent.update(finished.absences)
        self.absences = finished.absences | self.absences
        self.rejected.update(each for each, why in finished.absences.items() if why.disproved)
        enrolled = len(self.run.users)
        present = enrolled - len(self._still_absent)
        waited = f"the collector waited for {expect.__name__} ({step.name}, round {step.round})"
        needed = self.run.needed(timing.asked)
        # A sample may hold more than its share of them, and others have been charged by now.
        if timing.asked < enrolled and (excused := len(self.excused & finished.absences.keys())):
            needed = max(self.run.needed(timing.asked - excused), min(needed, 1))
        if not partial and timing.answered < needed:
            raise RunFailed(
                f"{waited}: {timing.answered} of {timing.asked} {self.run.noun}s answered, and "
                f"the quorum is {needed}; " + name_absent(self.run, finished.absences)
            )
        if present < self.run.needed(enrolled):
            raise RunFailed(
                f"{waited}: {present} of {enrolled} {self.run.noun}s are left, and the quorum is "
                f"{self.run.needed(enrolled)}; " + name_absent(self.run, self._still_absent)
            )
