"""Transcripts: a file of what each party sent, received and decrypted.

Only a process's own `Machine` can ask for them, so no plan and no message turns them on.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.party import COLLECTOR, Request, server_name
from veilmesh.protocols.core.records import Record
from veilmesh.protocols.runtime.wire.frames import TAG_BYTES, Answer, Ask

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.session import Session

FORMAT = 1
PUBLIC_FILE = "public.msgpack"

Event = Literal["sent", "received", "decrypted"]


class Public(Record, frozen=True, kw_only=True):
    """What every party knows. It is written once: a copy in each view would be users² bytes."""

    format: int
    run: str
    protocol: str
    settings: msgspec.Raw
    catalogue: msgspec.Raw
    users: Sequence[str]
    friends: Sequence[Sequence[int]] | None


class Header(Record, frozen=True, kw_only=True):
    format: int
    run: str
    party: int


class Entry(Record, frozen=True, kw_only=True):
    event: Event
    time: float
    others: list[int]
    round: int
    step: str
    is_answer: bool
    tag: bytes  # shared by a question, its answers and its plaintexts
    kind: str
    body: bytes  # still packed, so that a sender's nonsense cannot spoil the rest of the file


def transcript_name(party: int) -> str:
    return f"terminal-{party}.msgpack" if party >= 0 else f"{server_name(party)}.msgpack"


class Recorder:
    """It holds no file open, since a host may carry more terminals than it has descriptors."""

    def __init__(self, session: "Session", folder: Path) -> None:
        self._session, self._folder = session, folder
        self._opened: set[int] = set()

    def asked(self, ask: Ask, recipients: Iterable[int], tag: bytes) -> None:
        self._message(ask.sender, "sent", [*recipients], ask, tag)

    def was_asked(self, ask: Ask, recipient: int, digest: bytes) -> None:
        self._message(recipient, "received", [ask.sender], ask, digest[:TAG_BYTES])

    def answered(self, answer: Answer) -> None:
        self._message(answer.sender, "sent", [answer.recipient], answer, answer.tag)

    def was_answered(self, answer: Answer) -> None:
        self._message(answer.recipient, "received", [answer.sender], answer, answer.tag)

    def decrypted(self, party: int, request: Request[Any], plaintexts: Sequence[int]) -> None:
        numbers = [int(n).to_bytes((n.bit_length() + 7) // 8, "big") for n in plaintexts]
        entry = Entry(
            event="decrypted", time=self._session.node.machine.now(), others=[request.sender],
            round=request.step.round, step=request.step.name, is_answer=False,
            tag=request.digest[:TAG_BYTES], kind=type(request.message).__name__,
            body=encode(numbers),
        )  # fmt: skip
        self._append(party, entry)

    def _message(
        self, party: int, event: Event, others: list[int], frame: Ask | Answer, tag: bytes
    ) -> None:
        entry = Entry(
            event=event, time=self._session.node.machine.now(), others=others, round=frame.round,
            step=frame.step, is_answer=isinstance(frame, Answer), tag=tag, kind=frame.kind,
            body=bytes(frame.body),
        )  # fmt: skip
        self._append(party, entry)

    def _append(self, party: int, entry: Entry) -> None:
        path = self._folder / transcript_name(party)
        try:
            if party not in self._opened:
                self._opened.add(party)
                self._begin(party, path)
            _append(path, entry)
        except OSError as error:  # a transcript with a gap would pass for a whole view
            node = self._session.node
            node.loop.call_soon(node.halt, RunFailed(f"{path}: cannot record: {error.strerror}"))

    def _begin(self, party: int, path: Path) -> None:
        plan = self._session.plan
        if not _whole_values(path):
            _append(path, Header(format=FORMAT, run=plan.id, party=party))
        if party == COLLECTOR and not _whole_values(self._folder / PUBLIC_FILE):
            public = Public(
                format=FORMAT, run=plan.id, protocol=plan.protocol,
                settings=msgspec.Raw(plan.settings), catalogue=msgspec.Raw(plan.catalogue),
                users=plan.users, friends=plan.friends,
            )  # fmt: skip
            _append(self._folder / PUBLIC_FILE, public)


def _append(path: Path, value: Record) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
        file.write(encode(value))


def _whole_values(path: Path) -> bool:
    """Whether the file holds any, after cutting off one that a killed process left unfinished."""
    if not path.exists():
        return False
    import msgpack

    with path.open("r+b") as file:
        values, end = msgpack.Unpacker(file, max_buffer_size=0), 0
        with suppress(msgpack.OutOfData):
            while True:
                values.skip()
                end = values.tell()
        file.truncate(end)
    return end > 0
