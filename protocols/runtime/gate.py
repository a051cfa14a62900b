"""Keeps revoked and replaced keys off a process's links, and passes the authority's list on.

Two ends compare digests when their link opens, if either holds a list, and when either learns a
new one. Lists travel only where the digests differ, so a quiet cluster sends nothing.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from veilmesh.protocols.core.errors import InputError, Invalid
from veilmesh.protocols.runtime.identity import CERTIFICATE_FILE, COURIER, Credentials, Identity
from veilmesh.protocols.runtime.revocations import REVOCATIONS_FILE, Revocations
from veilmesh.protocols.runtime.wire.frames import Holders, ListFrame, ListQuery, ListReply
from veilmesh.protocols.runtime.wire.revocation import MOST_LISTS, SignedList

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.endpoint import Contact, Endpoint
    from veilmesh.protocols.runtime.link import Link

_FAREWELL_S = 2.0  # for a refused process to read why
_WASTE_A_LIST = 16  # checking a signature costs about as much as this many frames


@dataclass
class _Comparison:
    """On one link."""

    asked: int = 0
    answered: int = 0
    given: bytes = b""  # the digest of the lists last sent; they are not sent twice
    theirs: bytes = b""


class Gate:
    def __init__(self, endpoint: "Endpoint") -> None:
        self._endpoint = endpoint
        self._folder = endpoint.credentials.folder
        self.revocations = Revocations.read(self._folder)
        self._comparisons: WeakKeyDictionary[Link, _Comparison] = WeakKeyDictionary()
        self._changed = asyncio.Event()
        self._stamps: dict[str, object] = {}
        self._logged: set[tuple[str, int]] = set()

    def refuses(self, who: Identity) -> str | None:
        return self.revocations.why_refused(who)

    @property
    def own_refusal(self) -> str | None:
        """Why the others refuse this process, if they do."""
        return self.refuses(self._endpoint.credentials.identity)

    async def may_dial(self, name: str) -> None:
        while self.own_refusal or name in self.revocations.revoked:
            await self._change()

    async def _change(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    def dismiss(self, link: "Link", why: str) -> None:
        """Show a refused key the list, which is all that it will be told."""
        who = link.remote
        if (who.name, who.generation) not in self._logged:
            self._logged.add((who.name, who.generation))
            self._endpoint.log.warning("key-refused", peer=who.name, reason=why)
        if link.dialled:
            self._endpoint.contact(who.name).trouble = why
        self._ask(link, with_lists=True)
        self._endpoint.loop.call_later(_FAREWELL_S, link.abort)

    def link_up(self, link: "Link") -> None:
        if self.revocations.digest:
            self._ask(link)
        self._changed.set()

    def link_down(self) -> None:
        self._changed.set()

    async def compare(self, contact: "Contact") -> None:
        """Returns once both ends are seen to hold the same lists. The other has stored them."""
        while True:
            while (link := contact.link) is None:
                await self._change()
            comparison = self._ask(link)
            while not link.closed.is_set():
                is_settled = comparison.answered == comparison.asked
                if is_settled and comparison.theirs == self.revocations.digest:
                    return
                await self._change()

    def _ask(self, link: "Link", *, with_lists: bool = False) -> _Comparison:
        comparison = self._comparison(link)
        comparison.asked += 1
        lists = self._give(comparison) if with_lists else []
        link.send(ListQuery(self.revocations.digest, lists))
        return comparison

    def _give(self, comparison: _Comparison) -> list[SignedList]:
        if self.revocations.digest in (comparison.given, comparison.theirs):
            return []
        comparison.given = self.revocations.digest
        return self.revocations.lists[:MOST_LISTS]

    def on_frame(self, link: "Link", frame: ListFrame) -> None:
        if isinstance(frame, (ListQuery, ListReply)):
            self._on_lists(link, frame)
        elif link.remote.role == COURIER:
            link.send(self._holders(frame.digest))
        else:
            raise Invalid(f"a {link.remote.role} may not send {type(frame).__name__}")

    def _holders(self, digest: bytes) -> Holders:
        hosts = [
            link for link in self._endpoint.links if link.greeted and link.remote.role == "host"
        ]
        holding = {link.remote.name for link in hosts if self._comparison(link).theirs == digest}
        return Holders(sorted(holding), sorted({link.remote.name for link in hosts} - holding))

    def _comparison(self, link: "Link") -> _Comparison:
        return self._comparisons.setdefault(link, _Comparison())

    def _on_lists(self, link: "Link", frame: ListQuery | ListReply) -> None:
        link.waste()
        comparison = self._comparison(link)
        if isinstance(frame, ListReply):
            if comparison.answered == comparison.asked:
                raise Invalid("it sent ListReply unasked")
            comparison.answered += 1
        comparison.theirs = frame.digest
        if isinstance(frame, ListQuery):
            link.waste(_WASTE_A_LIST * len(frame.lists))
            self.learn(frame.lists)
            link.send(ListReply(self.revocations.digest))
        if self.revocations.digest not in (b"", comparison.given, comparison.theirs):
            self._ask(link, with_lists=True)
        self._changed.set()

    def learn(self, lists: list[SignedList]) -> None:
        if self.revocations.add(lists):
            self._enforce()

    def _enforce(self) -> None:
        endpoint = self._endpoint
        endpoint.log.info("revocations-learned", sequence=self.revocations.sequence)
        self._write_file()
        for link in list(endpoint.links):
            if link.is_identified and not link.refusal and self.refuses(link.remote):
                link.abort()  # if it calls again, it is told why
            elif link.greeted and self._comparison(link).theirs != self.revocations.digest:
                self._ask(link, with_lists=True)
        self._changed.set()
        endpoint.on_revocations()

    def _write_file(self) -> None:
        # A role also has its store, and any other process is told again on its next link.
        with suppress(OSError):
            self.revocations.write(self._folder)

    def watch_folder(self) -> None:
        """Take up a key or a list that has been put in the folder, and mend an outdated list."""
        self.take_up_key()
        if self._has_changed(REVOCATIONS_FILE):
            filed = Revocations(self.revocations.authority)
            try:
                filed.add_file(self._folder)
            except InputError as error:
                self._endpoint.log.warning("revocations-unreadable", reason=str(error))
            self.learn(filed.lists)
            if filed.digest != self.revocations.digest:
                self._write_file()

    def take_up_key(self) -> None:
        if not self._has_changed(CERTIFICATE_FILE):
            return
        endpoint = self._endpoint
        old = endpoint.credentials.identity
        try:
            credentials = Credentials(self._folder)
            new = credentials.identity
            # Other users need a restart, which reads their list too.
            is_same_holder = (new.name, new.users_digest) == (old.name, old.users_digest)
            if new.generation <= old.generation or not is_same_holder:
                return
            credentials.load_contexts()
        except (InputError, Invalid):
            del self._stamps[CERTIFICATE_FILE]  # it may be halfway through a copy
            return
        endpoint.credentials = credentials
        endpoint.log.info("key-replaced", generation=new.generation)
        for link in list(endpoint.links):
            link.abort()
        self._changed.set()
        endpoint.on_new_key()

    def _has_changed(self, name: str) -> bool:
        try:
            status = (self._folder / name).stat()
            stamp: object = status.st_ino, status.st_size, status.st_ctime_ns
        except OSError:
            stamp = None
        has_changed = name not in self._stamps or self._stamps[name] != stamp
        self._stamps[name] = stamp
        return has_changed
