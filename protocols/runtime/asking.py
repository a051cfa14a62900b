"""The asking side of a run: who has been asked what, until they answer or are given up on.

`Asker.ask` opens an `Exchange`, and splits each question into one pending request for each process
that carries recipients. A request stays in that process's queue until it is settled. It is sent
when the link has room, and sent again on a new link and at half the deadline.

What must hold:

- An answer is matched by name (asker, round, step, the question's digest), never by order, and
  counts only if it comes from the process that was asked, for a recipient that is still awaited.
- Each recipient ends in one answer or one absence, by the deadline at the latest.
- Nothing is sent on a link whose certificate does not match the plan.
- Answers that are kept count against their host's quota until the exchange ends.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import msgspec

from veilmesh.protocols.core.codec import decode, digest, encode, pack_ids
from veilmesh.protocols.core.errors import HeldUp, Invalid, Refused
from veilmesh.protocols.core.party import Step
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.runtime.endpoint import Contact
from veilmesh.protocols.runtime.probes.last_mile import Call, Leg
from veilmesh.protocols.runtime.probes.trace import Span, serving
from veilmesh.protocols.runtime.quota import TOO_MUCH_HELD, WASTE_A_QUESTION, HostQuota
from veilmesh.protocols.runtime.wire.frames import TAG_BYTES, Answer, Ask, Offline, Refusal
from veilmesh.protocols.runtime.wire.framing import (
    BODY_VALUES_LIMIT,
    check_size,
    check_values,
    stream_size,
)
from veilmesh.protocols.runtime.wire.reports import Absence

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.session import Session

M = TypeVar("M", bound=Message)
UNAWAITED = "late or repeated answers ignored"
_REFUSAL, _OFFLINE = Refusal.__name__, Offline.__name__
_SMALL_ANSWER = 1 << 16  # there is one for each question, so these need no count
_Name = tuple[int, int, str, bytes]  # asker, round, step, tag


def open_answer(answer: Answer, expect: type[M]) -> M:
    if answer.kind == _REFUSAL:
        refusal = decode(answer.body, Refusal)
        raise (HeldUp if refusal.held_up else Refused)(refusal.reason)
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
    open_requests: int = 0
    answers: dict[int, Answer] = field(default_factory=dict)
    held: list[tuple[HostQuota, int]] = field(default_factory=list)
    latencies: list[float] = field(default_factory=list)
    absences: dict[int, Absence] = field(default_factory=dict)


class _PendingRequest(msgspec.Struct, eq=False):
    """One question on its way to the parties of one process."""

    exchange: Exchange
    queue: "_ProcessQueue"
    name: _Name
    post: bool
    kind: str
    body: msgspec.Raw
    waiting: dict[int, None]
    released: bool = False  # whether it has left its terminal
    size: int = 0  # for one recipient


@dataclass(eq=False)
class _ProcessQueue:
    """The open questions to one process."""

    contact: Contact
    requests: dict[_Name, list[_PendingRequest]] = field(default_factory=dict)
    unsent: deque[_PendingRequest] = field(default_factory=deque)
    declined: str | None = None

    def all_requests(self) -> list[_PendingRequest]:
        return [request for same_name in self.requests.values() for request in same_name]


class Asker:
    def __init__(self, session: "Session") -> None:
        self._session = session
        self._queues: dict[str, _ProcessQueue] = {}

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
        deadline = self._session.deadline + allow
        requests: list[_PendingRequest] = []
        for recipients, message in questions:
            requests += self._requests(exchange, asker, step, recipients, message, post)
        exchange.open_requests = len(requests)
        for request in requests:
            request.queue.requests.setdefault(request.name, []).append(request)
        timer = node.loop.call_later(deadline / 2, self._dispatch, requests)
        expiry = node.loop.call_later(
            deadline, self._give_up, requests, Absence(reason=f"no answer in {deadline:g} s")
        )
        try:
            self._dispatch(requests)
            if exchange.open_requests:
                await exchange.settled
        finally:
            timer.cancel()
            expiry.cancel()
            for quota, size in exchange.held:
                quota.release(size)
            if exchange.open_requests:
                self._give_up(requests, Absence(reason="no longer wanted"))
        return exchange

    def _requests(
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
            process = self._session.process_of(only := int(recipients[0]))
            queue = self._queues.get(process) or self._queue(process)
            return [_PendingRequest(exchange, queue, name, post, kind, body, {only: None})]
        by_process: dict[str, dict[int, None]] = {}
        for recipient in map(int, recipients):
            by_process.setdefault(self._session.process_of(recipient), {})[recipient] = None
        return [
            _PendingRequest(exchange, self._queue(process), name, post, kind, body, waiting)
            for process, waiting in by_process.items()
        ]

    def _queue(self, process: str) -> _ProcessQueue:
        if process not in self._queues:
            self._queues[process] = _ProcessQueue(self._session.reach(process))
        return self._queues[process]

    def _dispatch(self, requests: Sequence[_PendingRequest]) -> None:
        queues: dict[_ProcessQueue, None] = {}
        last_mile = self._session.last_mile
        for request in requests:
            if not request.waiting:
                continue
            if last_mile and request.name[0] >= 0:
                call, size = (
                    Call(*request.name, *request.waiting),
                    stream_size(self._frame(request)),
                )
                last_mile.carry(
                    Leg(call, call.asker, True, size),
                    partial(self._release, request),
                    partial(self._lose, request, call.recipient),
                )
            else:
                request.released = True
                request.queue.unsent.append(request)
                queues[request.queue] = None
        for queue in queues:
            self._sweep(queue)
            self._pump(queue)

    def _release(self, request: _PendingRequest) -> None:
        request.released = True
        request.queue.unsent.append(request)
        self._sweep(request.queue)
        self._pump(request.queue)

    def _frame(self, request: _PendingRequest) -> Ask:
        asker, round, step, _ = request.name
        recipients = pack_ids(request.waiting)
        run = self._session.plan.id
        return Ask(run, round, step, asker, recipients, request.post, request.kind, request.body)

    def _pump(self, queue: _ProcessQueue) -> None:
        link = queue.contact.link
        if link is None or not queue.unsent or not self._session.trusts(link):
            return
        unsent, quota = queue.unsent, queue.contact.quota
        devices, recorder = self._session.devices, self._session.recorder
        while unsent and link.has_room:
            request = unsent.popleft()
            if not (waiting := request.waiting):
                continue
            ask = self._frame(request)
            request.size = link.send(ask)
            if len(waiting) > 1:  # on its own device, each would get a frame of its own
                alone = msgspec.structs.replace(ask, recipients=ask.recipients[:4])
                request.size = stream_size(alone)
                devices.broadcast(ask.sender, waiting, ask.kind, request.size)
            else:
                (recipient,) = waiting
                devices.sent(ask.sender, recipient, ask.kind, request.size)
            quota.credit += WASTE_A_QUESTION * len(waiting)
            if recorder:
                recorder.asked(ask, waiting, request.name[3])

    def on_answer(self, process: str, answer: Answer) -> bool:
        """Whether it was awaited. If not, as when it is late or repeated, it is ignored."""
        queue, last_mile = self._queues.get(process), self._session.last_mile
        name = (answer.recipient, answer.round, answer.step, answer.tag)
        awaited = False
        for request in tuple(queue.requests.get(name, ())) if queue else ():
            if answer.sender not in request.waiting:
                continue
            awaited = True
            if answer.kind == _OFFLINE:
                self._lose(request, answer.sender, decode(answer.body, Offline).reason)
            elif last_mile and answer.recipient >= 0:
                last_mile.carry(
                    Leg(Call(*name, answer.sender), answer.recipient, False, stream_size(answer)),
                    partial(self._take, request, answer),
                    partial(self._lose, request, answer.sender),
                )
            else:
                self._take(request, answer)
        if not awaited:
            self._session.meter.reject(UNAWAITED)
            if answer.kind != _OFFLINE:
                self._record(process, answer)
        return awaited

    def _record(self, process: str, answer: Answer) -> None:
        """One that is ignored has still been seen."""
        session = self._session
        is_genuine = answer.recipient in session.parties and session.is_at(answer.sender, process)
        if session.recorder and is_genuine:
            session.recorder.was_answered(answer)

    def _take(self, request: _PendingRequest, answer: Answer) -> None:
        if self._session.recorder:
            self._record(request.queue.contact.name, answer)
        if answer.sender not in request.waiting:
            return
        exchange, now = request.exchange, self._session.node.machine.now()
        if exchange.take is None:
            if len(answer.body) > _SMALL_ANSWER and answer.sender >= 0:
                quota = request.queue.contact.quota
                if not quota.has_room(len(answer.body)):
                    self._lose(request, answer.sender, TOO_MUCH_HELD)
                    return
                quota.hold(len(answer.body))
                exchange.held.append((quota, len(answer.body)))
            exchange.answers[answer.sender] = answer
        elif not exchange.settled.done():
            try:
                exchange.take(answer)
            except Exception as error:  # the asker's own fault, so the link must not suffer it
                exchange.settled.set_exception(error)
        exchange.latencies.append(now - exchange.started)
        if tracer := self._session.tracer:
            call = Call(*request.name, answer.sender)
            span = Span(
                "request", call.asker, call, exchange.started, now,
                request.size, request.kind, exchange.parent,
            )  # fmt: skip
            tracer.spans.append(span)
        del request.waiting[answer.sender]
        if not request.waiting:
            self._close(request)

    def _lose(self, request: _PendingRequest, recipient: int, reason: str) -> None:
        if recipient in request.waiting:
            request.exchange.absences[recipient] = Absence(reason=reason)
            del request.waiting[recipient]
            if not request.waiting:
                self._close(request)

    def _give_up(self, requests: Sequence[_PendingRequest], absence: Absence) -> None:
        for request in requests:
            if request.waiting:
                request.exchange.absences.update(dict.fromkeys(request.waiting, absence))
                request.waiting.clear()
                self._close(request)

    def _close(self, request: _PendingRequest) -> None:
        same_name = request.queue.requests[request.name]
        same_name.remove(request)
        if not same_name:
            del request.queue.requests[request.name]
        exchange = request.exchange
        exchange.open_requests -= 1
        if not exchange.open_requests and not exchange.settled.done():
            exchange.settled.set_result(None)

    def _sweep(self, queue: _ProcessQueue) -> None:
        if self._session.ended.is_set():
            absence = Absence(reason="the run ended")
        elif queue.declined is not None:
            absence = Absence(reason=queue.declined, refused=True)
        elif lost := self._session.why_lost(queue.contact):
            absence = Absence(reason=lost)
        else:
            return
        self._give_up(queue.all_requests(), absence)
        queue.unsent.clear()

    def sweep(self) -> None:
        """Give up on processes that have been silent for too long."""
        for queue in self._queues.values():
            if queue.requests:
                self._sweep(queue)

    def on_declined(self, process: str, reason: str | None) -> None:
        queue = self._queue(process)
        queue.declined = reason
        self._sweep(queue)

    def on_connected(self, process: str) -> None:
        """What was asked on an earlier link may not have arrived, so ask it again."""
        if queue := self._queues.get(process):
            queue.unsent = deque(request for request in queue.all_requests() if request.released)
            self._pump(queue)

    def on_room(self, process: str) -> None:
        if queue := self._queues.get(process):
            self._pump(queue)
