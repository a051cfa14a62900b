"""A key server: it plays each protocol's key server role. The first also keeps the roster."""

from pathlib import Path

from veilmesh.protocols.core.errors import Invalid, Refused
from veilmesh.protocols.core.party import KEYSERVERS
from veilmesh.protocols.primitives.secure_sum.keyserver import pad_handlers
from veilmesh.protocols.runtime.follower import Follower
from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.machine import Machine
from veilmesh.protocols.runtime.party import NodeParty
from veilmesh.protocols.runtime.scoring import ScoringParty
from veilmesh.protocols.runtime.session import Session
from veilmesh.protocols.runtime.wire.frames import Enrol, Frame, Roster, RosterQuery
from veilmesh.protocols.runtime.wire.plan import Member, users_digest

_DATASETS_LIMIT = 1024
_TEXT_LIMIT = 300  # a host name and port, or a file's name


class KeyServer(Follower):
    role = "keyserver"

    def __init__(self, folder: Path, machine: Machine, seed: int | None = None) -> None:
        super().__init__(folder, machine, seed)
        self._members = {name: member for name, _, member in self.store.scan("roster", Member)}

    def on_control(self, link: Link, frame: Frame) -> bool:
        if isinstance(frame, Enrol) and link.remote.role == "host":
            self._enrol(link, frame.member)
        elif isinstance(frame, RosterQuery) and link.remote.role == "operator":
            revoked = self.gate.revocations.revoked
            link.send(Roster([each for each in self._members.values() if each.name not in revoked]))
        else:
            return super().on_control(link, frame)
        return True

    def _enrol(self, link: Link, member: Member) -> None:
        name, certified = link.remote.name, set(member.users)
        if (
            member.name != name
            or users_digest(member.users) != link.remote.users_digest
            or not all(map(certified.issuperset, member.datasets.values()))
        ):
            raise Invalid(f"{name} enrolled users that its certificate does not name")
        # The whole roster must fit in one message, so no host may pad its entry.
        if (
            len(member.datasets) > _DATASETS_LIMIT
            or max(map(len, [member.address, *member.datasets])) > _TEXT_LIMIT
            or any(len(set(users)) < len(users) for users in member.datasets.values())
        ):
            raise Invalid(f"{name} enrolled with an oversized entry")
        if self._members.get(name) != member:
            self._members[name] = member
            self.store.put(("roster", name, ""), member)
            self.log.info("enrolled", peer=name, terminals=len(member.users))

    def admit(self, session: Session) -> None:
        if self.name not in session.plan.keyservers:
            raise Refused("the plan does not include it")
        me = KEYSERVERS[session.plan.keyservers.index(self.name)]
        session.parties[me] = NodeParty(session, me)

    async def take_part(self, session: Session) -> None:
        await self.machine.offload(lambda: session.protocol.role("keyserver"), 0.0)
        self.report_ready(session)
        await session.go.wait()
        (party,) = session.parties.values()
        if session.holdout:
            scoring = ScoringParty(session, party.me)
            scoring.take_requests(*pad_handlers(scoring, session.holdout))
        if party.me in KEYSERVERS[: session.privacy.keyservers]:
            await session.play(party)
        else:  # only the scoring needs this one
            await party.serve()
