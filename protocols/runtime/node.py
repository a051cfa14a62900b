"""What the three role processes share: a store, the life of a run, and its costs."""

import asyncio
import os
import ssl
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import ClassVar

from veilmesh.protocols.core.codec import ID_BYTES, decode, unpack_ids
from veilmesh.protocols.core.errors import InputError, Invalid, Refused, RunFailed
from veilmesh.protocols.core.version import version
from veilmesh.protocols.primitives.crypto.kernel import arithmetic
from veilmesh.protocols.runtime.answering import Incoming, answer_frame
from veilmesh.protocols.runtime.endpoint import Contact, Endpoint
from veilmesh.protocols.runtime.folder import CONFIG_FILE, NodeConfig, read_toml
from veilmesh.protocols.runtime.history import History
from veilmesh.protocols.runtime.identity import Credentials, Identity
from veilmesh.protocols.runtime.link import Backlog, Link
from veilmesh.protocols.runtime.machine import Machine
from veilmesh.protocols.runtime.session import Session
from veilmesh.protocols.runtime.store import Store, StoreFailed
from veilmesh.protocols.runtime.wire.frames import (
    REASON_LIMIT,
    Answer,
    Ask,
    Frame,
    Health,
    HealthQuery,
    Ready,
    Refusal,
    Rehearse,
    Rest,
    StatsQuery,
    StatsReply,
    StatusQuery,
    StatusReply,
)
from veilmesh.protocols.runtime.wire.parts import open_part
from veilmesh.protocols.runtime.wire.plan import Limits, Plan, SignedPlan
from veilmesh.protocols.runtime.wire.reports import ProcessStats
from veilmesh.protocols.runtime.wire.revocation import SignedList
from veilmesh.protocols.runtime.wire.status import RunSummary, ServerStatus

_OPEN_RUN = ("node", "", "open run")
_BEATS_BETWEEN_METER_SAVES = 5
_USERS_TO_SLOW_METER_SAVES = 50_000
_IDLE_STALL_S = Limits().deadline


def _read_plan(signed: SignedPlan) -> Plan:
    """Whoever signed it."""
    return open_part(signed) if signed.part else decode(signed.plan, Plan)


class Node(Endpoint):
    role: ClassVar[str]
    outbound_only = False

    def __init__(self, folder: Path, machine: Machine, seed: int | None = None) -> None:
        self.folder = folder
        self.config = read_toml(folder / CONFIG_FILE, NodeConfig)
        self._arithmetic = arithmetic()  # a wrong choice stops the process here, and not in a run
        credentials = Credentials(folder)
        if credentials.identity.role != self.role:
            raise InputError(
                f"{folder} holds the credentials of a {credentials.identity.role}, "
                f"not of a {self.role}"
            )
        credentials.load_contexts()
        super().__init__(credentials, machine, self.config.heartbeat)
        self.seed = seed
        self.session: Session | None = None
        self.halted: asyncio.Future[RunFailed] = self.loop.create_future()
        self._closing: dict[str, asyncio.Task[None]] = {}
        self._stop_listening: Callable[[], object] | None = None
        self._metered_bytes = 0
        self._metered_cpu = 0.0
        self._beats = 0
        self._is_tidy = True
        # Stored too, so that an older file undoes nothing; by authority, as a ledger may move.
        authority = self.gate.revocations.authority.public_bytes_raw().hex()
        self._revocations = ("node", authority, "revocations")
        self._run_stall = 0.0  # the longest that the latest run allows
        try:
            self.store = Store(folder, durable=machine.durable, on_change=self.flush_soon)
            self.history = History(self.store)
        except StoreFailed:
            super().stop()
            raise

    @abstractmethod
    def on_control(self, link: Link, frame: Frame) -> bool:
        """Handle one of the role's own frames, or return False if its sender may not send it."""

    @abstractmethod
    def resume(self, plan: SignedPlan) -> None:
        """Take up the run that was under way when the process last stopped."""

    async def wind_up(self, session: Session) -> tuple[float, float, list[int]]:
        """Keep what must outlast an ended run.

        Returns the most that a terminal here spent on the protocol, and on its scoring, and the
        terminals that lost their output.
        """
        return 0.0, 0.0, []

    def longest_stall(self, plan: Plan) -> float:
        """How long role code may hold the loop. Whoever waits for it has a deadline besides."""
        return plan.limits.timeout

    def unreadable_data(self) -> list[str]:
        """For a health check: what is wrong with each data file that cannot be read."""
        return []

    def rehearse(self, unsigned: SignedPlan, plan: Plan) -> Ready:
        """What it would say to this plan. Raises `Refused` or `InputError` if it would decline."""
        if why_not := self.why_not(plan):
            raise Refused(why_not)
        Session(self, plan)
        return Ready(plan.id)

    def status(self) -> ServerStatus:
        plan = self.session.plan if self.session else None
        return ServerStatus(
            version=version(),
            connected=self.connected("host", "keyserver", "collector"),
            open_run=RunSummary.of(plan.id, plan) if plan else None,
        )

    def connected(self, *roles: str) -> list[str]:
        """Another thread may ask."""
        links = [contact.link for contact in list(self.contacts.values())]
        names = (link.remote.name for link in links if link and link.remote.role in roles)
        return [name for name in names if name != self.name]

    async def start(self) -> None:
        self._note_beat()
        self.gate.revocations.add(self.store.get(self._revocations, list[SignedList]) or [])
        if self.name in self.gate.revocations.revoked:
            raise self._retire()
        if (plan := self._open_plan()) is not None:
            self._resume_if_own(plan)
        if self.gate.revocations.digest:
            self.on_revocations()
        if self.outbound_only:
            self.log.info("calling-out", role=self.role, relay=self.config.collector)
            return
        accept = partial(self.machine.instruments.link, self)
        self._stop_listening = await self.machine.listen(self.config.listen, accept)
        self.log.info("listening", role=self.role, address=self.config.listen)

    def _resume_if_own(self, signed: SignedPlan) -> None:
        """A store that was carried to another name or cluster may hold a run of the old one."""
        try:
            hosts = self.credentials.open_plan(signed).hosts
            if self.role == "host" and all(host.name != self.name for host in hosts):
                raise Invalid("the plan does not include it")
        except Invalid as error:
            self.log.warning("run-abandoned", run=_read_plan(signed).id, reason=str(error))
            self._discard_open_run()
        else:
            self.resume(signed)

    def _discard_open_run(self) -> None:
        """It will never finish, and its secrets must not stay behind. Its charges do."""
        if (signed := self._open_plan()) is not None:
            self.store.erase(_read_plan(signed).id)
            self.store.put(_OPEN_RUN, None)

    def stop(self) -> None:
        if not self.stopped:
            super().stop()
            if self._stop_listening:
                self._stop_listening()
            self.store.close()

    def shut_down(self) -> None:
        """Stop in good order. An open run resumes at the next start."""
        if not self.stopped:
            if self.session:
                self._read_meter(self.session)
                self.session.save_meter()
            self.may_write()
            self.log.info("stopped")
            self.stop()

    def halt(self, error: RunFailed) -> None:
        if not self.stopped:
            self.log.warning("halted", reason=str(error))
            self.halted.set_result(error)
            self.stop()

    def _retire(self) -> RunFailed:
        self._discard_open_run()
        self.may_write()
        return RunFailed(
            f"{self.name} was revoked by the cluster's authority, so every process refuses it. "
            f"Its ledger stays in {self.folder}"
        )

    def on_revocations(self) -> None:
        self.store.put(self._revocations, self.gate.revocations.lists)
        self.gate.take_up_key()
        if self.name in self.gate.revocations.revoked:
            self.halt(self._retire())
            return
        if why := self.gate.own_refusal:
            self.log.warning("own-key-refused", reason=f"{why}; `veilmesh join` makes the new one")
        if self.session and (signed := self._open_plan()) and (why := self.why_not_signer(signed)):
            self.log.warning("run-abandoned", run=self.session.plan.id, reason=why)
            self.abandon_run(why)
        elif self.session:
            self.loop.call_soon(self.session.asker.sweep)

    def abandon_run(self, why: str) -> None:
        self.end_run()

    def why_not_signer(self, signed: SignedPlan) -> str | None:
        why = self.gate.refuses(Identity.signer_of(signed))
        return why and f"the plan's signature is no longer good: {why}"

    def may_write(self) -> bool:
        """Nothing leaves before what was stored is on disk, or at all if it cannot be."""
        if self.machine.modelled and self.store.dirty:
            records, size = self.store.pending
            self.machine.did("commit")
            self.machine.did("record", records)
            self.machine.did("stored byte", size)
        try:
            self.store.commit()
        except StoreFailed as error:
            self.halt(error)
        return not self.stopped

    def begin(self, signed: SignedPlan, session: Session) -> None:
        self._tidy()
        session.open_state()
        self.history.begin(session.plan, self.machine.wall_clock())
        self.store.put(_OPEN_RUN, signed)
        self.store.owners = len(session.parties)
        self.session = session
        self._metered_cpu = self.machine.cpu_seconds()
        for contact in self.contacts.values():
            contact.silent_beats = 0
        plan = session.plan
        self._run_stall = self.longest_stall(plan)
        self._note_beat()
        for host in plan.hosts:
            quota = self.contact(host.name).quota
            quota.terminals = len(host.terminals)
            quota.renew()
        self.log.info(
            "run-resumed" if session.meter.restarts else "run-began",
            run=plan.id,
            protocol=plan.protocol,
            dataset=plan.dataset,
            seeded=session.seeded,
        )

    def why_not(self, plan: Plan) -> str | None:
        """Why a plan may not begin here, if it has had its turn."""
        return "it is ending this run" if plan.id in self._closing else self.history.why_not(plan)

    def holds_another(self, signed: SignedPlan, run: str) -> bool:
        """Whether a run's stored state, such as its random key, is not known to be this plan's."""
        return self.store.holds(run) and self._open_plan() != signed

    def _open_plan(self) -> SignedPlan | None:
        return self.store.get(_OPEN_RUN, SignedPlan | None)  # type: ignore[arg-type]

    def end_run(self) -> None:
        if session := self.session:
            self.session = None
            session.end()
            self.circuits.drop_hosts()
            for contact in self.contacts.values():
                contact.quota.forgive()
            self._closing[session.plan.id] = self.spawn(self._close(session))

    async def _close(self, session: Session) -> None:
        run = session.plan.id
        most_spent, scoring_spent, undelivered = await self.wind_up(session)
        if self.stopped:
            return
        session.close()
        self._read_meter(session)
        stats = ProcessStats(
            meter=session.meter,
            pid=os.getpid(),
            peak_rss_bytes=self.machine.peak_rss_bytes(),
            most_spent=most_spent,
            scoring_spent=scoring_spent,
            seeded=session.seeded,
            arithmetic=self._arithmetic,
            undelivered=undelivered,
            handshake_bytes=self.handshake_bytes,
        )
        self.store.erase(run)
        self.history.keep_stats(run, stats)
        self.history.end(run, session.plan.issued, self.machine.wall_clock())
        self._is_tidy = False
        if self.session is None:
            self.store.put(_OPEN_RUN, None)
        del self._closing[run]
        self.log.info("run-ended", run=run)

    def _tidy(self) -> None:
        if not self._is_tidy:
            self._is_tidy = True
            self.machine.tidy()

    def _read_meter(self, session: Session) -> None:
        written, cpu = self.written_bytes(), self.machine.cpu_seconds()
        session.devices.update_meter()
        session.meter.wire_bytes += written - self._metered_bytes
        session.meter.cpu_s += cpu - self._metered_cpu
        self._metered_bytes, self._metered_cpu = written, cpu

    @property
    def is_in_run(self) -> bool:
        return bool(self.session or self._closing)

    def _note_beat(self) -> None:
        longest_stall = max(self._run_stall if self.is_in_run else 0, _IDLE_STALL_S)
        self.machine.beat(self.heartbeat, longest_stall)

    def on_beat(self, beat_bytes: int) -> None:
        self._note_beat()
        self.gate.watch_folder()
        if self.stopped:
            return
        if self.session is None:
            self._metered_bytes += beat_bytes  # an idle cluster's heartbeats belong to no run
            self._tidy()
            return
        self.session.asker.sweep()
        self.session.devices.beat()
        self._beats += 1
        # The meter has an entry for each user, so a large one is saved less often.
        slower = 1 + len(self.session.plan.users) // _USERS_TO_SLOW_METER_SAVES
        if self._beats % (_BEATS_BETWEEN_METER_SAVES * slower) == 0:
            self._read_meter(self.session)
            self.session.save_meter()

    def on_connected(self, contact: Contact, link: Link) -> None:
        if contact.name != self.name:
            self.log.info("connected", peer=contact.name)
        if self.session:
            self.session.asker.on_connected(contact.name)

    def on_disconnected(self, contact: Contact) -> None:
        if not self.stopped and contact.name != self.name:
            self.log.info("disconnected", peer=contact.name)

    def on_cut(self, link: Link, who: str, error: Exception) -> None:
        if (session := self.session) is None:
            return
        if isinstance(error, ssl.SSLError):
            # An alert is the other end's word that it has cut the link, and it has counted that.
            if "_ALERT_" not in (getattr(error, "reason", None) or ""):
                session.meter.reject(f"links to {who} cut because TLS failed")
            return  # the network may be to blame, so it is nobody's offence
        cause = str(error).partition(":")[0]  # the rest is detail, and may quote the other end
        session.meter.reject(f"links to {who} cut because {cause}")
        if link.quota is not None and not (link.is_relayed and isinstance(error, Backlog)):
            link.quota.offences += 1
            link.quota.renew()
            if link.quota.barred:
                self._bar(session, link)

    def _bar(self, session: Session, offender: Link) -> None:
        name = offender.remote.name
        self.log.warning("host-barred", peer=name)
        session.meter.reject(f"processes that barred {name}")
        if host := session.hosts.get(name):
            session.meter.put_aside(host.terminals, "their devices broke the rules of the link")
        for link in list(self.links):
            if link.quota is offender.quota and link is not offender:
                link.abort()
        self.loop.call_soon(session.asker.sweep)

    def link_has_room(self, link: Link) -> None:
        if self.session:
            self.session.asker.on_room(link.remote.name)

    def on_frame(self, link: Link, frame: Frame) -> None:
        session = self.session
        if isinstance(frame, Answer):
            if session and frame.run == session.plan.id and session.trusts(link):
                if not session.asker.on_answer(link.remote.name, frame):
                    link.waste()
            elif session:
                link.waste()
        elif isinstance(frame, Ask):
            if session and frame.run == session.plan.id:
                session.answerer.on_ask(link, frame)
            else:
                self._turn_away(link, frame)
        elif isinstance(frame, StatsQuery) and link.remote.role == "operator":
            self.spawn(self._send_stats(link, frame.run, frame.issued))
        elif isinstance(frame, Rehearse) and link.remote.role == "operator":
            link.send(self._answer_rehearsal(frame))
        elif (
            isinstance(frame, StatusQuery)
            and link.remote.role == "operator"
            and self.role != "host"
        ):
            link.send(StatusReply(self.status()))
        elif isinstance(frame, HealthQuery) and link.remote.name == self.name:
            link.is_health_check = True
            link.send(self.health())
        elif isinstance(frame, Rest) and link.remote.role == "host" and self.role != "host":
            link.waste()
            link.rest(frame.seconds)
            link.send_metered(frame, is_metered=False)
        elif self.on_control(link, frame):
            link.waste()  # a host has few of these to send
        else:
            raise Invalid(f"a {link.remote.role} may not send {type(frame).__name__}")

    def health(self) -> Health:
        waiting = [c.name for c in self.contacts.values() if c.dialler and c.link is None]
        servers = [name for name in waiting if name in ("keyserver", "collector")]
        return Health(servers, self.unreadable_data())

    def _answer_rehearsal(self, frame: Rehearse) -> Ready:
        unsigned = SignedPlan(plan=frame.plan, part=frame.part, certificate=b"", signature=b"")
        plan = _read_plan(unsigned)
        self.log.info("dry-run", protocol=plan.protocol, dataset=plan.dataset)
        try:
            return self.rehearse(unsigned, plan)
        except (Refused, InputError) as error:
            return Ready(plan.id, str(error)[:REASON_LIMIT])

    def _turn_away(self, link: Link, ask: Ask) -> None:
        if self.session or link.is_backed_up:
            link.waste()
        if len(ask.recipients) == ID_BYTES:
            (recipient,) = unpack_ids(ask.recipients)
            refusal = Refusal("it takes no part in this run")
            link.send(answer_frame(ask, recipient, Incoming(link, ask).digest, refusal))

    async def _send_stats(self, link: Link, run: str, issued: float) -> None:
        if self.session and self.session.plan.id == run:
            self.end_run()
        if run in self._closing:
            await asyncio.shield(self._closing[run])
        elif not self.history.has_ended(run):  # a plan that was held back must not run after this
            self.store.erase(run)
            self.history.end(run, issued, self.machine.wall_clock())
        link.send(StatsReply(self.history.stats(run)))
