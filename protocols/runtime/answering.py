"""The answering side of a run: from a frame to a party's handler and back.

`Answerer.on_ask` checks a question, decodes it once, and gives it to each recipient's handler. A
plain handler answers at once, and a coroutine runs as a task. A broadcast is worked through in
bursts, as its link drains.

What must hold:

- A link speaks only for the parties that the plan and its certificate put at its far end, and only
  the collector broadcasts.
- A copy of a request in progress starts no second handler: it moves the answer to the newer link.
- A handler's error becomes a refusal, whose text is passed on only if it is a `RunFailed`.
- Requests in progress, their bytes and the queued broadcasts are all bounded.
"""

from collections.abc import Awaitable, Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any

import msgspec

from veilmesh.protocols.core.codec import ID_BYTES, decode, digest, encode, unpack_ids
from veilmesh.protocols.core.errors import Invalid, Refused, Unanswered
from veilmesh.protocols.core.party import COLLECTOR, Request, Step, role_of
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.primitives.holdout.settings import STEP_NAME
from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.pacing import Gate, Pacer
from veilmesh.protocols.runtime.probes.last_mile import Call, Leg
from veilmesh.protocols.runtime.probes.trace import Span
from veilmesh.protocols.runtime.quota import TOO_MUCH_HELD
from veilmesh.protocols.runtime.wire.frames import (
    REASON_LIMIT,
    TAG_BYTES,
    Answer,
    Ask,
    Offline,
    Refusal,
)
from veilmesh.protocols.runtime.wire.framing import (
    BODY_VALUES_LIMIT,
    check_size,
    check_values,
    stream_size,
)
from veilmesh.protocols.runtime.wire.meter import INVALID_REQUEST

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.party import NodeParty
    from veilmesh.protocols.runtime.session import Session

IN_PROGRESS_LIMIT = 32  # from one party to another
QUEUED_BROADCASTS_LIMIT = 1024

_step = lru_cache(64)(Step)  # a round's questions share one


def answer_frame(ask: Ask, sender: int, question_digest: bytes, message: Message) -> Answer:
    kind, body = type(message).__name__, encode(message)
    if len(body) > BODY_VALUES_LIMIT:  # a shorter one is within both limits
        check_size(len(body), kind)
        if sender >= 0:
            check_values(body, BODY_VALUES_LIMIT)
    return Answer(
        ask.run, ask.round, ask.step, sender, ask.sender,
        question_digest[:TAG_BYTES], kind, msgspec.Raw(body),
    )  # fmt: skip


class Incoming:
    """A question that has arrived. It is decoded once, however many terminals it is for."""

    __slots__ = ("_request", "_size", "ask", "digest", "link", "step")

    def __init__(self, link: Link, ask: Ask) -> None:
        self.link = link
        self.ask = ask
        self.step = _step(ask.round, ask.step)
        self.digest = digest(ask.kind, ask.body)
        self._request: Request[Any] | Invalid | None = None
        self._size = 0

    @property
    def is_broadcast(self) -> bool:
        return len(self.ask.recipients) > 4

    @property
    def size_alone(self) -> int:
        """Its bytes as a frame for one recipient."""
        if not self._size:
            self._size = stream_size(msgspec.structs.replace(self.ask, recipients=bytes(4)))
        return self._size

    def futile(self, reason: str) -> Refused:
        """For what no honest role sends. A handler's own refusals may be a third party's doing."""
        if self.link.quota:
            self.link.quota.credit -= 1  # this may be long after the frame; the next is cut
        return Refused(reason)

    def call(self, recipient: int) -> Call:
        ask = self.ask
        return Call(ask.sender, ask.round, ask.step, self.digest[:TAG_BYTES], recipient)

    def request(self, kind: type[Message]) -> Request[Any]:
        if self._request is None:
            try:
                message = decode(self.ask.body, kind)
                self._request = Request(self.ask.sender, self.step, message, self.digest)
            except Invalid as error:
                self._request = error
                self.futile(str(error))
        if isinstance(self._request, Invalid):
            raise Invalid(str(self._request))
        return self._request


class Answerer:
    def __init__(self, session: "Session") -> None:
        self._session = session
        # By (asker, recipient), then by name: the link on which the answer is wanted.
        self._in_progress: dict[tuple[int, int], dict[tuple[Step, bytes], Link]] = {}
        self._deliver = self._carry if session.last_mile else self._arrive
        self._pacer = Pacer(session)
        self._gate = Gate(session)

    def on_ask(self, link: Link, ask: Ask) -> None:
        session = self._session
        if not session.speaks_for(link, ask.sender):
            raise Invalid(f"{link.remote.name} spoke for a party that is not its own")
        if len(ask.recipients) != ID_BYTES and (ask.post or ask.sender != COLLECTOR):
            raise Invalid(f"{link.remote.name} may not broadcast")
        recipients = unpack_ids(ask.recipients)
        if len(recipients) == 1:
            is_here = recipients[0] in session.parties
        else:
            is_here = 0 < len(recipients) <= len(session.parties) and all(
                map(session.parties.__contains__, recipients)
            )
        if not is_here:
            raise Invalid(f"{link.remote.name} asked for a party that is not here")
        incoming = Incoming(link, ask)
        if len(recipients) == 1:
            self._deliver(incoming, recipients[0])
            link.waste(link.is_backed_up)
            return
        backlog = self._pacer.backlog(link)
        # On simulated links each terminal's question and answer wait apart.
        if backlog >= QUEUED_BROADCASTS_LIMIT + 4 * len(session.parties) * bool(session.last_mile):
            raise Invalid(f"{link.remote.name} sent broadcasts faster than they can be answered")
        if not backlog and link.has_room:
            self._pacer.start_burst()
        self._pacer.run(link, (partial(self._deliver, incoming, each) for each in recipients))

    def _carry(self, incoming: Incoming, recipient: int) -> None:
        last_mile = self._session.last_mile
        if last_mile is None or recipient < 0:
            self._arrive(incoming, recipient)
            return
        arrive: Callable[[], None] = partial(self._arrive, incoming, recipient)
        if incoming.is_broadcast:
            arrive = partial(self._pacer.run, incoming.link, iter([arrive]))
        last_mile.carry(
            Leg(incoming.call(recipient), recipient, False, incoming.size_alone),
            arrive,
            partial(self._report_offline, incoming.link, incoming, recipient),
        )

    def _arrive(self, incoming: Incoming, recipient: int) -> None:
        session = self._session
        party, context = session.parties[recipient], None
        if session.recorder:
            session.recorder.was_asked(incoming.ask, recipient, incoming.digest)
        name, pair = (incoming.step, incoming.digest), (incoming.ask.sender, recipient)
        under_way = self._in_progress.get(pair, ())
        if name in under_way:
            self._in_progress[pair][name] = incoming.link
            return
        arrived = session.node.machine.now() if session.tracer else 0.0
        session.node.machine.did("delivery")
        quota = incoming.link.quota
        try:
            if len(under_way) >= IN_PROGRESS_LIMIT:
                raise incoming.futile(f"more than {IN_PROGRESS_LIMIT} requests are in progress")
            if quota and not quota.has_room(len(incoming.ask.body)):
                raise incoming.futile(TOO_MUCH_HELD)
            if session.tracer:
                handler = partial(self._handle, party, incoming)
                reply, context = session.tracer.handle(incoming.call(recipient), handler)
            else:
                reply = self._handle(party, incoming)
            if isinstance(reply, Message):
                self._reply(incoming.link, incoming, recipient, reply, arrived)
                return
        except Exception as error:
            refusal = self._refusal(incoming, recipient, error)
            self._reply(incoming.link, incoming, recipient, refusal, arrived)
            return
        if quota:
            quota.hold(len(incoming.ask.body))
        self._in_progress.setdefault(pair, {})[name] = incoming.link
        session.spawn(self._reply_later(incoming, recipient, reply, arrived), context)

    def _handle(self, party: "NodeParty", incoming: Incoming) -> Message | Awaitable[Message]:
        ask = incoming.ask
        if ask.step == STEP_NAME:
            party = self._session.scoring.get(party.me, party)
        if party.refusal is not None and not party.is_retired:
            raise Refused(party.refusal)
        if ask.post:
            try:
                return party.accept_post(ask)
            except Refused as error:
                raise incoming.futile(str(error)) from None
        if party.handlers is None:
            return self._handle_once_serving(party, incoming)
        for accepts, sender, answer in party.handlers:
            if accepts.__name__ == ask.kind and sender == role_of(ask.sender):
                return answer(incoming.request(accepts))
        raise incoming.futile(f"it takes no {ask.kind} from a {role_of(ask.sender)}")

    async def _handle_once_serving(self, party: "NodeParty", incoming: Incoming) -> Message:
        await party.serving()
        reply = self._handle(party, incoming)
        return reply if isinstance(reply, Message) else await reply

    async def _reply_later(
        self, incoming: Incoming, recipient: int, pending: Awaitable[Message], arrived: float
    ) -> None:
        pair, name = (incoming.ask.sender, recipient), (incoming.step, incoming.digest)
        under_way = self._in_progress[pair]
        try:
            if incoming.ask.sender == COLLECTOR:
                reply = await self._gate.paced(pending, lambda: under_way[name])
            else:  # a peer that does not read must not hold up a handler halfway
                reply = await pending
                await under_way[name].room()
            self._reply(under_way[name], incoming, recipient, reply, arrived)
        except Exception as error:
            refusal = self._refusal(incoming, recipient, error)
            self._reply(under_way[name], incoming, recipient, refusal, arrived)
        finally:
            if quota := incoming.link.quota:
                quota.release(len(incoming.ask.body))
            del under_way[name]
            if not under_way:
                del self._in_progress[pair]

    def _refusal(self, incoming: Incoming, recipient: int, error: Exception) -> Refusal:
        if isinstance(error, Invalid):
            self._session.parties[recipient].set_aside([incoming.ask.sender], INVALID_REQUEST)
        return Refusal(self._session.explain(error)[:REASON_LIMIT], isinstance(error, Unanswered))

    def _reply(
        self, link: Link, incoming: Incoming, sender: int, message: Message, arrived: float
    ) -> None:
        session = self._session
        frame = answer_frame(incoming.ask, sender, incoming.digest, message)
        self._pacer.made_bytes += len(frame.body)
        if session.tracer:
            call, now = incoming.call(sender), session.node.machine.now()
            session.tracer.spans.append(Span("handler", sender, call, arrived, now))
        if session.last_mile and sender >= 0:
            session.last_mile.carry(
                Leg(incoming.call(sender), sender, True, stream_size(frame)),
                partial(self._send_in_turn, link, incoming, frame),
                partial(self._report_offline, link, incoming, sender),
            )
        else:
            self._send(link, incoming, frame)

    def _send_in_turn(self, link: Link, incoming: Incoming, frame: Answer) -> None:
        """Simulated links can deliver a whole round's answers in one instant."""

        def send() -> None:
            self._pacer.made_bytes += len(frame.body)
            self._send(link, incoming, frame)

        if incoming.is_broadcast:
            self._pacer.run(link, iter([send]), urgent=True)  # it frees memory
        else:
            send()

    def _send(self, link: Link, incoming: Incoming, frame: Answer) -> None:
        session = self._session
        if size := link.send(frame):
            session.devices.sent(frame.sender, frame.recipient, frame.kind, size)
            if session.recorder:
                session.recorder.answered(frame)
            if session.tracer:
                call, now = incoming.call(frame.sender), session.node.machine.now()
                session.tracer.spans.append(Span("answer", frame.sender, call, now, now, size))

    @staticmethod
    def _report_offline(link: Link, incoming: Incoming, terminal: int, reason: str) -> None:
        link.send(answer_frame(incoming.ask, terminal, incoming.digest, Offline(reason)))
