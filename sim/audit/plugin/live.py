"""Direct parties that run side by side, since a plug-in's roles may wait for each other.

They need a virtual clock, on which a wait for a party that is not there costs nothing.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from veilmesh.protocols.core.codec import decode, digest, encode
from veilmesh.protocols.core.description import WHOLE_USER
from veilmesh.protocols.core.errors import Invalid, Refused, RunFailed, Unanswered
from veilmesh.protocols.core.party import (
    COLLECTOR,
    Gathered,
    Handler,
    Party,
    Request,
    Step,
    role_of,
)
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.privacy.zcdp import epsilon_of
from veilmesh.sim.audit.plugin.inputs import Case
from veilmesh.sim.audit.stage import DirectParty, Questions, Stage, Trial

M = TypeVar("M", bound=Message)
T = TypeVar("T")

_DEADLINE_S = 100.0  # of a terminal; the collector outwaits a few of these
_ROUNDING = 1 + 1e-9


@dataclass(frozen=True)
class Said:
    """One message, or the text of a refusal."""

    sender: int
    recipient: int
    step: Step
    how: str  # "asks", "posts" or "answers"
    content: Message | str


def stage_of(case: Case) -> Stage:
    stage = Stage(case.protocol, case.settings, case.catalogue, case.users)
    stage.run = replace(stage.run, friends=case.friends, quorum=0.5)
    return stage


class LiveTrial(Trial):
    def __init__(self, case: Case, stage: Stage, secret: bytes) -> None:
        self.case = case
        self.said: list[Said] = []
        self.errors: list[Exception] = []  # those that are no refusal
        self.declared: dict[int, list[object]] = defaultdict(list)  # to the operator, by party
        self.opened: Counter[tuple[int, str, int]] = Counter()  # party, purpose and round
        self._serving: dict[int, asyncio.Future[Any]] = defaultdict(asyncio.Future)
        self._mail: dict[tuple[int, int, Step], asyncio.Future[Any]] = defaultdict(asyncio.Future)
        self._roles: list[asyncio.Task[None]] = []
        super().__init__(stage, secret)

    def party(self, me: int) -> Party:
        return LiveParty(self, me)

    async def seat(self, rows: Mapping[int, Rows]) -> None:
        stage = self.stage
        if stage.keyserver:
            for server in stage.keyservers:
                self.start(server, stage.keyserver)
        assert stage.terminal
        for terminal, own in rows.items():
            self.start(terminal, stage.terminal, own)

    def start(self, me: int, role: Callable[..., Coroutine[Any, Any, object]], *rows: Rows) -> None:
        async def play() -> None:
            try:
                await role(self.party(me), self.stage.settings, self.stage.catalogue, *rows)
                self.offer(me, ())
            except Exception as error:
                self.offer(me, self.explain(error))

        self._roles.append(asyncio.create_task(play()))

    async def close(self) -> None:
        """Outputs stay with their terminals, so no role need run to its end."""
        await asyncio.sleep(0.001)  # lets every message that is under way arrive
        for role in self._roles:
            role.cancel()
        await asyncio.gather(*self._roles, return_exceptions=True)

    def offer(self, me: int, handlers: tuple[Handler, ...] | str) -> None:
        """Text is the refusal with which a role that has failed answers everything."""
        _settle(self._serving[me], handlers)

    def explain(self, error: Exception) -> str:
        if isinstance(error, RunFailed):
            return str(error)
        self.errors.append(error)
        return f"internal error ({type(error).__name__})"

    def post(self, sender: int, to: int, step: Step, message: Message) -> None:
        self.said.append(Said(sender, to, step, "posts", message))
        _settle(self._mail[sender, to, step], message)

    async def posted(self, sender: int, to: int, step: Step) -> Message:
        message: Message = await asyncio.shield(self._mail[sender, to, step])
        return message

    async def ask(self, sender: int, to: int, step: Step, message: Message) -> Message:
        self.said.append(Said(sender, to, step, "asks", message))
        serving = self._serving[to]
        handlers = serving.result() if serving.done() else await asyncio.shield(serving)
        kind, answer = type(message).__name__, cast("Message | str", handlers)
        if not isinstance(handlers, str):
            answer = f"it takes no {kind} from a {role_of(sender)}"
            for accepts, role, handle in handlers:
                if accepts.__name__ == kind and role == role_of(sender):
                    try:
                        body = encode(message)
                        made = handle(
                            Request(sender, step, decode(body, accepts), digest(kind, body))
                        )
                        answer = await made if isinstance(made, Awaitable) else made
                    except Exception as error:
                        answer = self.explain(error)
                    break
        self.said.append(Said(to, sender, step, "answers", answer))
        if isinstance(answer, str):
            raise Refused(answer)
        return answer

    def spent(self, total: float) -> float:
        """The epsilon that a result would report for a terminal's charge."""
        budget = self.case.budget
        total *= budget.reports
        return epsilon_of(total, budget.noise_delta) if budget.delta and total > 0 else total


def _settle(future: asyncio.Future[T], value: T) -> None:
    if not future.done():
        future.set_result(value)


class LiveParty(DirectParty):
    _trial: LiveTrial

    async def serve(self, *handlers: Handler) -> None:
        self._trial.offer(self.me, handlers)
        await asyncio.Future()

    async def request(
        self, to: int, step: Step, message: Message, expect: type[M], *, allow: float = 0.0
    ) -> M:
        return _as(expect, await self._in_time(self._trial.ask(self.me, to, step, message)))

    async def send(  # type: ignore[override]
        self, to: int, step: Step, message: Message, *, allow: float = 0.0
    ) -> None:
        self._trial.post(self.me, to, step, message)

    async def receive(  # type: ignore[override]
        self, sender: int, step: Step, expect: type[M], *, allow: float = 0.0
    ) -> M:
        return _as(expect, await self._in_time(self._trial.posted(sender, self.me, step)))

    async def _in_time(self, wait: Awaitable[Message]) -> Message:
        try:
            async with asyncio.timeout(_DEADLINE_S * (1000 if self.me == COLLECTOR else 1)):
                return await wait
        except TimeoutError:
            raise Unanswered("no answer came") from None

    async def gather(
        self, step: Step, questions: Questions, expect: type[M], **limits: Any
    ) -> Gathered[M]:
        asked = {int(to): question for terminals, question in questions for to in terminals}
        check = limits.get("check") or (lambda terminal, answer: None)

        async def ask(terminal: int) -> M | str:
            try:
                check(
                    terminal, answer := await self.request(terminal, step, asked[terminal], expect)
                )
            except RunFailed as error:
                return str(error)
            return answer

        order = sorted(asked)
        ends = dict(zip(order, await asyncio.gather(*map(ask, order)), strict=True))
        missing = {at: end for at, end in ends.items() if isinstance(end, str)}
        if not limits.get("partial") and len(ends) - len(missing) < self.run.needed(len(ends)):
            raise RunFailed(f"too few terminals answered {step.name}: {missing[min(missing)]}")
        return Gathered({at: end for at, end in ends.items() if not isinstance(end, str)}, missing)

    def charge(self, total: float) -> None:
        budget = self._trial.case.budget
        if not self._trial.spent(total) <= budget.allowance * budget.reports * _ROUNDING:
            raise Refused(f"that would pass the run's epsilon of {budget.allowance:g}")
        super().charge(total)

    def random(self, purpose: str, round: int = 0) -> Random:
        self._trial.opened[self.me, purpose, round] += 1
        return super().random(purpose, round)

    def set_aside(self, terminals: Iterable[int], why: str) -> None:
        self._declare(why, sorted(map(int, terminals)))

    def count(self, name: str, amount: int) -> None:
        self._declare(name, int(amount))

    def _declare(self, text: str, value: object) -> None:
        """A peer withholds these under a budget for whole users, and under no other."""
        if self._trial.case.budget.unit != WHOLE_USER:
            self._trial.declared[self.me].append([text, value])


def _as(expect: type[M], message: Message) -> M:
    if not isinstance(message, expect):
        raise Invalid(f"it sent {type(message).__name__}, not {expect.__name__}")
    return message
