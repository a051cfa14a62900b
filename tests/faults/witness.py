"""Watches a virtual run from outside its roles, and trusts none of their books."""

import asyncio
import copy
import inspect
from collections import defaultdict
from contextlib import asynccontextmanager, closing, contextmanager

import numpy as np
import pytest

from tests.faults import short_cuts
from tests.faults.disk import Disk
from tests.faults.operators import Operators
from tests.faults.tours import Tours
from tests.protocols.builtin.cdmf.spy import spy_on_learning
from veilmesh.collector.rounds import CollectorParty
from veilmesh.peers.ledger import Spent
from veilmesh.protocols.core.codec import digest
from veilmesh.protocols.core.party import COLLECTOR
from veilmesh.protocols.primitives.secure_sum.collector import secure_sum
from veilmesh.protocols.primitives.secure_sum.terminal import Uploader
from veilmesh.protocols.runtime.asking import Asker
from veilmesh.protocols.runtime.node import Node
from veilmesh.protocols.runtime.store import Store
from veilmesh.protocols.runtime.wire.frames import TAG_BYTES, Answer, Ask, Prepare
from veilmesh.sim.engines import virtual


class Witness:
    def __init__(self):
        self.frames = self.blows = 0
        self.speakers = set()  # processes from which a question or an answer has arrived
        self.questions = {}  # the kind and body for each tag
        self.answers = defaultdict(set)  # the bodies to the collector, by sender, step, tag, kind
        self.absent = {}  # from each of the collector's rounds
        self.uploads, self.sums = {}, {}  # in plaintext, by step and terminal; and as opened
        self.run = None  # its id: another operator may submit another
        self.announced = asyncio.Event()
        self.ledgers = {}  # each user's epsilon, as the stores held it at the end
        self.kept_secrets = set()  # processes whose stores then still held the run's state
        self._awaited = defaultdict(asyncio.Event)

    async def frame(self, count):
        """Wait until this many frames have arrived, anywhere."""
        if count > self.frames:
            await self._awaited[count].wait()

    @contextmanager
    def watching(self, job, absent=None, *, keep_tls=False):
        """With `absent`, the collector does without those terminals in those rounds."""
        with pytest.MonkeyPatch.context() as patch:
            self._watch_frames(patch)
            self._watch_rounds(patch)
            self._watch_sums(patch, job.protocol)
            budget = job.protocol.privacy(job.settings).budget
            self._watch_engine(patch, budget and budget.unit)
            self.learning, self.tours = spy_on_learning(patch), Tours(patch)
            self.disk, self.operators = Disk(patch), Operators(patch, self)
            short_cuts.take(patch, job.protocol.name, keep_tls=keep_tls)
            if absent:
                _leave_out(patch, absent)
            yield self

    def _watch_engine(self, patch, unit):
        running = virtual.VirtualEngine.running

        @asynccontextmanager
        async def watched(engine, hosts):
            async def cut_power():
                for name in hosts:
                    self.disk.cut_power(engine.root / name)

            self.operators.engine, engine.fetch_outputs = engine, cut_power
            try:
                async with running(engine, hosts):
                    yield
            finally:
                for name in engine.nodes:
                    self._read_store(engine.root / name, unit)

        patch.setattr(virtual.VirtualEngine, "running", watched)
        patch.setattr(virtual, "VITAL", ())  # a server that halts is started again, like any other

    def _read_store(self, folder, unit):
        with closing(Store(folder, durable=False, on_change=lambda: None)) as store:
            for user, _, entry in store.scan(f"ledger/data/{unit}", float | Spent):
                self.ledgers[user] = getattr(entry, "epsilon", entry)
            if store.holds(self.run):
                self.kept_secrets.add(folder.name)

    def _watch_frames(self, patch):
        on_frame = Node.on_frame

        def watched(node, link, frame):
            self.frames += 1
            self._awaited[self.frames].set()
            if isinstance(frame, Prepare):
                self.announced.set()
            if isinstance(frame, Ask | Answer) and frame.run == self.run:
                self._note(link, frame)
            on_frame(node, link, frame)

        patch.setattr(Node, "on_frame", watched)

    def _note(self, link, frame):
        self.speakers.add(link.remote.name)
        if isinstance(frame, Ask):
            tag = digest(frame.kind, frame.body)[:TAG_BYTES]
            self.questions[tag] = frame.kind, bytes(frame.body)
        elif frame.recipient == COLLECTOR or frame.kind == "NoisyCells":  # which go to A
            name = frame.sender, (frame.round, frame.step), frame.tag, frame.kind
            self.answers[name].add(bytes(frame.body))

    def _watch_rounds(self, patch):
        check_quorum = CollectorParty._check_quorum

        def watched(party, step, finished, *rest):
            if party.run.id == self.run:
                self.absent[step] = finished.absences
            check_quorum(party, step, finished, *rest)

        patch.setattr(CollectorParty, "_check_quorum", watched)

    def _watch_sums(self, patch, protocol):
        upload = Uploader.upload

        def uploading(uploader, request, vector):
            answer = upload(uploader, request, vector)
            self.uploads[request.step, uploader._party.me] = np.array(vector, np.float64).ravel()
            return answer

        async def summing(party, step, question, **how):
            summed = await secure_sum(party, step, question, **how)
            self.sums[step] = question.terms, copy.deepcopy(summed)  # a role may change it
            return summed

        patch.setattr(Uploader, "upload", uploading)
        leader = inspect.getmodule(protocol.role("collector"))
        if hasattr(leader, "secure_sum"):
            patch.setattr(leader, "secure_sum", summing)


def _leave_out(patch, absent):
    ask = Asker.ask

    async def ask_the_rest(asker, me, step, questions, *rest, **how):
        gone = absent.get(step, {}) if me == COLLECTOR else {}
        asked = {party for parties, _ in questions for party in parties}
        questions = [([p for p in parties if p not in gone], what) for parties, what in questions]
        exchange = await ask(asker, me, step, questions, *rest, **how)
        exchange.absences.update({party: gone[party] for party in asked & gone.keys()})
        return exchange

    patch.setattr(Asker, "ask", ask_the_rest)
