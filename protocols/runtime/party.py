"""The Party that every engine gives to role code."""

import asyncio
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.errors import Invalid, Refused, Unanswered
from veilmesh.protocols.core.party import (
    Folded,
    Gathered,
    Handler,
    Party,
    PublicState,
    Request,
    Step,
)
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.records import Done, Message, Record
from veilmesh.protocols.runtime.asking import open_answer
from veilmesh.protocols.runtime.probes.snapshots import Snapshot, is_kept
from veilmesh.protocols.runtime.probes.trace import serving
from veilmesh.protocols.runtime.store import Store
from veilmesh.protocols.runtime.wire.frames import Ask
from veilmesh.protocols.runtime.wire.framing import MESSAGE_LIMIT
from veilmesh.protocols.runtime.wire.meter import INVALID_ANSWER

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.session import Session

T = TypeVar("T")
M = TypeVar("M", bound=Message)

MAILBOX_LIMIT = MESSAGE_LIMIT  # unread bytes from one process
_POST_OVERHEAD = 4096  # so that tiny messages are bounded in number too


class _Post(Record, frozen=True, kw_only=True):
    kind: str
    body: bytes
    read: bool = False


class SharedState(PublicState):
    def __init__(self, store: Store, run: str) -> None:
        self._store = store
        self._run = run
        self._memos: dict[Hashable, Any] = {}

    def memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._memos:
            self._memos[key] = compute()
        value: T = self._memos[key]
        return value

    def forget(self, key: Hashable) -> None:
        self._memos.pop(key, None)

    def keep(self, key: str, value: object) -> None:
        self._store.put((self._run, "public", key), value)

    def fetch(self, key: str, kind: type[T]) -> T | None:
        return self._store.get((self._run, "public", key), kind)


class NodeParty(Party):
    """What all roles share. The collector adds rounds, and a terminal adds its ledger."""

    __slots__ = (
        "_changed", "_owner", "dismissed", "handlers", "me", "public", "refusal", "run", "session",
    )  # fmt: skip

    def __init__(self, session: "Session", me: int) -> None:
        self.session = session
        self.me = me
        self.run = session.run
        self.public = session.public
        self.handlers: Sequence[Handler] | None = None
        self.refusal: str | None = None  # once set, the answer to everything
        self.dismissed: asyncio.Event | None = None  # ends `serve`, if it may end before the run
        self._owner = str(me)
        self._changed: asyncio.Event | None = None  # made on demand: most terminals never wait

    async def request(
        self, to: int, step: Step, message: Message, expect: type[M], *, allow: float = 0.0
    ) -> M:
        return await self._call(to, step, message, expect, allow, post=False)

    async def send(self, to: int, step: Step, message: Message, *, allow: float = 0.0) -> None:
        await self._call(to, step, message, Done, allow, post=True)

    async def _call(
        self, to: int, step: Step, message: Message, expect: type[M], allow: float, *, post: bool
    ) -> M:
        self.session.devices.dial(self.me, to)
        exchange = await self.session.asker.ask(self.me, step, [((to,), message)], allow, post=post)
        try:
            if to in exchange.answers:
                return open_answer(exchange.answers[to], expect)
            absence = exchange.absences[to]
            if absence.refused:
                raise Refused(absence.reason)
        except Invalid as error:
            self.set_aside([to], INVALID_ANSWER)
            raise Invalid(self._waited(to, step, expect, str(error))) from None
        except Refused as error:
            raise Refused(f"{self.run.describe(to)} refused {step.name}: {error}") from None
        raise Unanswered(self._waited(to, step, expect, absence.reason))

    def _waited(self, other: int, step: Step, expect: type[Message], why: str) -> str:
        return (
            f"{self.run.describe(self.me)} waited for {expect.__name__} ({step.name}, round "
            f"{step.round}) from {self.run.describe(other)}: {why}"
        )

    async def serve(self, *handlers: Handler) -> None:
        self.handlers = handlers
        self.wake()
        await (self.dismissed or self.session.ended).wait()

    @property
    def is_retired(self) -> bool:
        """If so it answers as before: whether its role then fails can depend on its user's rows."""
        return bool(self.handlers and self.dismissed and self.dismissed.is_set())

    async def serving(self) -> None:
        """Wait until this party can answer, or refuse."""
        while self.handlers is None and self.refusal is None:
            await self._next_change()

    def refuse_all(self, reason: str) -> None:
        self.refusal = reason
        self.wake()

    def wake(self) -> None:
        if self._changed is not None:
            self._changed.set()
            self._changed = None

    async def _next_change(self) -> None:
        if self._changed is None:
            self._changed = asyncio.Event()
        await self._changed.wait()

    def accept_post(self, ask: Ask) -> Done:
        key = _post_key(ask.sender, Step(ask.round, ask.step))
        if self._mail(key, _Post) is None:
            post = _Post(kind=ask.kind, body=bytes(ask.body))
            self._count_unread(ask.sender, len(post.body) + _POST_OVERHEAD)
            self._keep_mail(key, post)
            self.wake()
        return Done()

    async def receive(self, sender: int, step: Step, expect: type[M], *, allow: float = 0.0) -> M:
        key = _post_key(sender, step)
        session = self.session
        deadline = session.deadline + allow
        give_up_at = session.node.loop.time() + deadline
        while (post := self._mail(key, _Post)) is None:
            session.devices.dial(self.me, sender)
            left = give_up_at - session.node.loop.time()
            why = session.why_lost(session.reach(session.process_of(sender)))
            if session.ended.is_set() or left <= 0:
                why = f"no message in {deadline:g} s" if left <= 0 else "the run ended"
            if why:
                raise Unanswered(self._waited(sender, step, expect, why))
            timer = session.node.loop.call_later(min(left, session.node.heartbeat), self.wake)
            await self._next_change()
            timer.cancel()
        if not post.read:  # it stays stored, for a restarted role to read again
            self._count_unread(sender, -len(post.body) - _POST_OVERHEAD)
            self._keep_mail(key, _Post(kind=post.kind, body=post.body, read=True))
        if post.kind != expect.__name__:
            raise Invalid(self._waited(sender, step, expect, f"it sent {post.kind}"))
        return decode(post.body, expect)

    def _count_unread(self, sender: int, change: int) -> None:
        store = self.session.node.store
        address = (self.run.id, "unread", self.session.process_of(sender))
        unread = store.get(address, int) or 0
        if change > 0 and unread >= MAILBOX_LIMIT:
            raise Refused("its mailbox is full")
        store.put(address, unread + change)

    def _mail(self, key: str, kind: type[T]) -> T | None:
        return self.session.node.store.get((self.run.id, f"mail {self.me}", key), kind)

    def _keep_mail(self, key: str, value: object) -> None:
        self.session.node.store.put((self.run.id, f"mail {self.me}", key), value)

    def checkpoint(self, key: str, state: object) -> None:
        self.session.node.store.put((self.run.id, self._owner, key), state)

    def restore(self, key: str, kind: type[T]) -> T | None:
        return self.session.node.store.get((self.run.id, self._owner, key), kind)

    def random(self, purpose: str, round: int = 0) -> Random:
        return self.run.random(self.session.secret, self.me, purpose, round)

    async def offload(self, work: Callable[[], T], cost: float) -> T:
        if tracer := self.session.tracer:
            return await tracer.offload(self.me, work, cost)
        return await self.session.node.machine.offload(work, cost)

    def worked(self, cost: float) -> None:
        machine, tracer = self.session.node.machine, self.session.tracer
        machine.spend(cost)
        if tracer and machine.modelled:
            tracer.computed(self.me, serving.get(), cost, machine.now())

    def decrypted(self, request: Request[Any], plaintexts: Sequence[int]) -> None:
        if recorder := self.session.recorder:
            recorder.decrypted(self.me, request, plaintexts)

    def snapshot(self, epoch: int, epochs: int, state: Callable[[], object]) -> None:
        if self.session.node.machine.snapshots and is_kept(epoch, epochs):
            self.session.snapshots.append(Snapshot(epoch, self.me, encode(state())))

    def count(self, name: str, amount: int) -> None:
        work = self.session.meter.work
        work[name] = work.get(name, 0) + int(amount)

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
        raise TypeError("only the collector runs rounds")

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
        raise TypeError("only the collector runs rounds")

    def set_aside(self, terminals: Iterable[int], why: str) -> None:
        self.session.meter.put_aside(terminals, why)

    def progress(self, text: str) -> None:
        raise TypeError("only the collector reports progress")

    def note(self, text: str) -> None:
        raise TypeError("only the collector adds notes")

    def charge(self, total: float) -> None:
        raise TypeError("only a terminal has a ledger")


def _post_key(sender: int, step: Step) -> str:
    return f"{sender}/{step.round}/{step.name}"
