"""A host: one process that carries one user's terminal, or many."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from veilmesh.peers.holdings import PROBLEM_FILE, USERS_FILE, Holdings
from veilmesh.peers.ledger import ExactReleases, Ledger
from veilmesh.peers.outbound import Outbound
from veilmesh.peers.outputs import mark_latest, write_outputs
from veilmesh.peers.policy import IN_FORCE, POLICY_FILE, InForce, Policy, releases_exactly
from veilmesh.peers.scoring import Scoring
from veilmesh.peers.shards import split_rows
from veilmesh.peers.tables import SHARD_SUFFIX, Readable, describe, remarks
from veilmesh.peers.tables.cells import typed_features
from veilmesh.protocols.core.description import ORGANISATIONS, WHOLE_USER
from veilmesh.protocols.core.errors import InputError, Refused, RunFailed
from veilmesh.protocols.core.tables import Rows, Schema, Table
from veilmesh.protocols.runtime.endpoint import Contact
from veilmesh.protocols.runtime.folder import read_toml, write_private
from veilmesh.protocols.runtime.follower import Follower
from veilmesh.protocols.runtime.health_file import answer_if_asked
from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.machine import Machine
from veilmesh.protocols.runtime.party import NodeParty
from veilmesh.protocols.runtime.session import Session
from veilmesh.protocols.runtime.wire.frames import Enrol, Frame, Ready, Rest
from veilmesh.protocols.runtime.wire.plan import RELAYED, Member, SignedPlan, users_digest

T = TypeVar("T")

UNDERSTOOD_FILE = "data-read.txt"
_UNREADABLE = "it cannot read its data"


class TerminalParty(NodeParty):
    __slots__ = ("_ledger",)

    def __init__(self, session: Session, me: int, ledger: Ledger | None) -> None:
        super().__init__(session, me)
        self._ledger = ledger

    def charge(self, total: float) -> None:
        self._open_ledger().charge(self.run.users[self.me], total)

    def keep_for_good(self, answers: object) -> None:
        self._open_ledger().keep(self.run.users[self.me], answers)

    def kept_for_good(self, kind: type[T]) -> T | None:
        return self._open_ledger().kept(self.run.users[self.me], kind)

    def _open_ledger(self) -> Ledger:
        if self._ledger is None:
            raise Refused("this run has no privacy budget")
        if self.session.ended.is_set():  # the next run's ledger has been read without this charge
            raise Refused("the run has ended")
        return self._ledger

    def count(self, name: str, amount: int) -> None:
        # Counters reach the operator with no noise, and a host may carry a single user.
        if self._ledger is None or not self._ledger.guards_all_data:
            super().count(name, amount)

    def set_aside(self, terminals: Iterable[int], why: str) -> None:
        # So do these, and both whom it names and why can come from its user's rows.
        budget = self.session.privacy.budget
        if budget is None or budget.unit != WHOLE_USER:
            super().set_aside(terminals, why)


class _RunState:
    """What a host holds for one run."""

    def __init__(
        self, ledger: Ledger | None, exact: ExactReleases | None, scoring: Scoring | None
    ) -> None:
        self.ledger, self.exact, self.scoring = ledger, exact, scoring
        self.loaded = asyncio.Event()
        self.roles: dict[int, asyncio.Task[object]] = {}


class Host(Follower):
    role = "host"

    def __init__(
        self,
        folder: Path,
        machine: Machine,
        seed: int | None = None,
        *,
        policy: Policy | None = None,
        data: Mapping[str, Readable] | None = None,
        export: Callable[[Path, Session, dict[str, object]], None] | None = None,
        outbound_only: bool = False,
    ) -> None:
        """`data` names data sets' files, besides those in the folder's `data`.

        `export` may add other forms of a run's outputs to the folder that it is given.
        With `outbound_only` it listens nowhere, whatever its `node.toml` says.
        """
        self._policy = policy or read_toml(folder / POLICY_FILE, Policy)
        self.holdings = Holdings(folder, data or {})
        self._export = export
        self._runs: dict[Session, _RunState] = {}
        super().__init__(folder, machine, seed)
        config = self.config
        self.outbound_only = outbound_only or config.outbound_only or not config.listen
        self._outbound = Outbound(self) if self.outbound_only else None

    async def start(self) -> None:
        if users_digest(self.holdings.users) != self.credentials.identity.users_digest:
            raise InputError(f"{self.folder / USERS_FILE}: the certificate names other users")
        self._note_in_force()
        await super().start()
        self.keep_dialling("keyserver", self.config.keyserver)
        self.keep_dialling("collector", self.config.collector)

    def _note_in_force(self) -> None:
        self.store.put(IN_FORCE, InForce(policy=self._policy, datasets=list(self.holdings.tables)))

    def on_connected(self, contact: Contact, link: Link) -> None:
        if link.remote.role == link.remote.name == "keyserver":  # the first keeps the roster
            address = self.config.advertise or self.config.listen
            member = Member(
                name=self.name,
                address=RELAYED if self.outbound_only else address,
                users=self.holdings.users,
                datasets={each: self.holdings.users_in(each) for each in self.holdings.tables},
            )
            link.send(Enrol(member))
        if self._outbound:
            self._outbound.on_connected(contact.name)
        super().on_connected(contact, link)

    def on_control(self, link: Link, frame: Frame) -> bool:
        if isinstance(frame, Rest) and self._outbound and link.remote.role != "host":
            self._outbound.on_rest(link)
            return True
        return super().on_control(link, frame)

    def on_beat(self, beat_bytes: int) -> None:
        super().on_beat(beat_bytes)
        if self._outbound:
            self._outbound.beat()
            answer_if_asked(self.folder, self.health)

    def on_new_key(self) -> None:
        """Enrol again, as whoever held the old key may have changed the entry."""
        self.keep_dialling("keyserver", self.config.keyserver)

    def next_pause(self, failed: Link, pause: float) -> float:
        longer = self._outbound and self._outbound.next_pause(failed, pause)
        return longer or super().next_pause(failed, pause)

    def begin(self, signed: SignedPlan, session: Session) -> None:
        if self._outbound:
            self._outbound.begin_run()
        super().begin(signed, session)

    def admit(self, session: Session) -> None:
        plan, budget = session.plan, session.privacy.budget
        placement = session.hosts.get(self.name)
        if placement is None:
            raise Refused("the plan does not include it")
        if plan.dataset not in self.holdings.tables:
            raise Refused(f"it holds no data set {plan.dataset!r}")
        placed = [plan.users[terminal] for terminal in placement.terminals]
        if sorted(placed) != sorted(self.holdings.users_in(plan.dataset)):
            raise Refused("the plan gives it other users than its own")
        if session.protocol.partner and (tuple(plan.users) != ORGANISATIONS or len(placed) != 1):
            raise Refused(f"{plan.protocol} needs the users A and B alone, on separate hosts")
        self._policy.check(plan.protocol, session.privacy)
        if missing := session.protocol.missing_extra():
            raise Refused(missing)
        ledger = None
        if budget is not None:
            lifetime = self._policy.lifetime_budget(plan.dataset, budget.unit)
            ledger = Ledger(self.store, plan.dataset, plan.id, budget, lifetime, self._policy.delta)
        scoring = None
        if session.holdout:
            scoring = Scoring(session, session.holdout, self._policy, ledger)
        ledgers = [each for each in (ledger, scoring.ledger if scoring else None) if each]
        # A repeated charge is free only because the run's stored answers are repeated too.
        if any(each.has_charges for each in ledgers) and not self.store.holds(plan.id):
            raise Refused("its users were charged for an earlier run with this id")
        exact = None
        if releases_exactly(session.privacy):
            exact = ExactReleases(self.store, plan.dataset, plan.id)
        for terminal in placement.terminals:
            party = session.parties[terminal] = TerminalParty(session, terminal, ledger)
            try:
                for each in reversed(ledgers):  # the last has the whole cost to name
                    each.check_affordable(plan.users[terminal])
                if exact and self._policy.one_exact_release:
                    exact.check_unspent(plan.users[terminal])
            except Refused as error:
                party.refuse_all(str(error))
        self._runs[session] = _RunState(ledger, exact, scoring)

    def dismiss(self, session: Session) -> Ready:
        state = self._runs.pop(session)
        try:
            self.holdings.version_of(session.plan.dataset)
        except OSError:
            raise Refused(_UNREADABLE) from None
        return self.readiness(session, rationed=self._is_rationed(state))

    def _is_rationed(self, state: _RunState) -> bool:
        return bool(state.exact) and self._policy.one_exact_release

    async def take_part(self, session: Session) -> None:
        state = self._runs[session]
        dataset = session.plan.dataset
        self.holdings.forget_failure(dataset)
        try:
            rows = await self.machine.offload(lambda: self._load(session), 0.0)
            self.check_rows(session, rows)
            if scoring := state.scoring:
                rows = await self.machine.offload(partial(scoring.hold_out, rows), 0.0)
        except InputError as error:
            self.holdings.note_failure(dataset)
            self.explain_problem(error)
            for party in session.parties.values():
                party.refuse_all(_UNREADABLE)
            self.report_ready(session, _UNREADABLE)
            return
        finally:
            state.loaded.set()
        self.report_ready(session, rationed=self._is_rationed(state))
        await session.go.wait()
        if state.exact and not session.ended.is_set():  # a run that never began sends nothing
            willing = (party for party in session.parties.values() if party.refusal is None)
            state.exact.note(session.run.users[party.me] for party in willing)
        self.machine.did("terminal", len(session.parties))
        for terminal, party in session.parties.items():
            if party.refusal is None:
                own_rows = rows.pop(session.run.users[terminal])
                state.roles[terminal] = session.spawn(session.play(party, own_rows))
                if scoring:
                    scoring.stand_by(party, state.roles[terminal])

    def check_rows(self, session: Session, rows: Mapping[str, Rows]) -> None:
        """Raise `InputError` if these rows may not be used in this run."""

    def explain_problem(self, error: InputError) -> None:
        """The cause can quote a row, so neither the log nor the collector is given it."""
        with suppress(OSError):
            write_private(self.folder / PROBLEM_FILE, f"{error}\n".encode())
        self.log.warning("data-unreadable", cause_is_in=str(self.folder / PROBLEM_FILE))

    def unreadable_data(self) -> list[str]:
        return self.holdings.unreadable()

    def _load(self, session: Session) -> dict[str, Rows]:
        protocol, dataset = session.protocol, session.plan.dataset
        protocol.role("terminal")  # import it here, off the event loop
        if protocol.partner:
            (name,) = self.holdings.users_in(dataset)
            schema = protocol.schema_of(name)
            table = self._read(dataset, schema, ())
            return {name: typed_features(table) if schema.attributes else table.columns}
        owners = protocol.owners(session.settings)
        table = self._read(dataset, protocol.schema, owners)
        if table.undirected and len(owners) == 1:
            table = table.both_ways()
        rows = split_rows(table, owners, self.holdings.users_in(dataset))
        if len(table) and not any(own[owners[0]] for own in rows.values()):
            self.log.warning("data-names-none-of-its-users", dataset=dataset)
        return rows

    def _read(self, dataset: str, schema: Schema, owners: Sequence[str]) -> Table:
        table = self.holdings.read(dataset, schema, owners)
        if not self.holdings.source_of(dataset).name.endswith(SHARD_SUFFIX):
            self.give_account(table)
        return table

    def give_account(self, table: Table) -> None:
        """Like a problem, it can quote a row."""
        text = "\n".join([*describe(table), *remarks(table.notes, table.warnings), ""])
        with suppress(OSError):
            write_private(self.folder / UNDERSTOOD_FILE, text.encode(errors="replace"))
            self.log.info("data-read", account_is_in=str(self.folder / UNDERSTOOD_FILE))

    def announce(self, session: Session, run_folder: Path) -> None:
        """Told that a run's outputs are all written. Without a link, they are still there."""
        try:
            mark_latest(run_folder, session.plan.dataset)
        except OSError as error:
            self.log.warning("latest-not-switched", run=session.plan.id, reason=str(error))

    async def wind_up(self, session: Session) -> tuple[float, float, list[int]]:
        state = self._runs[session]
        # A host that restarts after the run's end still owes its terminals their outputs.
        session.go.set()
        await state.loaded.wait()
        await asyncio.sleep(0)
        ended, unfinished = True, set(state.roles.values())
        while ended and unfinished:  # a busy host takes longer, but its roles keep ending
            done, unfinished = await asyncio.wait(unfinished, timeout=session.plan.limits.patience)
            ended = bool(done)
        outputs = {
            session.run.users[terminal]: role.result()
            for terminal, role in state.roles.items()
            if role.done() and role.result() is not None
        }
        if scoring := state.scoring:
            outputs = {user: scoring.for_user(user, output) for user, output in outputs.items()}
        if outputs:
            try:
                plan, share = session.plan, session.holdout.share if session.holdout else None
                folder = write_outputs(
                    self.folder, plan.id, plan.protocol, outputs, plan.dataset, holdout=share
                )
                if self._export:
                    self._export(folder, session, outputs)
            except OSError as error:
                self.halt(RunFailed(f"{self.folder}: cannot write outputs: {error.strerror}"))
            else:
                self.announce(session, folder)
        del self._runs[session]
        undelivered = [
            terminal
            for terminal, party in session.parties.items()
            if session.run.users[terminal] not in outputs
            and (
                party.refusal is not None
                or not (terminal in state.roles and state.roles[terminal].done())
            )
        ]
        spent = state.ledger.most_spent if state.ledger else 0.0
        return spent, scoring.ledger.most_spent if scoring else 0.0, undelivered
