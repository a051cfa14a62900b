"""A party's second self, which takes the requests of a run's scoring."""

from typing import TYPE_CHECKING, TypeVar

from veilmesh.protocols.core.party import Handler, Step
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.primitives.holdout.settings import STEP_NAME
from veilmesh.protocols.runtime.party import NodeParty

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.session import Session

M = TypeVar("M", bound=Message)


class ScoringParty(NodeParty):
    """It shares no stored state, randomness or step with the party that plays the protocol."""

    __slots__ = ()

    def __init__(self, session: "Session", me: int) -> None:
        super().__init__(session, me)
        self._owner = f"scoring {me}"

    def take_requests(self, *handlers: Handler) -> None:
        self.handlers = handlers
        self.session.scoring[self.me] = self

    def random(self, purpose: str, round: int = 0) -> Random:
        return super().random(STEP_NAME, round).child(purpose)

    async def request(
        self, to: int, step: Step, message: Message, expect: type[M], *, allow: float = 0.0
    ) -> M:
        return await super().request(to, Step(step.round, STEP_NAME), message, expect, allow=allow)
