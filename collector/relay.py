"""The relay: it carries bytes that it cannot read, to hosts that nobody can call.

A circuit joins two links. An end may send a window of bytes, and gets credit for more only while
the other end's link has room. So a slow reader holds up only those who write to it.
"""

from collections import Counter
from dataclasses import dataclass, field
from itertools import count

from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.runtime.circuits import QUIET_BEATS
from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.node import Node
from veilmesh.protocols.runtime.wire.frames import Carry, CircuitFrame, Close, Credit, Open, Quiet
from veilmesh.protocols.runtime.wire.framing import WINDOW_BYTES

OPENS_A_BEAT = 8  # from one process to one host, which pays a handshake for each
CHORES_A_HOST = 32  # frames that carry nothing, in a beat, for each host in the run
_SMALLEST_RECORD = 23  # of TLS; an honest end seldom sends less
_BUSY_BYTES = 32 << 20  # unread by a host; each new circuit to it could add a window


@dataclass(eq=False)
class _End:
    link: Link
    number: int
    is_metered: bool
    other: "_End" = field(init=False)
    uncredited: int = 0  # of what it has sent
    is_quiet: bool = False  # as the other end was last told

    def send(self, frame: CircuitFrame) -> None:
        self.link.send_metered(frame, self.is_metered)


@dataclass
class _Trunk:
    ends: dict[int, _End] = field(default_factory=dict)
    called: dict[str, _End] = field(default_factory=dict)  # one circuit to each host
    blocked: dict[_End, None] = field(default_factory=dict)  # senders that wait for its room
    # By sender: what closed circuits left in its backlog. Or each new one would add a window.
    owed: Counter[str] = field(default_factory=Counter)
    strays: int = 0  # bytes that may be on their way in circuits that others have closed
    numbers: "count[int]" = field(default_factory=lambda: count(1, 2))


class Relay:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._trunks: dict[Link, _Trunk] = {}
        self._opens: Counter[tuple[str, str]] = Counter()  # both in this beat
        self._chores: Counter[str] = Counter()

    def on_frame(self, link: Link, frame: CircuitFrame) -> None:
        if link.remote.role not in ("host", "operator") or isinstance(frame, (Credit, Quiet)):
            raise Invalid(f"a {link.remote.role} may not send {type(frame).__name__}")
        trunk = self._trunks.get(link)
        end = trunk.ends.get(frame.circuit) if trunk else None
        if trunk and isinstance(frame, Carry):
            size = len(frame.data)
            if end:
                self._carry(end, frame.data)
            else:
                trunk.strays = max(trunk.strays - size, 0)
            if size < _SMALLEST_RECORD or not (end or trunk.strays):
                self._count_chore(link)
            return
        self._count_chore(link)
        if isinstance(frame, Open):
            if end or frame.circuit % 2:
                raise Invalid("it opened a circuit under a number that is not free")
            self._open(link, frame)
        elif end:
            self._close(end, "")

    def _count_chore(self, link: Link) -> None:
        session, name = self._node.session, link.remote.name
        self._chores[name] += 1
        if self._chores[name] > CHORES_A_HOST * (len(session.hosts) if session else 1):
            link.waste()

    def _open(self, link: Link, opening: Open) -> None:
        by_operator = link.remote.role == "operator"
        contact = self._node.contacts.get(opening.name)
        callee = contact.link if contact else None
        if callee is None or callee.remote.role != "host":
            link.send(Close(opening.circuit, "that it is not connected"))
            return
        if why_not := self._why_not(link, callee):
            link.send(Close(opening.circuit, why_not))
            return
        near = _End(link, opening.circuit, not by_operator)
        called = self._trunks.setdefault(link, _Trunk()).called
        if earlier := called.get(opening.name):
            self._close_both(earlier, "that a newer circuit replaced it")
        number = next(self._trunks.setdefault(callee, _Trunk()).numbers)
        far = _End(callee, number, not by_operator)
        near.other, far.other = far, near
        called[opening.name] = near
        for end in (near, far):
            self._trunks[end.link].ends[end.number] = end
        far.send(Open(number, link.remote.name, by_operator))
        self._tell_if_quiet(far)

    def _why_not(self, caller: Link, callee: Link) -> str | None:
        session = self._node.session
        if caller.remote.role == "host" and not (
            session and session.trusts(caller) and session.trusts(callee)
        ):
            return "that they are not in a run together"
        pair = (caller.remote.name, callee.remote.name)
        self._opens[pair] += 1
        trunk = self._trunks.get(callee)
        is_busy = (
            self._opens[pair] > OPENS_A_BEAT
            or callee.held_bytes > _BUSY_BYTES
            or (trunk and trunk.owed[caller.remote.name] >= WINDOW_BYTES)
        )
        return "that it is busy" if is_busy else None

    def _carry(self, sender: _End, data: bytes) -> None:
        sender.uncredited += len(data)
        if sender.uncredited > WINDOW_BYTES:
            raise Invalid("it sends more than the relay has room for")
        receiver = sender.other
        receiver.send(Carry(receiver.number, data))
        if sender.uncredited >= WINDOW_BYTES // 4:
            if receiver.link.has_room:
                self._credit(sender)
            elif trunk := self._trunks.get(receiver.link):
                trunk.blocked[sender] = None

    def _credit(self, sender: _End) -> None:
        if sender.uncredited:
            sender.send(Credit(sender.number, sender.uncredited))
            sender.uncredited = 0

    def link_has_room(self, link: Link) -> None:
        if trunk := self._trunks.get(link):
            trunk.owed.clear()
            blocked, trunk.blocked = trunk.blocked, {}
            for sender in blocked:
                self._credit(sender)

    def _close(self, end: _End, reason: str) -> None:
        """Forget a circuit, and tell its other end."""
        for each in (end, end.other):
            trunk = self._trunks[each.link]
            del trunk.ends[each.number]
            trunk.blocked.pop(each.other, None)
            if trunk.called.get(name := each.other.link.remote.name) is each:
                del trunk.called[name]
            if not each.link.has_room:
                trunk.owed[name] += each.other.uncredited
        trunk = self._trunks[end.other.link]
        trunk.strays = min(trunk.strays + WINDOW_BYTES, _BUSY_BYTES)
        end.other.send(Close(end.other.number, reason))

    def _close_both(self, end: _End, reason: str) -> None:
        self._close(end, reason)
        end.send(Close(end.number, reason))

    def drop(self, link: Link) -> None:
        """A link has closed, or a newer one from its host has taken its place."""
        if trunk := self._trunks.get(link):
            while trunk.ends:
                self._close_both(next(iter(trunk.ends.values())), "that it is not connected")
            del self._trunks[link]

    def end_run(self) -> None:
        for link, trunk in self._trunks.items():
            for end in list(trunk.called.values()) if link.remote.role == "host" else ():
                self._close_both(end, "that the run has ended")

    def beat(self) -> None:
        self._opens.clear()
        self._chores.clear()
        for trunk in self._trunks.values():
            for end in trunk.ends.values():
                self._tell_if_quiet(end)

    def _tell_if_quiet(self, end: _End) -> None:
        if end.is_quiet != (end.link.silent_beats >= QUIET_BEATS):
            end.is_quiet = not end.is_quiet
            end.other.send(Quiet(end.other.number, end.is_quiet))
