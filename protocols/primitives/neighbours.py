"""Terminals that talk to each other, and only along the run's topology."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from veilmesh.protocols.core.errors import Refused, RunFailed
from veilmesh.protocols.core.party import Handler, Party, Request, Step, on
from veilmesh.protocols.core.records import Message

M = TypeVar("M", bound=Message)


def neighbours(party: Party) -> Sequence[int]:
    """The terminals that this one may talk to, in order. With no topology, all the others."""
    if party.run.friends is None:
        return [other for other in range(len(party.run.users)) if other != party.me]
    return list(party.run.friends[party.me])


def on_neighbour(
    party: Party, accepts: type[M], answer: Callable[[Request[M]], Message | Awaitable[Message]]
) -> Handler:
    """`on`, for a question from a neighbour. Any other terminal is refused."""

    def guarded(request: Request[M]) -> Message | Awaitable[Message]:
        friends = party.run.friends
        if friends is not None and request.sender not in friends[party.me]:
            raise Refused("it answers its neighbours only")
        return answer(request)

    return on(accepts, "terminal", guarded)


async def ask_neighbours(
    party: Party, step: Step, message: Message, expect: type[M], *, allow: float = 0.0
) -> dict[int, M]:
    """Each neighbour's answer, in order. One that is lost, refuses or talks nonsense is left out.

    The outcome is stored, so that a repeated or restarted handler works from the same answers.
    """

    async def ask(other: int) -> M | None:
        try:
            return await party.request(other, step, message, expect, allow=allow)
        except RunFailed:
            return None

    key, kind = f"neighbours/{step.round}/{step.name}", dict[int, expect]  # type: ignore[valid-type]
    if (stored := party.restore(key, kind)) is not None:
        return stored
    asked = neighbours(party)
    answers = zip(asked, await asyncio.gather(*map(ask, asked)), strict=True)
    return party.once(key, kind, lambda: {at: each for at, each in answers if each is not None})
