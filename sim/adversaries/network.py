"""A hostile network. The share is that of the messages, or of the hosts for `partition`.

TLS turns any loss or reordering of bytes into a broken link, so the first four act on whole
messages, as a faulty relay could. That is the harder case for the roles.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial

from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.runtime.wire.frames import Answer, Ask, Frame
from veilmesh.sim.adversaries.base import AdversaryContext, NetworkAdversary
from veilmesh.sim.adversaries.taps import TappedLink

LONGEST_DELAY_S = 0.5
LONGEST_HOLD_S = 0.05  # of a message that waits to be overtaken
PARTITION_S = 2.0


class _FrameAdversary(NetworkAdversary):
    """Picks messages by who sends them to whom, so a seed picks the same ones on any engine."""

    def __init__(self, context: AdversaryContext) -> None:
        super().__init__(context)
        self.later = context.session.node.machine.later
        self._sent: Counter[tuple[str | int | bytes, ...]] = Counter()

    def on_frame(self, link: TappedLink, frame: Frame, forward: Callable[[Frame], None]) -> None:
        if not isinstance(frame, Ask | Answer):
            return forward(frame)
        to = frame.recipients[:4] if isinstance(frame, Ask) else frame.recipient
        name = (frame.round, frame.step, frame.sender, to, frame.kind)
        self._sent[name] += 1
        random = self.context.secret.child(*name, self._sent[name])
        if random.uniform(1)[0] < self.context.share:
            return self.strike(link, partial(forward, frame), random)
        return self.spare(link, partial(forward, frame))

    def strike(self, link: TappedLink, deliver: Callable[[], None], random: Random) -> None:
        raise NotImplementedError

    def spare(self, link: TappedLink, deliver: Callable[[], None]) -> None:
        deliver()


class Drop(_FrameAdversary):
    """Loses messages."""

    def strike(self, link: TappedLink, deliver: Callable[[], None], random: Random) -> None:
        self.did("messages dropped")


class Delay(_FrameAdversary):
    """Holds messages back."""

    def strike(self, link: TappedLink, deliver: Callable[[], None], random: Random) -> None:
        self.did("messages delayed")
        longest = self.context.options.get("seconds", LONGEST_DELAY_S)
        self.later(longest * float(random.uniform(1)[0]), deliver)


class Duplicate(_FrameAdversary):
    """Delivers messages three times: twice at once, and again later."""

    def strike(self, link: TappedLink, deliver: Callable[[], None], random: Random) -> None:
        self.did("messages duplicated")
        deliver()
        deliver()
        self.later(LONGEST_DELAY_S * float(random.uniform(1)[0]), deliver)


class Reorder(_FrameAdversary):
    """Holds messages until a later one on their link has overtaken them."""

    def __init__(self, context: AdversaryContext) -> None:
        super().__init__(context)
        self._held: dict[TappedLink, list[Callable[[], None]]] = {}

    def strike(self, link: TappedLink, deliver: Callable[[], None], random: Random) -> None:
        self.did("messages held back")
        if link not in self._held:
            self.later(LONGEST_HOLD_S, partial(self._release, link))
        self._held.setdefault(link, []).append(deliver)

    def spare(self, link: TappedLink, deliver: Callable[[], None]) -> None:
        deliver()
        self._release(link)

    def _release(self, link: TappedLink) -> None:
        for deliver in reversed(self._held.pop(link, ())):
            deliver()


class Partition(NetworkAdversary):
    """Cuts a share of the hosts off from everyone else for a while. Their bytes wait, as in TCP."""

    default_share = 0.25

    def __init__(self, context: AdversaryContext) -> None:
        super().__init__(context)
        node, hosts = context.session.node, list(context.session.hosts)
        order = context.secret.child("hosts").permutation(len(hosts))
        self._island = {hosts[n] for n in order[: max(1, round(context.share * len(hosts)))]}
        self._on_island = node.name in self._island
        self._held: list[Callable[[], None]] | None = None
        begins = context.options.get("after", 0.0)
        node.machine.later(begins + context.options.get("seconds", PARTITION_S), self._heal)
        if begins:
            node.machine.later(begins, self._split)
        else:
            self._split()

    def on_bytes(self, link: TappedLink, data: bytes, forward: Callable[[bytes], None]) -> None:
        if self._held is None or (link.remote.name in self._island) == self._on_island:
            return forward(data)
        self.did("writes held at the partition")
        return self._held.append(partial(forward, data))

    def _split(self) -> None:
        self._held = []

    def _heal(self) -> None:
        held, self._held = self._held or [], None
        for deliver in held:
            deliver()


class _Wiretap(_FrameAdversary):
    """Spoils the write that carries a picked message."""

    default_share = 0.002  # one spoilt write loses every message that is behind it on its link

    def __init__(self, context: AdversaryContext) -> None:
        super().__init__(context)
        self.marked: dict[TappedLink, Random] = {}

    def strike(self, link: TappedLink, deliver: Callable[[], None], random: Random) -> None:
        self.marked[link] = random
        deliver()


class Tamper(_Wiretap):
    """Flips a bit on the wire."""

    def on_bytes(self, link: TappedLink, data: bytes, forward: Callable[[bytes], None]) -> None:
        if random := self.marked.pop(link, None):
            self.did("bits flipped")
            spoilt = bytearray(data)
            spoilt[random.below(len(data))] ^= 1 << random.below(8)
            data = bytes(spoilt)
        forward(data)


class Replay(_Wiretap):
    """Sends recorded bytes again."""

    def on_bytes(self, link: TappedLink, data: bytes, forward: Callable[[bytes], None]) -> None:
        forward(data)
        if self.marked.pop(link, None):
            self.did("writes replayed")
            forward(data)
