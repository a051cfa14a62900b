"""A terminal's side of the last round, in which the collector hands out what it has learned."""

from collections.abc import Callable
from typing import TypeVar

from veilmesh.protocols.core.party import Handler, Party, Request, on
from veilmesh.protocols.core.records import Done, Message

M = TypeVar("M", bound=Message)
T = TypeVar("T")

_DELIVERED = "delivered"


async def serve_for_model(
    party: Party, kind: type[M], unpack: Callable[[M], T], *handlers: Handler
) -> T | None:
    """Serve until the run ends. Returns the first model that came, unpacked once a host.

    The model meets the user's data only afterwards, so no answer can depend on that meeting.
    """

    def keep(key: str, message: M) -> T:
        model = unpack(message)
        party.public.keep(key, message)
        return model

    def take(request: Request[M]) -> Done:
        if party.restore(_DELIVERED, str) is None:
            key = request.digest.hex()
            party.public.memo(key, lambda: keep(key, request.message))
            party.checkpoint(_DELIVERED, key)
        return Done()

    def reload(key: str) -> T | None:
        message = party.public.fetch(key, kind)
        return None if message is None else unpack(message)

    await party.serve(*handlers, on(kind, "collector", take))
    key = party.restore(_DELIVERED, str)
    return None if key is None else party.public.memo(key, lambda: reload(key))
