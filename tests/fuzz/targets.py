"""What the fuzzer feeds. A target takes any bytes, and any error that escapes it is a bug."""

import contextlib
from dataclasses import replace
from functools import cached_property

import msgpack
import pytest

from tests.faults.cases import CASES, Bench
from tests.fuzz.garbled import HOLDOUT, Garbled, GarbledScoring
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.codec import decode, encode, unpack_ids
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.runtime.link import Link
from veilmesh.protocols.runtime.session import holdout_in
from veilmesh.protocols.runtime.wire import frames as wire
from veilmesh.protocols.runtime.wire.frames import Ask, Chunk, Prepare, Submit
from veilmesh.protocols.runtime.wire.framing import FrameReader, parse, to_stream
from veilmesh.protocols.runtime.wire.plan import Plan
from veilmesh.protocols.runtime.wire.revocation import RevocationList, SignedList
from veilmesh.protocols.runtime.wire.status import RunSummary, ServerStatus
from veilmesh.sim.engines.launcher import launch

TARGETS = ("frames", "streams", "plans", "messages", "scores")
_QUICK_CASES = [name for name in CASES if name != "dgc-ldp"]  # its graph is large
_SCORED_CASES = (
    "dp-bias",
    "dp-cooccurrence",
    "dp-mf input",
    "dp-places",
    "dp-transitions",
    "mirec",
)


class Targets:
    """Each target `x` has `x_seeds`: inputs from real runs, for the fuzzer to change."""

    def __init__(self, folder):
        self._bench = Bench(folder)
        self._jobs, self._models = {}, {}

    def frames(self, data):
        with contextlib.suppress(Invalid):
            frame = parse(data)
            assert encode(parse(encode(frame))) == encode(frame)
            if isinstance(frame, Ask):
                unpack_ids(frame.recipients)
            if isinstance(frame, Prepare):
                self._traffic.credentials.open_plan(frame.plan)
                said, signed = frame.plan, self._traffic.frames[Prepare].plan
                assert (said.plan, said.part) == (signed.plan, signed.part), "a forgery was taken"

    def frames_seeds(self):
        return [encode(frame) for frame in self._traffic.frames.values()]

    def streams(self, data):
        """How the network cuts the bytes up must not matter."""
        size = 1 + len(data) % 7
        assert _read([data]) == _read(data[at : at + size] for at in range(0, len(data), size))

    def streams_seeds(self):
        return [
            to_stream(Chunk(False, seed[:3])) + to_stream(Chunk(True, seed[3:])) + to_stream(frame)
            for frame, seed in zip(self._traffic.frames.values(), self.frames_seeds(), strict=True)
        ]

    def plans(self, data):
        """A plan, and the settings and catalogue inside it."""
        with contextlib.suppress(Invalid):
            plan = decode(data, Plan)
            if plan.protocol in registry.LOCATIONS:
                protocol = registry.find(plan.protocol)
                protocol.privacy(settings := decode(plan.settings, protocol.settings))
                protocol.questions(settings)
                decode(plan.catalogue, protocol.catalogue)
            if holdout := holdout_in(plan):
                assert holdout.privacy.budget

    def plans_seeds(self):
        plan = msgpack.unpackb(self._traffic.plan)
        return [
            encode(
                plan
                | {
                    "protocol": job.protocol.name,
                    "settings": encode(job.settings),
                    "catalogue": encode(job.catalogue),
                    "holdout": encode(HOLDOUT),
                }
            )
            for job in map(self._job, _QUICK_CASES)
        ]

    def messages(self, data):
        """Three lines: a case, a type of message, and the body that the real roles are given."""
        _play(self._run, data)

    def messages_seeds(self):
        return _rehearse(self._run, _QUICK_CASES)

    def scores(self, data):
        """The same, for the round that scores a run."""
        _play(self._scoring, data)

    def scores_seeds(self):
        return _rehearse(self._scoring, _SCORED_CASES)

    def _run(self, case, *garbling):
        return Garbled(self._job(case), *garbling)

    def _scoring(self, case, *garbling):
        if case not in self._models:
            (run := self._run(case)).play()
            self._models[case] = run.published
        return GarbledScoring(self._job(case), self._models[case], *garbling)

    def _job(self, case):
        if case not in self._jobs:
            _, _, self._jobs[case] = self._bench.prepare(CASES[case], seed=1, hosts=2)
        return self._jobs[case]

    @cached_property
    def _traffic(self):
        return _Traffic(replace(self._job("cdmf tour"), relay=True))


class _Traffic:
    """A relayed run's last frame of each type, its plan, and the last recipient's credentials."""

    def __init__(self, job):
        self.frames, self._holders, send = {}, {}, Link.send

        def keeping(link, frame):
            self.frames[type(frame)] = frame
            self._holders[link._endpoint.name] = link._endpoint.credentials
            if isinstance(frame, Prepare):
                self._prepared = link.remote.name
            return send(link, frame)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Link, "send", keeping)
            launch(job)
        self.plan, self.credentials = self.frames[Submit].plan.plan, self._holders[self._prepared]
        self.frames = self.frames | {type(frame): frame for frame in self._samples()}

    def _samples(self):
        """Frames that a short, quiet run does not pass to `Link.send`."""
        plan, part, digest = decode(self.plan, Plan), self.frames[Prepare].plan, bytes(16)
        run = RunSummary.of(plan.id, plan, self.frames[wire.Finished].outcome)
        body = encode(RevocationList(sequence=2, revoked=["ann"], floors={"bob": 1}))
        status = ServerStatus(version="1", connected=["ann"], open_run=run, kept=[run])
        return [
            wire.Beat(), wire.HealthQuery(), wire.Health(["collector"], ["data"]),
            wire.Rest(235), wire.Credit(1, 1 << 16), wire.Quiet(1, True), wire.Close(1, "why"),
            wire.StatusQuery(), wire.StatusReply(status), wire.Rehearse(part.plan, part.part),
            wire.Sealed(bytes(8), bytes(32)),
            wire.HoldersQuery(digest), wire.Holders(["ann"], ["bob"]),
            wire.ListQuery(digest, [SignedList(body=body, signature=bytes(64))]),
        ]  # fmt: skip


def _play(trial, data):
    case, kind, body = data.split(b"\n", 2)
    trial(case.decode(), kind.decode(), body).play()


def _rehearse(trial, cases):
    seeds = []
    for case in cases:
        (rehearsal := trial(case)).play()
        seeds += [f"{case}\n{kind}\n".encode() + body for kind, body in rehearsal.sent.items()]
    return seeds


def _read(pieces):
    reader, frames = FrameReader(), []
    try:
        for piece in pieces:
            for frame in reader.feed(piece):
                frames.append(encode(frame))
    except Invalid:
        frames.append(None)
    return frames
