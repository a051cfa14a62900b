"""Putting questions to a cluster's processes, with the credentials in a folder."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from veilmesh.protocols.core.errors import Invalid, RunFailed, Unanswered
from veilmesh.protocols.runtime.endpoint import Contact, Endpoint
from veilmesh.protocols.runtime.folder import CONFIG_FILE, NodeConfig, read_toml
from veilmesh.protocols.runtime.identity import Credentials
from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.machine import Machine
from veilmesh.protocols.runtime.wire.frames import (
    Frame,
    Progress,
)

F = TypeVar("F", bound=Frame)


@dataclass(frozen=True)
class _Call:
    question: Frame
    expect: type[Frame]
    reply: asyncio.Future[Any]


class Caller(Endpoint):
    def __init__(
        self, folder: Path, machine: Machine, patience: float, progress: Callable[[str], None]
    ) -> None:
        self.config = read_toml(folder / CONFIG_FILE, NodeConfig)
        credentials = Credentials(folder)
        credentials.load_contexts()
        super().__init__(credentials, machine, self.config.heartbeat)
        self.patience = patience
        self._progress = progress
        self._calls: dict[str, _Call] = {}

    async def call(self, name: str, address: str, question: Frame, expect: type[F]) -> F:
        """Ask until answered, across restarts of the other end."""
        contact = self.keep_dialling(name, address)
        call = self._calls[name] = _Call(question, expect, self.loop.create_future())
        if contact.link:
            contact.link.send(question)
        self.on_revocations()
        try:
            reply: F = await call.reply
        finally:
            del self._calls[name]
        return reply

    def on_revocations(self) -> None:
        for name, call in self._calls.items():
            if call.reply.done():
                continue
            if why := self.gate.own_refusal:
                call.reply.set_exception(RunFailed(f"{why}, so the cluster refuses it"))
            elif name in self.gate.revocations.revoked:
                call.reply.set_exception(Unanswered(f"{name} was revoked"))

    def on_connected(self, contact: Contact, link: Link) -> None:
        if call := self._calls.get(contact.name):
            link.send(call.question)

    def on_frame(self, link: Link, frame: Frame) -> None:
        call = self._calls.get(link.remote.name)
        if isinstance(frame, Progress) and link.remote.role == "collector":
            self._progress(frame.text)
        elif call is None or not isinstance(frame, call.expect):
            raise Invalid(f"{link.remote.name} sent {type(frame).__name__} unasked")
        elif not call.reply.done():
            call.reply.set_result(frame)

    def on_beat(self, beat_bytes: int) -> None:
        for name, call in self._calls.items():
            contact = self.contact(name)
            if self.is_lost(contact, self.patience) and not call.reply.done():
                why = contact.trouble or "the link went quiet"
                waited = f"the operator waited {self.patience:g} s for {call.expect.__name__}"
                call.reply.set_exception(Unanswered(f"{waited} from the {name}: {why}"))
