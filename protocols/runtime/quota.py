"""How much of a process's time and memory one host may take. Anyone can run a host."""

from dataclasses import dataclass

from veilmesh.protocols.runtime.wire.framing import MESSAGE_LIMIT

OFFENCES_LIMIT = 3  # links cut in one run, after which the host is barred until the run ends
# Useless frames that it may send in one heartbeat. Lost and repeated messages make some.
WASTE = 1024
WASTE_A_TERMINAL = 32
WASTE_A_QUESTION = 16
# Its requests in progress, and its answers to open rounds.
HELD_BYTES = MESSAGE_LIMIT
HELD_BYTES_A_TERMINAL = 8 << 20
_MESSAGE_OVERHEAD = 4096  # so that tiny messages are bounded in number too
TOO_MUCH_HELD = "its host has too many bytes waiting"


@dataclass(slots=True)
class HostQuota:
    terminals: int = 0  # in the open run
    offences: int = 0
    credit: int = WASTE
    held_bytes: int = 0

    @property
    def barred(self) -> bool:
        return self.offences >= OFFENCES_LIMIT

    def renew(self) -> None:
        self.credit = max(self.credit, WASTE + WASTE_A_TERMINAL * self.terminals)

    def has_room(self, size: int) -> bool:
        limit = HELD_BYTES + HELD_BYTES_A_TERMINAL * self.terminals
        return self.held_bytes + size + _MESSAGE_OVERHEAD <= limit

    def hold(self, size: int) -> None:
        self.held_bytes += size + _MESSAGE_OVERHEAD

    def release(self, size: int) -> None:
        self.held_bytes = max(self.held_bytes - size - _MESSAGE_OVERHEAD, 0)

    def forgive(self) -> None:
        """At the end of a run."""
        self.offences = self.held_bytes = 0
