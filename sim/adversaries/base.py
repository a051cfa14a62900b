"""The two shapes of an active adversary: one wraps a role's `Party`, and one sits on the links."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal, TypeVar

from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.party import Handler, Party, Request, Step
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.runtime.wire.frames import Frame

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.session import Session
    from veilmesh.sim.adversaries.taps import TappedLink

M = TypeVar("M", bound=Message)
Role = Literal["terminal", "collector", "keyserver", "network"]
Honest = Callable[[Request[Any]], Awaitable[Message]]
Questions = Sequence[tuple[Sequence[int], Message]]


@dataclass(frozen=True, kw_only=True)
class AdversaryContext:
    """What an adversary is told, in the process where it runs."""

    session: "Session"
    share: float
    accomplices: Sequence[int]  # every party that plays this adversary, in order
    options: Mapping[str, Any]  # an attack's own settings; none come from the command line
    secret: Random  # accomplices hold the same one: draw from its children
    did: Callable[[str, int], None]  # adds to a count that the result shows, such as "lies told"
    learnt: Callable[[str, object], None]  # hands the experimenter anything that msgspec encodes


class BaseAdversary:
    """What both shapes have."""

    role: ClassVar[Role]
    default_share: ClassVar[float | None] = None  # None: it takes no share
    owns_host: ClassVar[bool] = False  # its terminals get a host of their own, links and all

    def __init__(self, context: AdversaryContext) -> None:
        self.context = context
        self.settings = context.session.settings
        self.catalogue: Any = context.session.catalogue

    @classmethod
    def why_inapplicable(cls, protocol: Protocol[Any], settings: Any) -> str | None:
        """Why it does not apply to such a run, if it does not."""
        return None

    @classmethod
    def breach(cls, settings: Any) -> str | None:
        """The act, as it tells `did`, by which it would break a promise of such a run."""
        return None

    def did(self, what: str, times: int = 1) -> None:
        self.context.did(what, times)


class Adversary(BaseAdversary):
    """A hostile role. The honest code runs, with this object as its `Party`.

    Override `rows`, `answer`, `say` or `play`, or any method of `Party`. Whatever is not
    overridden goes to `self.party`, the real one. Each hostile terminal has its own instance.
    """

    role: ClassVar[Role] = "terminal"
    default_share: ClassVar[float | None] = 0.05

    def __init__(self, context: AdversaryContext, party: Party) -> None:
        super().__init__(context)
        self.party = party

    def rows(self, rows: Rows) -> Rows:
        """The data that a terminal's honest code is given."""
        return rows

    async def answer(self, request: Request[Any], honest: Honest) -> Message:
        """The answer to a request. `await honest(request)` is the true one."""
        return await honest(request)

    def say(self, to: Sequence[int], step: Step, message: Message) -> Message:
        """What goes out in place of a request, a posted message or a round's question."""
        return message

    async def play(self, honest: Callable[[], Awaitable[object]]) -> object:
        """The whole role. `await honest()` plays it through the methods above."""
        return await honest()

    # The rest is the Party that the honest code sees.

    def __getattr__(self, name: str) -> Any:
        return getattr(self.party, name)

    broadcast = Party.broadcast

    async def serve(self, *handlers: Handler) -> None:
        await self.party.serve(
            *(
                handler._replace(answer=partial(self.answer, honest=partial(_answered, handler)))
                for handler in handlers
            )
        )

    async def request(
        self, to: int, step: Step, message: Message, expect: type[M], **how: Any
    ) -> M:
        return await self.party.request(to, step, self.say([to], step, message), expect, **how)

    async def send(self, to: int, step: Step, message: Message, **how: Any) -> None:
        await self.party.send(to, step, self.say([to], step, message), **how)

    async def gather(self, step: Step, questions: Questions, *rest: Any, **how: Any) -> Any:
        return await self.party.gather(step, self._said(step, questions), *rest, **how)

    async def fold(self, step: Step, questions: Questions, *rest: Any, **how: Any) -> Any:
        return await self.party.fold(step, self._said(step, questions), *rest, **how)

    def _said(self, step: Step, questions: Questions) -> Questions:
        return [(to, self.say(to, step, message)) for to, message in questions]


async def _answered(handler: Handler, request: Request[Any]) -> Message:
    reply = handler.answer(request)
    return reply if isinstance(reply, Message) else await reply


class NetworkAdversary(BaseAdversary):
    """A hostile network. Each process has an instance, which sees what it sends during the run.

    Call `forward` at once, later, twice or never. The operator's links are left alone.
    """

    role = "network"
    default_share = 0.05

    def on_frame(self, link: "TappedLink", frame: Frame, forward: Callable[[Frame], None]) -> None:
        """A whole frame, before it is sealed and encrypted. No real network has this reach."""
        forward(frame)

    def on_bytes(self, link: "TappedLink", data: bytes, forward: Callable[[bytes], None]) -> None:
        """TLS records, as they go on the wire."""
        forward(data)
