"""One run, as one process sees it."""

import asyncio
import os
from collections.abc import Coroutine
from contextvars import Context
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.errors import Invalid, RunFailed
from veilmesh.protocols.core.party import COLLECTOR, KEYSERVER_NAMES, KEYSERVERS, Run, role_of
from veilmesh.protocols.core.randomness import seed_secret
from veilmesh.protocols.primitives.holdout.settings import Holdout, check_scorable
from veilmesh.protocols.runtime.answering import Answerer
from veilmesh.protocols.runtime.asking import Asker
from veilmesh.protocols.runtime.devices import DeviceLinks
from veilmesh.protocols.runtime.endpoint import Contact
from veilmesh.protocols.runtime.folder import write_private
from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.party import NodeParty, SharedState
from veilmesh.protocols.runtime.probes.last_mile import LastMile
from veilmesh.protocols.runtime.probes.recorder import Recorder
from veilmesh.protocols.runtime.probes.snapshots import SNAPSHOT_FILE, Snapshot
from veilmesh.protocols.runtime.probes.trace import TRACE_FILE, Tracer
from veilmesh.protocols.runtime.wire.meter import Meter
from veilmesh.protocols.runtime.wire.parts import places_of, unknown_terminal
from veilmesh.protocols.runtime.wire.plan import RELAYED, Plan

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.node import Node

T = TypeVar("T")


def holdout_in(plan: Plan) -> Holdout | None:
    return decode(plan.holdout, Holdout) if isinstance(plan.holdout, bytes) else None


class Session:
    def __init__(self, node: "Node", plan: Plan) -> None:
        self.node = node
        self.plan = plan
        self.protocol = registry.find(plan.protocol)
        self.settings = decode(plan.settings, self.protocol.settings)
        catalogue_type = self.protocol.catalogue
        self.catalogue = decode(plan.catalogue, catalogue_type) if catalogue_type else None
        self.privacy = self.protocol.privacy(self.settings)
        self.holdout = holdout_in(plan)
        self.promises = [self.privacy]  # all that the run's terminals pay for or rely on
        if self.holdout:
            check_scorable(self.protocol)
            self.promises.append(self.holdout.privacy)
        quorum, noun = plan.limits.quorum, self.protocol.noun
        self.run = Run(plan.id, plan.users, places_of(plan), quorum, plan.friends, noun)
        self.hosts = {host.name: host for host in plan.hosts}
        keyservers = max(each.keyservers for each in self.promises)
        if len(plan.more_keyservers) + 1 != keyservers:
            raise Invalid(f"the plan does not place its {keyservers} key servers")
        if self.hosts.keys() & plan.further_servers:
            raise Invalid("the plan gives a host the name of a key server")
        self._process_of = dict(zip(KEYSERVERS, plan.keyservers, strict=False))
        self._process_of[COLLECTOR] = "collector"
        self._addresses = plan.further_servers | {
            host.name: RELAYED if node.outbound_only else host.address for host in plan.hosts
        }
        for host in plan.hosts:
            self._process_of.update(dict.fromkeys(host.terminals, host.name))
        self.deadline = plan.deadline
        self._role = cache(self.protocol.role)
        self._digests: dict[str, str] = {}
        self._called: list[Contact] = []
        self._tasks: dict[asyncio.Task[Any], None] = {}
        self._forget = self._tasks.__delitem__  # one for all tasks, as each terminal has a task

        self.parties: dict[int, NodeParty] = {}
        self.scoring: dict[int, NodeParty] = {}  # who takes the scoring's requests for each party
        self.public: SharedState = SharedState(node.store, plan.id)
        machine = node.machine
        self.tracer = Tracer(machine) if machine.traces else None
        self.snapshots: list[Snapshot] = []
        self.recorder = Recorder(self, machine.transcripts) if machine.transcripts else None
        self.last_mile: LastMile | None = machine.last_mile(self) if machine.last_mile else None
        self.asker = Asker(self)
        self.answerer = Answerer(self)
        self.go = asyncio.Event()
        self.ended = asyncio.Event()
        self.meter = Meter()
        self.devices = DeviceLinks(self)
        self.secret = b""
        self.seeded = False

    def open_state(self) -> None:
        """Fix this run's randomness, or take up what a killed process left."""
        store, seed = self.node.store, self.node.seed
        # The stored secret wins over a changed seed: a resumed run must draw what it drew.
        stored = store.get((self.plan.id, "node", "secret"), tuple[bytes, bool])
        if stored is None:
            stored = (os.urandom(32), False) if seed is None else (seed_secret(seed), True)
        else:
            self.meter = store.get((self.plan.id, "node", "meter"), Meter) or self.meter
            self.meter.restarts += 1
        self.secret, self.seeded = stored
        store.put((self.plan.id, "node", "secret"), stored)
        self.save_meter()

    def save_meter(self) -> None:
        self.node.store.put((self.plan.id, "node", "meter"), self.meter)

    def spawn(
        self, work: Coroutine[Any, Any, T], context: Context | None = None
    ) -> asyncio.Task[T]:
        task = self.node.spawn(work, context)
        self._tasks[task] = None
        task.add_done_callback(self._forget, context=self.node.context)
        return task

    def process_of(self, party: int) -> str:
        if party not in self._process_of:
            raise unknown_terminal(party)
        return self._process_of[party]

    def reach(self, process: str) -> Contact:
        """Hosts call each other, and further key servers, on first need. Other links stand."""
        contact = self.node.contact(process)
        is_for_this_run = self.node.role == "host" and process in self._addresses
        if is_for_this_run and contact.dialler is None and not self.ended.is_set():
            self._called.append(self.node.keep_dialling(process, self._addresses[process]))
        return contact

    def is_relayed(self, party: int) -> bool:
        """Whether this host's messages to a party go through the relay."""
        return party >= 0 and self._addresses.get(self._process_of.get(party, "")) == RELAYED

    def why_lost(self, contact: Contact) -> str | None:
        patience = self.plan.limits.patience
        if contact.name in self.node.gate.revocations.revoked:
            return f"{contact.name} was revoked"
        if contact.quota.barred:
            return f"{contact.name} was barred for breaking the rules of the link"
        if self.node.is_lost(contact, patience):
            return f"{contact.name} was silent for {patience:g} s"
        if contact.link is not None and not self.trusts(contact.link):
            return f"the certificate of {contact.name} does not match the plan"
        return None

    def trusts(self, link: Link) -> bool:
        """Whether the certificate at the far end covers what the plan says is there."""
        remote = link.remote
        if remote.role == "keyserver":
            return remote.name in KEYSERVER_NAMES
        if remote.role != "host":
            return remote.name == remote.role
        if remote.name not in self._digests and remote.name in self.hosts:
            self._digests[remote.name] = self.plan.certified_digest(self.hosts[remote.name])
        return self._digests.get(remote.name) == remote.users_digest

    def is_at(self, party: int, process: str) -> bool:
        return self._process_of.get(party) == process

    def speaks_for(self, link: Link, party: int) -> bool:
        return self._process_of.get(party) == link.remote.name and self.trusts(link)

    def explain(self, error: Exception) -> str:
        """What others may be told of an error."""
        if self.node.store.failure is not None:
            return "its store failed"
        if isinstance(error, RunFailed):
            return str(error)
        self.node.found_bug(error)
        return f"internal error ({type(error).__name__})"

    async def perform(self, party: NodeParty, *inputs: object) -> object:
        if (code := self._role(role_of(party.me))) is None:
            return None
        code = self.node.machine.instruments.code(party, code)
        return await code(party, self.settings, self.catalogue, *inputs)

    async def play(self, party: NodeParty, *inputs: object) -> object:
        """Run a party's role to its end, and return its output."""
        try:
            output = await self.perform(party, *inputs)
            if not isinstance(self.protocol.task, str):
                encode(output)  # one that cannot be written must not cost its host the others
        except Exception as error:
            party.refuse_all(self.explain(error))
            return None
        if party.handlers is None:
            party.handlers = ()
            party.wake()
        return output

    def end(self) -> None:
        """Fail every wait, and let `serve` return."""
        self.ended.set()
        self.asker.sweep()
        for party in self.parties.values():
            party.wake()
            if party.dismissed:
                party.dismissed.set()
        for contact in self._called:
            self.node.hang_up(contact)

    def close(self) -> None:
        for task in list(self._tasks):
            task.cancel()
        if self.tracer:
            write_private(self.node.folder / TRACE_FILE, encode(self.tracer.spans))
        if self.snapshots:
            write_private(self.node.folder / SNAPSHOT_FILE, encode(self.snapshots))
