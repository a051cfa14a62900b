"""Hosts that try to crash, stall or swell the other processes."""

import itertools
from collections.abc import Callable, Iterator

import msgspec

from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.primitives.secure_sum.messages import PadSecretQuery
from veilmesh.protocols.runtime.wire import frames
from veilmesh.protocols.runtime.wire.framing import (
    FRAME_LIMIT,
    HEADER_BYTES,
    MESSAGE_LIMIT,
    to_stream,
)
from veilmesh.sim.adversaries.hostile_host import HostAdversary
from veilmesh.sim.adversaries.taps import TappedLink

_BURST = 256
_MOST_FRAMES = 250_000  # on one link: a virtual second of flooding takes many real ones
_BLOCK_BYTES = FRAME_LIMIT - 64
_TINY_VALUES = 8 << 20  # 25 MB on the wire, and over 500 MB decoded


def _framed(payload: bytes) -> bytes:
    return len(payload).to_bytes(HEADER_BYTES) + payload


class Garbage(HostAdversary):
    """Sends what is no frame, frames with fields of the wrong type, and other roles' frames."""

    async def assault(self, link: TappedLink, number: int) -> None:
        noise, run = self.context.secret.child(link.remote.name, number), self.session.plan.id
        rubbish = [
            _framed(noise.token(200)),
            _framed(encode([frames.Ask.__struct_config__.tag, run, "zero", None])),
            _framed(b"\x91" * 100_000),  # lists within lists
            _framed(b""),
            to_stream(frames.Chunk(True, b"\xc1")),
            to_stream(frames.StatsQuery(run)),  # an operator's, which would end the run
        ]
        link.send_raw(rubbish[number % len(rubbish)])
        self.did("bad frames sent")


class Oversize(HostAdversary):
    """Announces 4 GiB, sends a message that has no last chunk, and one of tiny values."""

    async def assault(self, link: TappedLink, number: int) -> None:
        kinds = (self._vast_frame, self._endless_message, self._tiny_values)
        sent = 0
        for block in kinds[number % len(kinds)]():
            link.send_raw(block)
            sent += len(block)
            if sent > self.tactics.get("most", 2 * MESSAGE_LIMIT) or not await self.may_go_on(link):
                break
        self.did("oversized messages begun")
        self.did("MiB sent", sent >> 20)

    @staticmethod
    def _vast_frame() -> Iterator[bytes]:
        yield b"\xff" * HEADER_BYTES
        yield from itertools.repeat(bytes(_BLOCK_BYTES))

    @staticmethod
    def _endless_message() -> Iterator[bytes]:
        return itertools.repeat(to_stream(frames.Chunk(False, bytes(_BLOCK_BYTES))))

    @staticmethod
    def _tiny_values() -> Iterator[bytes]:
        names = b"\xdd" + _TINY_VALUES.to_bytes(4) + encode("ab") * _TINY_VALUES
        yield to_stream(frames.Health(msgspec.Raw(names)))  # type: ignore[arg-type]


class Flood(HostAdversary):
    """Sends requests, answers and heartbeats that nobody wants, until it is cut off."""

    async def assault(self, link: TappedLink, number: int) -> None:
        run, me, body = self.session.plan.id, self.party.me, msgspec.Raw(encode(Done()))
        to = self.party_at(link)
        kinds: list[Callable[[str], frames.Frame]] = [
            lambda step: self.ask(link, Done(), step),
            lambda step: frames.Answer(run, 0, step, me, to, bytes(8), "Done", body),
            lambda step: frames.Beat(),
        ]
        await self.pour(link, kinds[number % len(kinds)])

    async def pour(self, link: TappedLink, frame_for: Callable[[str], frames.Frame]) -> None:
        sent = 0
        while sent < self.tactics.get("most", _MOST_FRAMES) and await self.may_go_on(link):
            for count in range(sent, sent + _BURST):
                link.send(frame_for(f"{count:0128}"))  # an answer repeats its question's step
            sent += _BURST
        self.did("frames sent", sent)


class SlowRead(Flood):
    """Asks on and on, and never reads. Under a secure sum, the key server must answer each."""

    async def assault(self, link: TappedLink, number: int) -> None:
        link.stop_reading()
        await self.pour(link, lambda step: self.ask(link, PadSecretQuery(), step))
