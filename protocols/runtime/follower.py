"""A process that joins the runs that the collector announces: a host or the key server."""

import asyncio
from abc import abstractmethod

from veilmesh.protocols.core.errors import InputError, Refused
from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.node import Node
from veilmesh.protocols.runtime.session import Session
from veilmesh.protocols.runtime.wire.frames import REASON_LIMIT, Frame, Go, Idle, Prepare, Ready
from veilmesh.protocols.runtime.wire.plan import Plan, SignedPlan

CATCH_UP_S = 5.0  # not the plan's to choose, as its signer may be the one who was revoked


class Follower(Node):
    _readiness: Ready | None = None  # on the open run, once its inputs are loaded

    @abstractmethod
    def admit(self, session: Session) -> None:
        """Create this process's parties, or raise `Refused`."""

    @abstractmethod
    async def take_part(self, session: Session) -> None:
        """Load inputs, call `report_ready`, and play the roles once `session.go` is set."""

    def resume(self, plan: SignedPlan) -> None:
        self._prepare(None, plan)

    def on_control(self, link: Link, frame: Frame) -> bool:
        if link.remote.role != "collector":
            return False
        if isinstance(frame, Prepare):
            self._prepare(link, frame.plan)
        elif isinstance(frame, Go):
            if self.session and self.session.plan.id == frame.run:
                self.session.go.set()
        elif isinstance(frame, Idle):
            self.end_run()
        else:
            return False
        return True

    def _prepare(self, link: Link | None, signed: SignedPlan) -> None:
        plan = self.credentials.open_plan(signed)
        if self.session and self.session.plan.id == plan.id:
            if link and self._readiness:
                link.send(self._readiness)
            return
        self.end_run()
        try:
            if link and (why_not := self.why_not_signer(signed)):  # a resumed run is wound up
                raise Refused(why_not)
            session = self._admitted(signed, plan, is_resumed=link is None)
        except (Refused, InputError) as error:
            self.log.warning("run-declined", run=plan.id, reason=str(error))
            if link:
                link.send(Ready(plan.id, str(error)[:REASON_LIMIT]))
            return
        self._readiness = None
        self.begin(signed, session)
        session.spawn(self._join(session))

    async def _join(self, session: Session) -> None:
        """A host first asks the key server for revocations, which the collector might withhold."""
        if self.role == "host":
            try:
                async with asyncio.timeout(CATCH_UP_S):
                    await self.gate.compare(self.contact("keyserver"))
            except TimeoutError:
                self.log.warning("revocations-unchecked", run=session.plan.id)
        await self.take_part(session)

    def _admitted(self, signed: SignedPlan, plan: Plan, *, is_resumed: bool) -> Session:
        if why_not := self.why_not(plan):
            raise Refused(why_not)
        if self.holds_another(signed, plan.id):
            raise Refused("it has already begun a run with this id")
        if not is_resumed and self.machine.wall_clock() > plan.expires:
            raise Refused("the plan has expired, or this machine's clock is wrong")
        session = Session(self, plan)
        self.admit(session)
        return session

    def rehearse(self, unsigned: SignedPlan, plan: Plan) -> Ready:
        return self.dismiss(self._admitted(unsigned, plan, is_resumed=False))

    def dismiss(self, session: Session) -> Ready:
        """Forget a session that was admitted and will not begin, and say how ready it would be."""
        return self.readiness(session)

    @staticmethod
    def readiness(
        session: Session, declined: str | None = None, *, rationed: bool = False
    ) -> Ready:
        unable: dict[str, list[int]] = {}
        for party in () if declined else session.parties.values():
            if party.refusal is not None:
                unable.setdefault(party.refusal[:REASON_LIMIT], []).append(party.me)
        return Ready(session.plan.id, declined, unable, rationed)

    def report_ready(
        self, session: Session, declined: str | None = None, *, rationed: bool = False
    ) -> None:
        if session is self.session:
            self._readiness = self.readiness(session, declined, rationed=rationed)
            if link := self.contact("collector").link:
                link.send(self._readiness)
