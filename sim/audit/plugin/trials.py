"""Rehearse a plug-in's run, then put its collector's questions to new terminals many times."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from typing import Any
from unittest.mock import patch

import msgspec
import numpy as np

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.core.description import SUM_KEYSERVER
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.protocols.core.party import COLLECTOR, Party, Request, on, role_of
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.records import Message
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.privacy.clipped import GaussianNoise
from veilmesh.protocols.primitives.secure_sum.collector import secure_sum
from veilmesh.protocols.primitives.secure_sum.messages import SumQuestion, Upload
from veilmesh.sim.audit.plugin.features import View, features
from veilmesh.sim.audit.plugin.inputs import Case
from veilmesh.sim.audit.plugin.live import LiveTrial, Said, stage_of


@dataclass(frozen=True)
class Seen:
    view: View
    gaussian: list[Floats]  # the parts of it that are known to have the kit's Gaussian noise


class Replay:
    """The questions stay those of the rehearsal: a claim must hold whatever a collector asks.

    A key server of the plug-in's own is asked about what terminals sent, such as to decrypt it.
    Such questions cannot be repeated, so then each trial is a whole run with the real collector.
    """

    def __init__(self, case: Case) -> None:
        self._case, self._stage, self._usual = case, stage_of(case), case.rows(case.table)
        trusts = case.privacy.trusts
        self.observers = ["collector"]
        if "peers" not in (trusts or ()):
            self.observers.append("terminal")
        if trusts is not None and not any("server" in trusted for trusted in trusts):
            self.observers.append("keyserver")
        self.spent = 0.0  # the largest epsilon that any terminal has charged
        self.reopened: dict[str, None] = {}  # purposes of streams that a party opened twice
        self.plays_whole_runs = case.protocol.keyserver not in (None, SUM_KEYSERVER)

    async def _lead(self, trial: LiveTrial) -> None:
        case = self._case
        collector = case.protocol.role("collector")
        assert collector
        await collector(trial.collector, case.settings, case.catalogue)

    async def rehearse(self, secret: bytes) -> None:
        case, trial = self._case, LiveTrial(self._case, self._stage, secret)
        await trial.seat(self._usual)
        try:
            await self._lead(trial)
        except Exception as error:
            cause = trial.errors[0] if trial.errors else error
            raise InputError(
                f"{case.protocol.name} cannot be audited on {case.table.source}, as a run fails "
                f"with {type(cause).__name__}: {cause}. --data and --config choose what it runs on"
            ) from None
        finally:
            await self._close(trial)
        said = [each for each in trial.said if each.sender == COLLECTOR and each.recipient >= 0]
        self._answers = {(e.recipient, e.step): e.content for e in said if e.how == "answers"}
        self._asked_of_collector: dict[Any, None] = {
            type(each.content): None
            for each in trial.said
            if each.recipient == COLLECTOR and each.how == "asks"
        }
        questions = [each for each in said if each.how != "answers"]
        self.adjacent = case.adjacent(Counter(each.recipient for each in questions))
        if self.plays_whole_runs and any(isinstance(e.content, SumQuestion) for e in questions):
            raise InputError(
                f"{case.protocol.name} cannot be audited: its secure sums need SUM_KEYSERVER"
            )
        # What the holders of the fact say may come back to the collector through their neighbours.
        holders = self.adjacent.present.keys()
        talks = {(each.sender, each.recipient) for each in trial.said}
        self._seated = {
            terminal: rows
            for terminal, rows in self._usual.items()
            if terminal in holders
            or self.plays_whole_runs
            or any((terminal, at) in talks or (at, terminal) in talks for at in holders)
        }
        questions = [each for each in questions if each.recipient in self._seated]
        self.rounds = [list(same) for _, same in groupby(questions, lambda each: each.step)]

    async def see(self, rows: Mapping[int, Rows], secret: bytes) -> Seen:
        trial, view = LiveTrial(self._case, self._stage, secret), View()
        gaussian: list[Floats] = []
        with _tapped() as releases:
            await trial.seat({**self._seated, **rows})
            if self.plays_whole_runs:
                with suppress(Exception):  # whatever stopped the collector is in the view
                    await self._lead(trial)
            else:
                await self._ask_as_before(trial, view, gaussian)
            await self._close(trial)
        repeats: Counter[object] = Counter()
        for each in filter(self._is_observed, trial.said):
            repeats[path := (each.sender, each.recipient, each.step, each.how)] += 1
            value = [type(each.content).__name__, msgspec.msgpack.decode(encode(each.content))]
            view.update(features((*path, repeats[path]), value))
        for terminal in self.adjacent.present:
            view.update(features(("declared", terminal), trial.declared[terminal]))
        return Seen(view, [*gaussian, *_sent(releases, view)])

    async def _ask_as_before(self, trial: LiveTrial, view: View, gaussian: list[Floats]) -> None:
        trial.start(COLLECTOR, self._answer_as_before)
        for questions in self.rounds:
            step, first = questions[0].step, questions[0].content
            if not isinstance(first, SumQuestion):
                await asyncio.gather(*(_put(trial.collector, each) for each in questions))
                continue
            with suppress(RunFailed):  # the refusal that caused it is in the view
                cohort = [each.recipient for each in questions]
                total = (await secure_sum(trial.collector, step, first, to=cohort)).total
                view["sum", step] = total
                gaussian += [total] * bool(first.terms.rho)

    def _is_observed(self, said: Said) -> bool:
        """Of an upload, only the sum that it joins can be read."""
        holders = self.adjacent.present
        if isinstance(said.content, Upload) or said.recipient in holders:
            return False  # those who hold the fact may be told anything
        if said.sender < 0:
            if said.sender == COLLECTOR or not self.plays_whole_runs:
                return False
        elif said.recipient >= 0 and said.sender not in holders:
            return False
        return role_of(said.recipient) in self.observers

    async def _answer_as_before(self, party: Party, settings: object, catalogue: object) -> None:
        def answer(request: Request[Any]) -> Message:
            before = self._answers.get((request.sender, request.step), "it has no answer")
            if isinstance(before, str):
                raise RunFailed(before)
            return before

        await party.serve(*(on(kind, "terminal", answer) for kind in self._asked_of_collector))

    async def _close(self, trial: LiveTrial) -> None:
        await trial.close()
        self.reopened |= {name: None for (_, name, _), times in trial.opened.items() if times > 1}
        self.spent = max(self.spent, trial.spent(max(trial.charged.values(), default=0.0)))


async def _put(collector: Party, question: Said) -> None:
    assert isinstance(question.content, Message)
    with suppress(RunFailed):
        if question.how == "posts":
            await collector.send(question.recipient, question.step, question.content)
        else:
            await collector.request(question.recipient, question.step, question.content, Message)


@contextmanager
def _tapped() -> Iterator[list[Floats]]:
    """What `GaussianNoise` releases meanwhile."""
    releases: list[Floats] = []
    release: Callable[..., Floats] = GaussianNoise.release

    def tapped(mechanism: GaussianNoise, random: Random, vector: object) -> Floats:
        releases.append((noised := release(mechanism, random, vector)).copy())
        return noised

    with patch.object(GaussianNoise, "release", tapped):
        yield releases


def _sent(releases: Sequence[Floats], view: View) -> list[Floats]:
    """Those that an observer got, as doubles or singles. A repeat tells nothing more."""
    return [
        release
        for release in {each.tobytes(): each for each in releases}.values()
        if any(
            seen.shape == release.shape and np.allclose(seen, release, rtol=1e-6, atol=0)
            for seen in view.values()
        )
    ]
