"""The asking side of a run: who has been asked what, until they answer or are given up on."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import msgspec

from veilmesh.protocols.core.codec import decode, digest, encode, pack_ids
from veilmesh.protocols.core.errors import Invalid, Refused
from veilmesh.protocols.core.party import Step
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.runtime.endpoint import Contact
from veilmesh.protocols.runtime.probes.last_mile import Call, Leg
from veilmesh.protocols.runtime.probes.trace import Span, serving
from veilmesh.protocols.runtime.quota import TOO_MUCH_HELD, WASTE_A_QUESTION, HostQuota
from veilmesh.protocols.runtime.wire.frames import TAG_BYTES, Answer, Ask, Offline, Refusal
from veilmesh.protocols.runtime.wire.framing import BODY_VALUES_LIMIT, check_size, stream_size
from veilmesh.protocols.runtime.wire.reports import Absence
from veilmesh.protocols.runtime.wire.values import check_values

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.session import Session

M = TypeVar("M", bound=Message)
UNAWAITED = "late or repeated answers ignored"
_SMALL_ANSWER = 1 << 16  # there is one for each question, so these need no count
_Name = tuple[int, int, str, bytes]  # asker, round, step, tag


def open_answer(answer: Answer, expect: type[M]) -> M:
    if answer.kind == Refusal.__name__:
        raise Refused(decode(answer.body, Refusal).reason)
    if answer.kind != expect.__name__:
        raise Invalid(f"it sent {answer.kind} in place of {expect.__name__}")
    return decode(answer.body, expect)


@dataclass(eq=False, slots=True)
class Exchange:
    """One wait, for one party or for many."""

    started: float
    settled: asyncio.Future[None]
    parent: Call | None  # the request that this wait is part of, in a traced run
    take: Callable[[Answer], None] | None  # given each answer, which is then not kept
    open_errands: int = 0
    answers: dict[int, Answer] = field(default_factory=dict)
    held: list[tuple[HostQuota, int]] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)
    absences: dict[int, Absence] = field(default_factory=dict)


class _PendingRequest(msgspec.Struct, eq=False):
    """One question on its way to the parties of one process."""

    exchange: Exchange
    desk: "_PeerQueue"
    name: _Name
    post: bool
    kind: str
    body: msgspec.Raw
    waiting: dict[int, None]
    released: bool = False  # whether it has left its terminal
    size: int = 0  # for one recipient


@dataclass(eq=False)
class _PeerQueue:
    """The open questions to one process."""

    contact: Contact
    errands: dict[_Name, list[_PendingRequest]] = field(default_factory=dict)
    unsent: deque[_PendingRequest] = field(default_factory=deque)
    declined: str | None = None

    def all_errands(self) -> list[_PendingRequest]:
        return [errand for same_name in self.errands.values() for errand in same_name]


class Asker:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._desks: dict[str, _PeerQueue] = {}

    async def ask(
        self,
        asker: int,
        step: Step,
        questions: Sequence[tuple[Sequence[int], Message]],
        allow: float,
        *,
        post: bool = False,
        take: Callable[[Answer], None] | None = None,
    ) -> Exchange:
        """Returns once every recipient has answered or is among the absences."""
        node = self._session.node
        exchange = Exchange(node.machine.now(), node.loop.create_future(), serving.get(), take)
        deadline = self._session.plan.limits.deadline + allow
        errands: list[_PendingRequest] = []
        for recipients, message in questions:
            errands += self._errands(exchange, asker, step, recipients, message, post)
        exchange.open_errands = len(errands)
        for errand in errands:
            errand.desk.errands.setdefault(errand.name, []).append(errand)
        timer = node.loop.call_later(deadline / 2, self._dispatch, errands)
        expiry = node.loop.call_later(
            deadline, self._give_up, errands, Absence(reason=f"no answer in {deadline:g} s")
        )
        try:
            self._dispatch(errands)
            if exchange.open_errands:
                await exchange.settled
        finally:
            timer.cancel()
            expiry.cancel()
            for standing, size in exchange.held:
                standing.release(size)
            if exchange.open_errands:
                self._give_up(errands, Absence(reason="no longer wanted"))
        return exchange

    def _errands(
        self,
        exchange: Exchange,
        asker: int,
        step: Step,
        recipients: Sequence[int],
        message: Message,
        post: bool,
    ) -> list[_PendingRequest]:
        kind, body = type(message).__name__, msgspec.Raw(encode(message))
        check_size(len(body) + 4 * len(recipients), kind)
        if asker >= 0:
            check_values(body, BODY_VALUES_LIMIT)
        name = (asker, int(step.round), step.name, digest(kind, body)[:TAG_BYTES])
        if len(recipients) == 1:
            desk = self._desk(self._session.process_of(only := int(recipients[0])))
            return [_PendingRequest(exchange, desk, name, post, kind, body, {only: None})]
        by_process: dict[str, dict[int, None]] = {}
        for recipient in map(int, recipients):
            by_process.setdefault(self._session.process_of(recipient), {})[recipient] = None
        return [
            _PendingRequest(exchange, self._desk(process), name, post, kind, body, waiting)
            for process, waiting in by_process.items()
        ]

    def _desk(self, process: str) -> _PeerQueue:
        if process not in self._desks:
            self._desks[process] = _PeerQueue(self._session.reach(process))
        return self._desks[process]

    def _dispatch(self, errands: Sequence[_PendingRequest]) -> None:
        desks: dict[_PeerQueue, None] = {}
        last_mile = self._session.last_mile
        for errand in errands:
            if not errand.waiting:
                continue
            if last_mile and errand.name[0] >= 0:
                call, size = Call(*errand.name, *errand.waiting), stream_size(self._frame(errand))
                last_mile.carry(
                    Leg(call, call.asker, True, size),
                    partial(self._release, errand),
                    partial(self._lose, errand, call.recipient),
                )
            else:
                errand.released = True
                errand.desk.unsent.append(errand)
                desks[errand.desk] = None
        for desk in desks:
            self._sweep(desk)
            self._pump(desk)

    def _release(self, errand: _PendingRequest) -> None:
        errand.released = True
        errand.desk.unsent.append(errand)
        self._sweep(errand.desk)
        self._pump(errand.desk)

    def _frame(self, errand: _PendingRequest) -> Ask:
        asker, round, step, _ = errand.name
        recipients = pack_ids(errand.waiting)
        run = self._session.plan.id
        return Ask(run, round, step, asker, recipients, errand.post, errand.kind, errand.body)

    def _pump(self, desk: _PeerQueue) -> None:
        link = desk.contact.link
        if link is None or not desk.unsent or not self._session.trusts(link):
            return
        meter = self._session.meter
        while desk.unsent and link.has_room:
            errand = desk.unsent.popleft()
            if not errand.waiting:
                continue
            ask = self._frame(errand)
            errand.size = link.send(ask)
            if len(errand.waiting) > 1:  # on its own device, each would get a frame of its own
                alone = msgspec.structs.replace(ask, recipients=ask.recipients[:4])
                errand.size = stream_size(alone)
            desk.contact.standing.credit += WASTE_A_QUESTION * len(errand.waiting)
            meter.count(ask.sender, [*errand.waiting], errand.kind, errand.size)
            if recorder := self._session.recorder:
                recorder.asked(ask, errand.waiting, errand.name[3])

    def on_answer(self, process: str, answer: Answer) -> bool:
        """Whether it was awaited. If not, as when it is late or repeated, it is ignored."""
        desk, last_mile = self._desks.get(process), self._session.last_mile
        name = (answer.recipient, answer.round, answer.step, answer.tag)
        awaited = False
        for errand in tuple(desk.errands.get(name, ())) if desk else ():
            if answer.sender not in errand.waiting:
                continue
            awaited = True
            if answer.kind == Offline.__name__:
                self._lose(errand, answer.sender, decode(answer.body, Offline).reason)
            elif last_mile and answer.recipient >= 0:
                last_mile.carry(
                    Leg(Call(*name, answer.sender), answer.recipient, False, stream_size(answer)),
                    partial(self._take, errand, answer),
                    partial(self._lose, errand, answer.sender),
                )
            else:
                self._take(errand, answer)
        if not awaited:
            self._session.meter.reject(UNAWAITED)
            if answer.kind != Offline.__name__:
                self._record(process, answer)
        return awaited

    def _record(self, process: str, answer: Answer) -> None:
        """One that is ignored has still been seen."""
        session = self._session
        is_genuine = answer.recipient in session.parties and session.is_at(answer.sender, process)
        if session.recorder and is_genuine:
            session.recorder.was_answered(answer)

    def _take(self, errand: _PendingRequest, answer: Answer) -> None:
        if self._session.recorder:
            self._record(errand.desk.contact.name, answer)
        if answer.sender not in errand.waiting:
            return
        exchange, now = errand.exchange, self._session.node.machine.now()
        if exchange.take is None:
            if len(answer.body) > _SMALL_ANSWER and answer.sender >= 0:
                standing = errand.desk.contact.standing
                if not standing.has_room(len(answer.body)):
                    self._lose(errand, answer.sender, TOO_MUCH_HELD)
                    return
                standing.hold(len(answer.body))
                exchange.held.append((standing, len(answer.body)))
            exchange.answers[answer.sender] = answer
        elif not exchange.settled.done():
            try:
                exchange.take(answer)
            except Exception as error:  # the asker's own fault, so the link must not suffer it
                exchange.settled.set_exception(error)
        exchange.latencies.append(now - exchange.started)
        if tracer := self._session.tracer:
            call = Call(*errand.name, answer.sender)
            span = Span(
                "request", call.asker, call, exchange.started, now,
                errand.size, errand.kind, exchange.parent,
            )  # fmt: skip
            tracer.spans.append(span)
        del errand.waiting[answer.sender]
        if not errand.waiting:
            self._close(errand)

    def _lose(self, errand: _PendingRequest, recipient: int, reason: str) -> None:
        if recipient in errand.waiting:
            errand.exchange.absences[recipient] = Absence(reason=reason)
            del errand.waiting[recipient]
            if not errand.waiting:
                self._close(errand)

    def _give_up(self, errands: Sequence[_PendingRequest], absence: Absence) -> None:
        for errand in errands:
            if errand.waiting:
                errand.exchange.absences.update(dict.fromkeys(errand.waiting, absence))
                errand.waiting.clear()
                self._close(errand)

    def _close(self, errand: _PendingRequest) -> None:
        same_name = errand.desk.errands[errand.name]
        same_name.remove(errand)
        if not same_name:
            del errand.desk.errands[errand.name]
        exchange = errand.exchange
        exchange.open_errands -= 1
        if not exchange.open_errands and not exchange.settled.done():
            exchange.settled.set_result(None)

    def _sweep(self, desk: _PeerQueue) -> None:
        if self._session.ended.is_set():
            absence = Absence(reason="the run ended")
        elif desk.declined is not None:
            absence = Absence(reason=desk.declined, refused=True)
        elif lost := self._session.why_lost(desk.contact):
            absence = Absence(reason=lost)
        else:
            return
        self._give_up(desk.all_errands(), absence)
        desk.unsent.clear()

    def sweep(self) -> None:
        """Give up on processes that have been silent for too long."""
        for desk in self._desks.values():
            if desk.errands:
                self._sweep(desk)

    def on_declined(self, process: str, reason: str | None) -> None:
        desk = self._desk(process)
        desk.declined = reason
        self._sweep(desk)

    def on_connected(self, process: str) -> None:
        """What was asked on an earlier link may not have arrived, so ask it again."""
        if desk := self._desks.get(process):
            desk.unsent = deque(errand for errand in desk.all_errands() if errand.released)
            self._pump(desk)

    def on_room(self, process: str) -> None:
        if desk := self._desks.get(process):
            self._pump(desk)
