"""What the terminals of a host compute from a broadcast, once between them."""

from collections.abc import Callable
from typing import TypeVar

from veilmesh.protocols.core.party import Party

T = TypeVar("T")


def latest(party: Party, name: str, digest: bytes, compute: Callable[[], T]) -> T:
    """A public memo that keeps only the last question's value, however many questions come."""
    held: dict[bytes, T] = party.public.memo(("latest", name), dict)
    if digest not in held:
        held.clear()
        held[digest] = compute()
    return held[digest]
