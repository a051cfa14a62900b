"""Terminals that own their host, and turn its links against the other processes of the run."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable
from typing import cast

import msgspec

from veilmesh.protocols.core.codec import encode, pack_ids
from veilmesh.protocols.core.party import COLLECTOR, KEYSERVER_NAMES, KEYSERVERS, Party
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.runtime.quota import OFFENCES_LIMIT
from veilmesh.protocols.runtime.wire.frames import Ask
from veilmesh.sim.adversaries.base import Adversary, AdversaryContext
from veilmesh.sim.adversaries.taps import TappedLink

_WAIT_S = 5.0  # for a link to open, or to be cut
_POLL_S = 0.01


class HostAdversary(Adversary):
    """It assaults each process until it is barred there, and then plays its role as best it can.

    The collector comes last: until then it waits for these terminals, and so the run lasts.
    Tactics: `victims`, `assaults` (their numbers) and `most` (the size of one).
    """

    owns_host = True

    def __init__(self, context: AdversaryContext, party: Party) -> None:
        super().__init__(context, party)
        self.session = context.session
        self.tactics = context.options

    async def assault(self, link: TappedLink, number: int) -> None:
        raise NotImplementedError

    def victims(self) -> list[str]:
        hosts = [name for name in self.session.hosts if name != self.session.node.name]
        return [*hosts, "keyserver", "collector"]

    async def play(self, honest: Callable[[], Awaitable[object]]) -> object:
        attacking = self.party.public.memo(
            repr(type(self)), lambda: self.session.spawn(self.attack_all())
        )
        await asyncio.shield(attacking)
        return await honest()

    async def attack_all(self) -> None:
        victims = self.tactics.get("victims") or self.victims()
        await asyncio.gather(*map(self._attack_until_barred, victims[:-1], range(len(victims))))
        await self._attack_until_barred(victims[-1], len(victims) - 1)

    async def _attack_until_barred(self, victim: str, place: int) -> None:
        contact = self.session.reach(victim)
        # Each victim starts at another number, so that a run sees more kinds of assault.
        for number in self.tactics.get("assaults", range(place, place + OFFENCES_LIMIT)):
            await self.until(lambda: contact.link is not None)
            if contact.link is None or self.session.ended.is_set():
                return
            link = cast(TappedLink, contact.link)
            link.quota = None  # its own guards must not be the ones to cut the link
            await self.assault(link, number)
            await self.until(link.closed.is_set)
            link.abort()

    async def until(self, happened: Callable[[], bool]) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_WAIT_S):
                while not (happened() or self.session.ended.is_set()):  # noqa: ASYNC110
                    await asyncio.sleep(_POLL_S)

    async def may_go_on(self, link: TappedLink) -> bool:
        """Between two bursts."""
        turn = asyncio.Event()
        self.session.node.machine.later(0.0, turn.set)  # a virtual clock must move too
        await turn.wait()
        await link.room()
        return not (link.closed.is_set() or self.session.ended.is_set())

    def party_at(self, link: TappedLink) -> int:
        """Someone whom the far end may be asked for."""
        if link.remote.role == "host":
            return self.session.hosts[link.remote.name].terminals[0]
        is_keyserver = link.remote.role == "keyserver"
        return KEYSERVERS[KEYSERVER_NAMES.index(link.remote.name)] if is_keyserver else COLLECTOR

    def ask(self, link: TappedLink, message: Message, step: str, sender: int | None = None) -> Ask:
        return Ask(
            self.session.plan.id, 0, step, self.party.me if sender is None else sender,
            pack_ids([self.party_at(link)]), False, type(message).__name__,
            msgspec.Raw(encode(message)),
        )  # fmt: skip
