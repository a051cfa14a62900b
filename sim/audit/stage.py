"""Roles that call each other's handlers directly. With no link or disk, a trial is quick."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from typing import Any, NoReturn, TypeVar, cast

from veilmesh.protocols.core.codec import digest, encode
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.party import (
    COLLECTOR,
    KEYSERVERS,
    Folded,
    Gathered,
    Handler,
    Party,
    PublicState,
    Request,
    Run,
    Step,
)
from veilmesh.protocols.core.randomness import Random, derive_key
from veilmesh.protocols.core.records import Done, Message
from veilmesh.protocols.core.tables import Rows

T = TypeVar("T")
M = TypeVar("M", bound=Message)
Questions = Sequence[tuple[Sequence[int], Message]]
Asked = tuple[Step, Message]


class Stage:
    """What the trials of one audit share, as the terminals of one host would."""

    def __init__(
        self, protocol: Protocol[Any], settings: object, catalogue: object, users: Sequence[str]
    ) -> None:
        self.settings, self.catalogue = settings, catalogue
        self.terminal, self.keyserver = protocol.role("terminal"), protocol.role("keyserver")
        self.keyservers = KEYSERVERS[: protocol.privacy(settings).keyservers]
        self.run = Run("0" * 16, users, {user: at for at, user in enumerate(users)}, 1.0, None)
        self.public = _Public()


class Trial:
    """New parties, whose stores are empty and whose randomness comes from `secret`."""

    def __init__(self, stage: Stage, secret: bytes) -> None:
        self.stage, self.secret = stage, secret
        self.handlers: dict[tuple[int, type[Message]], Handler] = {}
        self.asked: dict[int, list[Asked]] = defaultdict(list)  # and answered with something
        self.told: list[Asked] = []  # what the key server accepted from the collector
        self.charged: dict[int, float] = {}
        self.collector = self.party(COLLECTOR)

    def party(self, me: int) -> Party:
        return DirectParty(self, me)

    async def seat(self, rows: Mapping[int, Rows]) -> None:
        """Start the key servers, if there are any, and these terminals."""
        stage = self.stage
        if stage.keyserver:
            for server in stage.keyservers:
                await stage.keyserver(self.party(server), stage.settings, stage.catalogue)
        assert stage.terminal
        for terminal, own in rows.items():
            await stage.terminal(self.party(terminal), stage.settings, stage.catalogue, own)


class _Public(PublicState):
    def __init__(self) -> None:
        self._memos: dict[Hashable, Any] = {}
        self._kept: dict[str, Any] = {}

    def memo(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._memos:
            self._memos[key] = compute()
        value: T = self._memos[key]
        return value

    def forget(self, key: Hashable) -> None:
        self._memos.pop(key, None)

    def keep(self, key: str, value: object) -> None:
        self._kept[key] = value

    def fetch(self, key: str, kind: type[T]) -> T | None:
        return self._kept.get(key)


class DirectParty(Party):
    def __init__(self, trial: Trial, me: int) -> None:
        self.me, self.run, self.public = me, trial.stage.run, trial.stage.public
        self._trial = trial
        self._stored: dict[str, Any] = {}

    async def serve(self, *handlers: Handler) -> None:
        """Returns at once, and leaves the handlers to be called."""
        for handler in handlers:
            self._trial.handlers[self.me, handler.accepts] = handler

    async def request(
        self, to: int, step: Step, message: Message, expect: type[M], *, allow: float = 0.0
    ) -> M:
        request = Request(self.me, step, message, digest(type(message).__name__, encode(message)))
        answer = self._trial.handlers[to, type(message)].answer(request)
        if isinstance(answer, Awaitable):
            answer = await answer
        if not isinstance(answer, Done):
            self._trial.asked[to].append((step, message))
        elif self.me == COLLECTOR and to not in range(len(self.run.users)):
            self._trial.told.append((step, message))
        return cast("M", answer)

    async def gather(
        self, step: Step, questions: Questions, expect: type[M], **limits: object
    ) -> Gathered[M]:
        asked = {terminal: question for terminals, question in questions for terminal in terminals}
        answers = {to: await self.request(to, step, asked[to], expect) for to in sorted(asked)}
        return Gathered(answers, {})

    async def fold(
        self,
        step: Step,
        questions: Questions,
        expect: type[M],
        size: int,
        add: Callable[[bytearray, int, M], object],
        **limits: object,
    ) -> Folded:
        total, answers = bytearray(size), (await self.gather(step, questions, expect)).answers
        for terminal, answer in answers.items():
            add(total, terminal, answer)
        return Folded(bytes(total), list(answers), {})

    def checkpoint(self, key: str, state: object) -> None:
        self._stored[key] = state

    def restore(self, key: str, kind: type[T]) -> T | None:
        return self._stored.get(key)

    def charge(self, total: float) -> None:
        self._trial.charged[self.me] = max(total, self._trial.charged.get(self.me, 0.0))

    def random(self, purpose: str, round: int = 0) -> Random:
        return Random(derive_key(self._trial.secret, self.me, purpose, int(round)))

    async def offload(self, work: Callable[[], T], cost: float) -> T:
        return work()

    async def _post(self, *details: object, **limits: object) -> NoReturn:
        raise TypeError("the audit's parties only ask and answer")

    def _ignore(self, *details: Any, **named: Any) -> None:
        """No clock runs, and nobody is watching."""

    send = receive = _post
    worked = count = progress = note = _ignore
