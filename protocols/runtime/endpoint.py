"""A process's links to the others: dialling, heartbeats, and one write a loop tick."""

import asyncio
import contextvars
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any, TypeVar

from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.runtime.circuits import RELAY, Circuits
from veilmesh.protocols.runtime.folder import NodeConfig
from veilmesh.protocols.runtime.gate import Gate
from veilmesh.protocols.runtime.identity import COURIER, Credentials
from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.log import Log
from veilmesh.protocols.runtime.machine import Machine
from veilmesh.protocols.runtime.quota import HostQuota
from veilmesh.protocols.runtime.wire.frames import CircuitFrame, Frame, ListFrame
from veilmesh.protocols.runtime.wire.plan import RELAYED

T = TypeVar("T")

FIRST_BACK_OFF_S = 0.02
LONGEST_BACK_OFF_S = 2.0
DIAL_TIMEOUT_S = 10.0
LINK_LIMIT = 16384
LINKS_FROM_ONE_NAME = 16
LINKS_FROM_ONE_HOST = 4
UNGREETED_LIMIT = 4096  # past it the oldest goes, so that idle strangers lock nobody out
_SPARE_FILES = 48  # for the store, data, outputs and the loop


@dataclass(eq=False)
class Contact:
    """Another process, whether or not it is connected."""

    name: str
    link: Link | None = None  # the one that carries this process's requests
    dialled: Link | None = None
    accepted: list[Link] = field(default_factory=list)
    dialler: asyncio.Task[None] | None = None
    # Silence is counted in this process's own beats, so a stall here blames nobody else.
    silent_beats: int = 0
    trouble: str = ""  # why the last call failed
    quota: HostQuota = field(default_factory=HostQuota)  # it matters only for a host


class Endpoint(ABC):
    config: NodeConfig

    def __init__(self, credentials: Credentials, machine: Machine, heartbeat: float) -> None:
        self.credentials = credentials
        self.machine = machine
        self.heartbeat = heartbeat
        self.name = credentials.identity.name
        self.log = Log(self.name)
        self.loop = asyncio.get_running_loop()
        self.gate = Gate(self)
        self.stopped = False
        self.handshake_bytes = 0  # both ways, on the last link that it dialled
        self.contacts: dict[str, Contact] = {}
        # Dicts, not sets: their order must not depend on memory addresses.
        self.links: dict[Link, None] = {}
        self._ungreeted: dict[Link, None] = {}
        self._tasks: dict[asyncio.Task[Any], None] = {}
        self._unflushed: list[Link] = []
        self._flush_due = False
        self._closed_bytes = 0
        self._crowded_out = 0  # links dropped or refused since the last heartbeat
        self.circuits = Circuits(self)
        self.context = contextvars.Context()  # shared, to spare each task a copy
        self.spawn(self._beat_forever())

    @abstractmethod
    def on_frame(self, link: Link, frame: Frame) -> None:
        """Raise `Invalid` to cut the link."""

    def receive(self, link: Link, frame: Frame) -> None:
        if isinstance(frame, ListFrame):
            self.gate.on_frame(link, frame)
        elif link.remote.role == COURIER:
            raise Invalid(f"a {COURIER} may not send {type(frame).__name__}")
        elif isinstance(frame, CircuitFrame):
            self.on_circuit(link, frame)
        else:
            self.on_frame(link, frame)

    def spawn(
        self, work: Coroutine[Any, Any, T], context: contextvars.Context | None = None
    ) -> asyncio.Task[T]:
        task = self.loop.create_task(work, context=self.context if context is None else context)
        self._tasks[task] = None
        task.add_done_callback(self._task_done, context=self.context)
        if self.stopped:
            task.cancel()
        return task

    def _task_done(self, task: asyncio.Task[Any]) -> None:
        del self._tasks[task]
        if not task.cancelled() and (error := task.exception()):
            self.found_bug(error)

    def found_bug(self, error: BaseException) -> None:
        self.log.bug(error)
        self.machine.found_bug(error)

    def contact(self, name: str) -> Contact:
        if name not in self.contacts:
            self.contacts[name] = Contact(name)
        return self.contacts[name]

    def links_to(self, name: str) -> list[Link]:
        contact = self.contact(name)
        return [*contact.accepted, *filter(None, [contact.dialled])]

    def is_lost(self, contact: Contact, patience: float) -> bool:
        return contact.silent_beats * self.heartbeat > patience

    def keep_dialling(self, name: str, address: str) -> Contact:
        if address == RELAYED and name != RELAY:
            self.keep_dialling(RELAY, self.config.collector)
        contact = self.contact(name)
        if contact.dialler is None:
            contact.link, contact.silent_beats = None, 0
            contact.dialler = self.spawn(self._dial_forever(contact, address))
        return contact

    def hang_up(self, contact: Contact) -> None:
        if contact.dialler is not None:
            contact.dialler.cancel()
            contact.dialler = None

    async def _dial_forever(self, contact: Contact, address: str) -> None:
        back_off = FIRST_BACK_OFF_S
        while True:
            await self.gate.may_dial(contact.name)
            link = contact.dialled = self.machine.instruments.link(self, dialled=contact.name)
            began = self.loop.time()
            try:
                async with asyncio.timeout(DIAL_TIMEOUT_S):
                    if address == RELAYED:
                        await self.circuits.dial(contact.name, link)
                    else:
                        await self.machine.dial(address, link)
                await link.closed.wait()
            except (OSError, ValueError) as error:
                place = address or f"the relay, {self.config.collector}"
                contact.trouble = f"no answer at {place}: {str(error) or 'timed out'}"
            finally:
                link.abort()
                if contact.dialled is link:
                    contact.dialled = None
            if link.greeted and self.loop.time() - began > LONGEST_BACK_OFF_S:
                back_off = FIRST_BACK_OFF_S
            await asyncio.sleep(back_off)
            back_off = self.next_pause(link, back_off)

    def adopt(self, link: Link) -> bool:
        files = self.machine.open_files
        limit = min(LINK_LIMIT, max(files - _SPARE_FILES, files / 2))
        is_crowded = len(self._ungreeted) >= UNGREETED_LIMIT or len(self.links) >= limit
        if is_crowded and self._ungreeted:
            self._crowded_out += 1
            next(iter(self._ungreeted)).abort()
        if self.stopped or len(self.links) >= limit:
            self._crowded_out += 1
            return False
        self.links[link] = None
        if not link.dialled:
            self._ungreeted[link] = None
        return True

    def link_up(self, link: Link) -> None:
        contact = self.contact(link.remote.name)
        if not link.dialled:
            del self._ungreeted[link]
            contact.accepted.append(link)
        self.gate.link_up(link)
        self.circuits.link_up(link)
        if link.dialled or contact.dialler is None:
            self._use(contact, link)
        if len(contact.accepted) > (LINKS_FROM_ONE_HOST if link.quota else LINKS_FROM_ONE_NAME):
            contact.accepted[0].abort()

    def _use(self, contact: Contact, link: Link) -> None:
        contact.link, contact.silent_beats, contact.trouble = link, 0, ""
        self.on_connected(contact, link)

    def link_down(self, link: Link) -> None:
        if link not in self.links:
            return
        del self.links[link]
        self.gate.link_down()
        self._ungreeted.pop(link, None)
        if _is_metered(link):
            self._closed_bytes += link.written - link.unmetered
        if not link.greeted:
            return
        self.circuits.link_down(link)
        contact = self.contact(link.remote.name)
        if not link.dialled:
            contact.accepted.remove(link)
        if contact.link is link:
            contact.link = None
            self.on_disconnected(contact)
            # The link that this one displaced may still be good.
            if contact.accepted and contact.dialler is None and not self.stopped:
                self._use(contact, contact.accepted[-1])

    def heard_from(self, link: Link) -> None:
        contact = self.contacts[link.remote.name]
        if link in (contact.link, contact.dialled):
            contact.silent_beats = 0

    def cut_off(self, link: Link, error: Exception) -> None:
        who = link.dialled or (link.remote.name if link.greeted else "a stranger")
        self.log.warning("link-cut", peer=who, reason=str(error))
        if link.dialled:
            self.contact(link.dialled).trouble = str(error)
        self.on_cut(link, who, error)

    def flush_soon(self, link: Link | None = None) -> None:
        if link is not None:
            self._unflushed.append(link)
        if not self._flush_due:
            self._flush_due = True
            self.loop.call_soon(self._flush)

    def _flush(self) -> None:
        self._flush_due = False
        links, self._unflushed = self._unflushed, []
        for link in links:
            # Flushing one link can queue more on the next, so ask before each.
            if not self.stopped and self.may_write():
                link.flush()
        if not links and not self.stopped:
            self.may_write()

    async def _beat_forever(self) -> None:
        while True:
            await asyncio.sleep(self.heartbeat)
            for contact in self.contacts.values():
                contact.silent_beats += 1
                contact.quota.renew()
            if self._crowded_out:
                self.log.warning("too-many-links", dropped=self._crowded_out, kept=len(self.links))
                self._crowded_out = 0
            self.circuits.beat()
            self.on_beat(sum(link.beat() * _is_metered(link) for link in list(self.links)))

    def written_bytes(self) -> int:
        """All that this process has put on sockets, less operators' business and health checks."""
        metered = filter(_is_metered, self.links)
        return self._closed_bytes + sum(link.written - link.unmetered for link in metered)

    def stop(self) -> None:
        """Stop dead: whatever is not yet written is dropped, as in a crash."""
        self.stopped = True
        for task in list(self._tasks):
            task.cancel()
        for link in list(self.links):
            link.abort()
        self.machine.close()

    # Hooks for subclasses.

    def may_write(self) -> bool:
        """Called before anything is written. False holds it back for good."""
        return True

    def next_pause(self, failed: Link, pause: float) -> float:
        """Between calls, after one more has failed."""
        return min(2 * pause, LONGEST_BACK_OFF_S)

    def on_circuit(self, link: Link, frame: CircuitFrame) -> None:
        self.circuits.on_frame(link, frame)

    def on_connected(self, contact: Contact, link: Link) -> None:  # noqa: B027
        pass

    def on_disconnected(self, contact: Contact) -> None:  # noqa: B027
        pass

    def on_cut(self, link: Link, who: str, error: Exception) -> None:  # noqa: B027
        pass

    def on_beat(self, beat_bytes: int) -> None:  # noqa: B027
        pass

    def on_new_key(self) -> None:  # noqa: B027
        pass

    def on_revocations(self) -> None:  # noqa: B027
        """The gate has learned a new list, and has cut the links that it refuses."""

    def link_has_room(self, link: Link) -> None:  # noqa: B027
        pass


def _is_metered(link: Link) -> bool:
    is_left_out = link.is_health_check or link.is_relayed  # the link that carries it counts it
    return link.greeted and link.remote.role not in ("operator", COURIER) and not is_left_out
