"""The collector: it takes runs from operators, one at a time, and conducts them."""

import asyncio
from pathlib import Path

from msgspec.structs import replace

from veilmesh.collector.readiness import Readiness
from veilmesh.collector.relay import Relay
from veilmesh.collector.rounds import CollectorParty
from veilmesh.collector.scoring import tally_scores
from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.errors import InputError, Invalid, RunFailed
from veilmesh.protocols.core.party import COLLECTOR
from veilmesh.protocols.runtime.endpoint import Contact
from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.machine import Machine
from veilmesh.protocols.runtime.node import Node
from veilmesh.protocols.runtime.session import Session
from veilmesh.protocols.runtime.wire.frames import (
    CircuitFrame,
    Finished,
    Frame,
    Go,
    Idle,
    Prepare,
    Progress,
    Ready,
    Submit,
)
from veilmesh.protocols.runtime.wire.parts import Parts, PartSignatures
from veilmesh.protocols.runtime.wire.plan import Plan, SignedPlan
from veilmesh.protocols.runtime.wire.reports import Outcome
from veilmesh.protocols.runtime.wire.status import ServerStatus

_STARTED = "collector/started"
_FURTHER_SERVERS = ("node", "", "further key servers")


def _not_run(reason: str, *, began: bool = False) -> Outcome:
    return Outcome(
        failure=reason, output=encode(None), notes=[], rounds=[], absences={}, network_s=0,
        began=began,
    )  # fmt: skip


def _encoded(output: object) -> bytes:
    try:
        return encode(output)
    except (TypeError, OverflowError) as error:  # a plug-in's NumPy number, most often
        raise RunFailed(f"the collector's output cannot be sent: {error}") from None


class _Announcement:
    """What tells each process of a run: its own part of the plan, if the operator signed one."""

    def __init__(self, signed: SignedPlan, plan: Plan, signatures: PartSignatures) -> None:
        self.plan = signed
        self._signatures = signatures.by_host
        self._hosts = {host.name: host for host in plan.hosts}
        self._keyservers = plan.keyservers
        self._parts = Parts(plan, indexed=signatures.indexed)

    def to(self, name: str) -> Prepare | Idle:
        if name not in self._hosts:
            return Prepare(self.plan) if name in self._keyservers else Idle()
        if (signature := self._signatures.get(name)) is None:
            return Prepare(self.plan)
        common, own = self._parts.common, self._parts.own(self._hosts[name])
        return Prepare(replace(self.plan, plan=common, part=own, signature=signature))


class Collector(Node):
    role = "collector"

    def __init__(self, folder: Path, machine: Machine, seed: int | None = None) -> None:
        super().__init__(folder, machine, seed)
        self._announcement: _Announcement | None = None
        self._readiness: Readiness | None = None
        self._operators: list[Link] = []
        self._latest_progress = Progress("")
        self._further: dict[str, str] = {}
        self._time_limit: asyncio.Timeout | None = None
        self._abandoned: str | None = None  # why the open run may not go on
        self.relay = Relay(self)

    async def start(self) -> None:
        self._keep_calling(self.store.get(_FURTHER_SERVERS, dict[str, str]) or {})
        await super().start()
        self.keep_dialling("keyserver", self.config.keyserver)

    def _keep_calling(self, servers: dict[str, str]) -> None:
        """Key servers that a plan has named. The links stand, so that each hears of a run's end."""
        for name, address in servers.items():
            if self._further.get(name) != address:
                self.hang_up(self.contact(name))
                self.keep_dialling(name, address)
                self._further[name] = address
                self.store.put(_FURTHER_SERVERS, self._further)

    def resume(self, plan: SignedPlan) -> None:
        session = Session(self, self.credentials.open_plan(plan))
        parts = self.store.get((session.plan.id, "node", "parts"), PartSignatures)
        self._begin(plan, parts or PartSignatures(), session)

    def abandon_run(self, why: str) -> None:
        self._abandoned = why
        if self._time_limit and not self._time_limit.expired():
            self._time_limit.reschedule(self.loop.time())

    def longest_stall(self, plan: Plan) -> float:
        return plan.deadline  # the operator has none of its own, and would wait out the timeout

    def status(self) -> ServerStatus:
        status = replace(super().status(), kept=self.history.summaries())
        if self.session is None or status.open_run is None:
            return status
        party, has_begun = self.session.parties[COLLECTOR], self.session.go.is_set()
        assert isinstance(party, CollectorParty)
        open_run = replace(
            status.open_run,
            progress=self._latest_progress.text,
            began=has_begun,
            rounds=len(party.rounds),
            missing=len(party.absences),
            seconds=self.machine.now() - party.started if has_begun else None,
        )
        return replace(status, open_run=open_run)

    def on_control(self, link: Link, frame: Frame) -> bool:
        if isinstance(frame, Submit) and link.remote.role == "operator":
            self._submit(link, frame.plan, frame.parts)
        elif isinstance(frame, Ready) and link.remote.role in ("host", "keyserver"):
            if self.session and self._readiness and self.session.plan.id == frame.run:
                self._readiness.hear(link.remote.name, frame)
                self.session.asker.on_declined(link.remote.name, frame.declined)
        else:
            return False
        return True

    def _submit(self, link: Link, signed: SignedPlan, parts: PartSignatures) -> None:
        plan = self.credentials.open_plan(signed)
        outcome = self.history.outcome(plan.id)
        if outcome is None and (why_not := self.why_not(plan)):
            outcome = _not_run(f"the collector has no result for this run: {why_not}", began=True)
        if outcome is None and (why_not := self.why_not_signer(signed)):
            outcome = _not_run(why_not, began=True)
        if outcome is None and self.session is None:
            try:
                self._begin(signed, parts, Session(self, plan))
            except (InputError, Invalid) as error:
                outcome = _not_run(f"the collector cannot run this plan: {error}")
        elif outcome is None and self.session and self.session.plan.id != plan.id:
            outcome = _not_run(f"the collector is busy with run {self.session.plan.id}")
        if outcome is None:
            self._operators = [*(old for old in self._operators if not old.closed.is_set()), link]
            link.send(self._latest_progress)
        else:
            link.send(Finished(outcome))

    def _begin(self, signed: SignedPlan, parts: PartSignatures, session: Session) -> None:
        party = session.parties[COLLECTOR] = CollectorParty(session, self._show_progress)
        self._announcement = _Announcement(signed, session.plan, parts)
        readiness = self._readiness = Readiness(session)
        self.store.put((session.plan.id, "node", "parts"), parts)
        self.begin(signed, session)
        self._abandoned = None
        self._keep_calling(session.plan.further_servers)
        self._show_progress("waiting for the hosts to load their data")
        for link in self._followers():
            link.send(self._announcement.to(link.remote.name))
        session.spawn(self._conduct(session, party, readiness))

    def on_connected(self, contact: Contact, link: Link) -> None:
        if link.remote.role in ("host", "keyserver"):
            if self.session is None or self._announcement is None:
                link.send(Idle())
            else:
                link.send(self._announcement.to(contact.name))
                if self.session.go.is_set():
                    link.send(Go(self.session.plan.id))
        if link.remote.role == "host":  # operators share a name, and keep their circuits
            for earlier in contact.accepted[:-1]:
                self.relay.drop(earlier)
        super().on_connected(contact, link)

    def on_circuit(self, link: Link, frame: CircuitFrame) -> None:
        self.relay.on_frame(link, frame)

    def link_down(self, link: Link) -> None:
        self.relay.drop(link)
        super().link_down(link)

    def link_has_room(self, link: Link) -> None:
        super().link_has_room(link)
        self.relay.link_has_room(link)

    def on_beat(self, beat_bytes: int) -> None:
        super().on_beat(beat_bytes)
        self.relay.beat()

    def _followers(self) -> list[Link]:
        links = (contact.link for contact in self.contacts.values())
        return [link for link in links if link and link.remote.role in ("host", "keyserver")]

    def _tell_followers(self, frame: Frame) -> None:
        for link in self._followers():
            link.send(frame)

    def _show_progress(self, text: str) -> None:
        self._latest_progress = Progress(text)
        for link in self._operators:
            link.send(self._latest_progress)

    async def _conduct(self, session: Session, party: CollectorParty, readiness: Readiness) -> None:
        run = session.plan.id
        if self.history.outcome(run) is not None:
            self.end_run()  # it was killed while winding up
            return
        output, failure, tally = encode(None), None, None
        try:
            await self.machine.offload(lambda: session.protocol.role("collector"), 0.0)
            if self._abandoned:
                raise RunFailed(self._abandoned)
            left = session.plan.expires - self.machine.wall_clock()
            async with asyncio.timeout(left) as self._time_limit:
                await readiness.wait(has_begun=party.restore(_STARTED, float) is not None)
                party.started = party.once(_STARTED, float, self.machine.now)
                unable = party.once("collector/unable", list[int], readiness.unable)
                party.excused = frozenset(unable)
                session.go.set()
                self._tell_followers(Go(run))
                output = _encoded(published := await session.perform(party))
                if session.holdout:
                    tally = await tally_scores(party, session.holdout, published)
        except TimeoutError:
            timeout, stage = session.plan.limits.timeout, self._latest_progress.text
            failure = self._abandoned or f"the run passed its timeout of {timeout:g} s ({stage})"
        except Exception as error:
            failure = session.explain(error)
        self._time_limit = None
        if advice := readiness.advice():
            party.note(f"{advice}.")
            failure = failure and f"{failure}. {advice}"
        outcome = Outcome(
            failure=failure,
            output=output,
            notes=party.notes,
            rounds=list(party.rounds.values()),
            absences=party.absences,
            returned=party.returned,
            rejected=sorted(party.rejected),
            tally=tally,
            network_s=self.machine.now() - party.started if session.go.is_set() else 0.0,
            began=party.restore(_STARTED, float) is not None,
        )
        self.history.keep_outcome(run, outcome, session.plan)
        self.log.info("run-failed" if failure else "run-finished", run=run)
        for link in self._operators:
            link.send(Finished(outcome))
        self._operators = []
        self.end_run()

    def end_run(self) -> None:
        if self.session:
            self._tell_followers(Idle())
            self.relay.end_run()
        self._announcement = self._readiness = None
        super().end_run()
