"""A whole run, on parties that call each other directly, in which one message is replaced."""

import asyncio
from dataclasses import replace

from veilmesh.peers.shards import split_rows
from veilmesh.protocols.core.codec import decode, encode
from veilmesh.protocols.core.errors import Invalid, Refused, RunFailed, Unanswered
from veilmesh.protocols.core.party import Gathered, Run
from veilmesh.protocols.primitives.holdout.roles import on_scores, sum_scores
from veilmesh.protocols.primitives.holdout.scorers import scorer_for
from veilmesh.protocols.primitives.holdout.settings import Holdout
from veilmesh.sim.audit.scoring import SCORING
from veilmesh.sim.audit.stage import DirectParty, Stage, Trial
from veilmesh.sim.cluster.folders import in_roster_order
from veilmesh.sim.engines.virtual_loop import VirtualLoop
from veilmesh.sim.system.loop import run_to_end

HOLDOUT = Holdout(share=0.25, min_cohort=2)


class Garbled(Trial):
    """`body` stands in for the first message of type `kind`. `sent` keeps the first of each."""

    def __init__(self, job, kind=None, body=b""):
        users = in_roster_order(job.users)
        stage = Stage(job.protocol, job.settings, job.catalogue, users)
        stage.run = Run(stage.run.id, users, stage.run.index, 0.5, job.friends)
        self._job, self._kind, self._body = job, kind, body
        self._parties, self.sent, self.published = {}, {}, None
        super().__init__(stage, bytes(32))

    def party(self, me):
        return self._parties.setdefault(me, _Party(self, me))

    def carry(self, message):
        kind = type(message)
        if kind.__name__ in self.sent:
            return message
        self.sent[kind.__name__] = encode(message)
        return decode(self._body, kind) if kind.__name__ == self._kind else message

    def play(self):
        run_to_end(VirtualLoop, self._play())

    async def _play(self):
        job = self._job
        shards = split_rows(job.table, job.protocol.owners(job.settings), self.stage.run.users)
        if job.partner is not None:
            shards = {"A": job.table.columns, "B": job.partner.columns}
        rows = {self.stage.run.index[user]: own for user, own in shards.items()}
        try:
            await self.seat(rows)
            await self._lead()
            await self.seat(rows)  # as after a restart, they now work out their outputs
        except RunFailed:
            assert self._kind, "the run fails with nothing garbled"

    async def _lead(self):
        job, collector = self._job, self._job.protocol.role("collector")
        self.published = await collector(self.collector, job.settings, job.catalogue)


class GarbledScoring(Garbled):
    """The round that `--holdout` adds to a run whose collector returned `published`."""

    def __init__(self, job, published, kind=None, body=b""):
        super().__init__(replace(job, protocol=SCORING, settings=HOLDOUT), kind, body)
        self._scorer = scorer_for(job.protocol, job.settings, job.catalogue)
        self.published, self.stage.terminal = published, self._terminal

    async def _terminal(self, party, holdout, _, rows):
        split = self._scorer.split(rows, holdout.share, party.random("split"))
        await party.serve(on_scores(party, holdout, self._scorer, split, _no_output))

    async def _lead(self):
        terminals = range(len(self.stage.run.users))
        await sum_scores(self.collector, HOLDOUT, self._scorer, self.published, terminals)


async def _no_output():
    """A terminal hides every error in scoring its output, so the fuzzer could see none."""


class _Party(DirectParty):
    async def request(self, to, step, message, expect, *, allow=0.0):
        trial = self._trial
        try:
            async with asyncio.timeout(60 + allow):
                return trial.carry(await super().request(to, step, trial.carry(message), expect))
        except TimeoutError:
            raise Unanswered("no answer") from None
        except Invalid:
            raise
        except RunFailed as error:
            raise Refused(str(error)) from None

    async def gather(self, step, questions, expect, *, check=None, partial=False, allow=0.0):
        answers, missing = {}, {}
        asked = {terminal: question for terminals, question in questions for terminal in terminals}
        for terminal in sorted(asked):
            try:
                answer = await self.request(terminal, step, asked[terminal], expect, allow=allow)
                if check:
                    check(terminal, answer)
                answers[terminal] = answer
            except RunFailed as error:
                missing[terminal] = str(error)
        if not partial and len(answers) < self.run.needed(len(asked)):
            raise RunFailed("no quorum")
        return Gathered(answers, missing)
