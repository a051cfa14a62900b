"""Watches a virtual run from outside its roles, and trusts none of their books."""

import asyncio
from collections import defaultdict
from contextlib import contextmanager

import numpy as np
import pytest

from tests.protocols.builtin.cdmf.spy import spy_on_learning
from veilmesh.collector.rounds import CollectorParty
from veilmesh.protocols.builtin.fesog import collector as fesog_collector
from veilmesh.protocols.builtin.mirec import collector as mirec_collector
from veilmesh.protocols.core.codec import digest
from veilmesh.protocols.core.party import COLLECTOR
from veilmesh.protocols.primitives.secure_sum.terminal import Uploader
from veilmesh.protocols.runtime.asking import Asker
from veilmesh.protocols.runtime.node import Node
from veilmesh.protocols.runtime.wire.frames import TAG_BYTES, Answer, Ask


class Witness:
    def __init__(self):
        self.frames = self.blows = 0
        self.speakers = set()  # processes from which a question or an answer has arrived
        self.questions = {}  # the kind and body for each tag
        self.answers = defaultdict(set)  # the bodies to the collector, by sender, step, tag, kind
        self.absent = {}  # from each of the collector's rounds
        self.uploads, self.sums = {}, {}  # in plaintext, by step and terminal; and as opened
        self.learning = None
        self._awaited = defaultdict(asyncio.Event)

    async def frame(self, count):
        """Wait until this many frames have arrived, anywhere."""
        if count > self.frames:
            await self._awaited[count].wait()

    @contextmanager
    def watching(self, absent=None):
        """With `absent`, the collector does without those terminals in those rounds."""
        with pytest.MonkeyPatch.context() as patch:
            self._watch_frames(patch)
            self._watch_rounds(patch)
            self._watch_sums(patch)
            self.learning = spy_on_learning(patch)
            if absent:
                _leave_out(patch, absent)
            yield self

    def _watch_frames(self, patch):
        on_frame = Node.on_frame

        def watched(node, link, frame):
            self.frames += 1
            self._awaited[self.frames].set()
            if isinstance(frame, Ask | Answer):
                self.speakers.add(link.remote.name)
            if isinstance(frame, Ask):
                tag = digest(frame.kind, frame.body)[:TAG_BYTES]
                self.questions[tag] = frame.kind, bytes(frame.body)
            elif isinstance(frame, Answer) and frame.recipient == COLLECTOR:
                name = frame.sender, (frame.round, frame.step), frame.tag, frame.kind
                self.answers[name].add(bytes(frame.body))
            on_frame(node, link, frame)

        patch.setattr(Node, "on_frame", watched)

    def _watch_rounds(self, patch):
        check_quorum = CollectorParty._check_quorum

        def watched(party, step, finished, *rest):
            self.absent[step] = finished.absences
            check_quorum(party, step, finished, *rest)

        patch.setattr(CollectorParty, "_check_quorum", watched)

    def _watch_sums(self, patch):
        upload, secure_sum = Uploader.upload, fesog_collector.secure_sum

        def uploading(uploader, request, vector):
            answer = upload(uploader, request, vector)
            self.uploads[request.step, uploader._party.me] = np.array(vector, np.float64)
            return answer

        async def summing(party, step, question, **how):
            summed = await secure_sum(party, step, question, **how)
            self.sums[step] = question.terms, summed
            return summed

        patch.setattr(Uploader, "upload", uploading)
        patch.setattr(fesog_collector, "secure_sum", summing)
        patch.setattr(mirec_collector, "secure_sum", summing)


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
