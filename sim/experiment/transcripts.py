"""A run's folder of transcripts: making room for it, and reading one party's view from it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgpack
import msgspec

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.codec import decode
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.runtime.probes.recorder import (
    FORMAT,
    PUBLIC_FILE,
    Entry,
    Event,
    Public,
    transcript_name,
)
from veilmesh.sim.results.folder import (
    TRANSCRIPTS,
    UNFINISHED_TRANSCRIPTS,
    holds_transcripts,
    remove_transcripts,
)

M = TypeVar("M", bound=Message)
Q = TypeVar("Q", bound=Message)

RECORDING_LEAK = (
    "This run was recorded. Its transcripts hold every role's secrets, so whoever has the folder "
    "can learn what all the roles could learn together."
)


@contextmanager
def recording(out: Path | None, record: bool) -> Iterator[Path | None]:
    """Where roles write. It takes its final name when the run's results are written."""
    if out is None:
        if record:
            raise InputError("record needs out, the folder that the transcripts go in")
        yield None
        return
    finished, unfinished = out / TRANSCRIPTS, out.absolute() / UNFINISHED_TRANSCRIPTS
    for folder in (finished, unfinished):
        if record and folder.exists() and not holds_transcripts(folder):
            raise InputError(f"{folder} holds something other than transcripts; move it away")
    remove_transcripts(unfinished)
    if record:
        unfinished.mkdir(mode=0o700)
    try:
        yield unfinished if record else None
    except BaseException:
        with suppress(OSError):
            unfinished.rmdir()  # only if it is empty
        raise


class View:
    """All that one party saw: the run's public facts, and its own transcript."""

    def __init__(self, folder: Path, party: int) -> None:
        self.party = party
        self._path = folder / transcript_name(party)
        public = decode((folder / PUBLIC_FILE).read_bytes(), Public)
        if public.format > FORMAT:
            raise InputError(
                f"{folder}: transcripts of format {public.format} need a newer release"
            )
        protocol = registry.find(public.protocol)
        self.run, self.users, self.friends = public.run, public.users, public.friends
        self.settings: Any = decode(public.settings, protocol.settings)
        self.catalogue: Any = protocol.catalogue and decode(public.catalogue, protocol.catalogue)

    def __iter__(self) -> Iterator[Entry]:
        if not self._path.exists():  # it was never spoken to
            return
        with self._path.open("rb") as file:
            values = msgpack.Unpacker(file, max_buffer_size=0)
            next(values, None)
            for value in values:
                yield msgspec.convert(value, Entry)

    def sent(self, kind: type[M]) -> Iterator[tuple[Entry, M]]:
        return ((entry, decode(entry.body, kind)) for entry in self._once("sent", kind))

    def received(self, kind: type[M]) -> Iterator[tuple[Entry, M]]:
        return ((entry, decode(entry.body, kind)) for entry in self._once("received", kind))

    def answers_to(self, question: type[Q], answer: type[M]) -> Iterator[tuple[int, Q, M]]:
        """Who answered, what this party had asked them, and their answer."""
        asked = {(entry.round, entry.step, entry.tag): it for entry, it in self.sent(question)}
        for entry, reply in self.received(answer):
            if (name := (entry.round, entry.step, entry.tag)) in asked:
                yield entry.others[0], asked[name], reply

    def decrypted(self, kind: type[Message]) -> Iterator[tuple[Entry, list[int]]]:
        """The plaintexts of each request of this kind."""
        for entry in self._once("decrypted", kind):
            yield entry, [int.from_bytes(n, "big") for n in decode(entry.body, list[bytes])]

    def _once(self, event: Event, kind: type[Message]) -> Iterator[Entry]:
        """Without the copies that a retry makes."""
        seen = set()
        for entry in self:
            name = (entry.round, entry.step, entry.tag, *entry.others)
            if entry.event == event and entry.kind == kind.__name__ and name not in seen:
                seen.add(name)
                yield entry
