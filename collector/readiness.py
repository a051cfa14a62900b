"""Who has said that they can take part. A run that costs budget begins only once enough have."""

import asyncio
import contextlib

from veilmesh.collector.rounds import name_absent
from veilmesh.protocols.core.description import Privacy
from veilmesh.protocols.core.errors import RunFailed, listed
from veilmesh.protocols.core.party import KEYSERVERS, Run
from veilmesh.protocols.runtime.session import Session
from veilmesh.protocols.runtime.wire.frames import Ready
from veilmesh.protocols.runtime.wire.plan import RELAYED
from veilmesh.protocols.runtime.wire.reports import Absence

_IF_SWITCHED_ON = (
    "If they are switched on, a router may have forgotten their idle links, which --patience 260 "
    "waits out at the usual keepalive. After an outage of the collector they take up to 15 minutes "
    "to call again, and `veilmesh status` shows who is back"
)


def shortfall(run: Run, privacy: Privacy, able: int) -> str | None:
    """Why that many terminals are too few, if they are."""
    enrolled, cohort = len(run.users), privacy.cohort or 0
    quorum = run.needed(enrolled)
    if able >= max(quorum, cohort):
        return None
    need = f"the quorum is {quorum}" if able < quorum else f"a sum needs {cohort} (--min-cohort)"
    return f"{able} of {enrolled} {run.noun}s can take part, and {need}"


class Readiness:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._declined: dict[str, str | None] = {}  # for each process that has spoken
        self._unable: dict[str, dict[int, str]] = {}
        self._spoke = asyncio.Event()
        self._costs = any(each.budget for each in session.promises)  # or a host rations such runs

    def hear(self, process: str, ready: Ready) -> None:
        self._declined[process] = ready.declined
        self._costs |= ready.rationed
        self._unable[process] = {
            terminal: reason
            for reason, terminals in ready.unable.items()
            for terminal in terminals
            if self._session.is_at(terminal, process)
        }
        self._spoke.set()

    async def wait(self, *, has_begun: bool) -> None:
        """Raises `RunFailed` if the run cannot finish. One that has begun is left to its rounds."""
        session = self._session
        needed = session.protocol.keyserver and session.protocol.needs_keyserver(session.settings)
        servers = session.plan.keyservers if needed or session.holdout else []
        await self._hear_from([*session.hosts, *servers])
        for server, name in zip(KEYSERVERS, servers, strict=False):
            if why := self._declined.get(name, self._why_silent(name)):
                whom = session.run.describe(server)
                raise RunFailed(f"the collector waited for {whom} to join: {why}")
        if has_begun or not self._costs or not self._shortfall():
            return
        await self._hear_from(list(session.hosts))  # the slow get the first round's time as well
        if too_few := self._shortfall():
            raise RunFailed(f"the collector waited for Ready: {too_few}")

    async def _hear_from(self, awaited: list[str]) -> None:
        """Wait until each process is ready, has declined or is lost."""
        session, node = self._session, self._session.node
        deadline = node.loop.time() + session.deadline
        while node.loop.time() < deadline:
            awaited = [name for name in awaited if name not in self._declined]
            if all(session.why_lost(node.contact(name)) for name in awaited):
                break
            self._spoke.clear()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(node.heartbeat):
                    await self._spoke.wait()

    def unable(self) -> list[int]:
        return sorted(self._absences()) if self._costs else []

    def advice(self) -> str | None:
        """On hosts that may be well, and yet have had no link on which to hear of the run."""
        session, node = self._session, self._session.node
        unheard = [
            name
            for name, host in session.hosts.items()
            if host.address == RELAYED
            and name not in self._declined
            and name not in node.gate.revocations.revoked
            and node.is_lost(node.contact(name), session.plan.limits.patience)
        ]
        if not unheard:
            return None
        who = f"Outbound-only peers that never answered in this run: {listed(unheard)}"
        return f"{who}. {_IF_SWITCHED_ON}"

    def _why_silent(self, process: str) -> str:
        return self._session.why_lost(self._session.node.contact(process)) or "too slow"

    def _shortfall(self) -> str | None:
        run, absences = self._session.run, self._absences()
        strictest = max(self._session.promises, key=lambda privacy: privacy.cohort or 0)
        count = shortfall(run, strictest, len(run.users) - len(absences))
        return f"{count}; {name_absent(run, absences)}" if count and absences else count

    def _absences(self) -> dict[int, Absence]:
        absences: dict[int, Absence] = {}
        for name, host in self._session.hosts.items():
            if declined := self._declined.get(name):
                absences |= dict.fromkeys(host.terminals, Absence(reason=declined, refused=True))
            elif name not in self._declined or self._session.why_lost(
                self._session.node.contact(name)
            ):
                absences |= dict.fromkeys(host.terminals, Absence(reason=self._why_silent(name)))
            else:
                for terminal, reason in self._unable[name].items():
                    absences[terminal] = Absence(reason=reason, refused=True)
        return absences
