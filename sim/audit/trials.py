"""Rehearse a run to learn the collector's questions, then put them to new terminals many times."""

import asyncio
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from veilmesh.protocols.builtin.clustering.answers import unpack_columns
from veilmesh.protocols.builtin.clustering.messages import (
    CountsReport,
    EdgesQuery,
    EdgesReport,
    unpack_set,
)
from veilmesh.protocols.builtin.dpmf.messages import ErrorsReport, RatingsReport
from veilmesh.protocols.builtin.mpa_frf import remote
from veilmesh.protocols.builtin.mpa_frf.messages import NoisyCells, Offer
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.party import KEYSERVER, Party, Step
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.records import Done, Message
from veilmesh.protocols.primitives.privacy.zcdp import epsilon_of
from veilmesh.protocols.primitives.secure_sum.collector import secure_sum
from veilmesh.protocols.primitives.secure_sum.messages import SumQuestion
from veilmesh.sim.audit.neighbours import SHARED_USER, Inputs
from veilmesh.sim.audit.stage import Stage, Trial
from veilmesh.sim.audit.subjects import EPSILON, Subject
from veilmesh.sim.system.loop import run_to_end


@dataclass(frozen=True)
class Views:
    """What the collector saw: a row for each trial, with the fact and without."""

    present: Floats
    absent: Floats
    widths: list[int]  # the columns of each answer
    charged: float  # the epsilon that the terminals wrote in their ledgers
    delta: float


def observe(subject: Subject, trials: int, random: Random) -> Views:
    return run_to_end(asyncio.new_event_loop, _observe(subject, trials, random))


async def _observe(subject: Subject, trials: int, random: Random) -> Views:
    protocol, neighbours = subject.stand_in or registry.find(subject.protocol), subject.neighbours
    settings = protocol.settings(epsilon=EPSILON, **subject.settings)
    budget = protocol.privacy(settings).budget
    collector = subject.collector or protocol.role("collector")
    assert budget
    assert collector
    users = range(neighbours.users)
    stage = Stage(protocol, settings, neighbours.catalogue, [str(user) for user in users])
    with threadpool_limits(1):
        rehearsal = Trial(stage, random.token(32))
        await rehearsal.seat({user: neighbours.usual(user) for user in neighbours.seated})
        await collector(rehearsal.collector, settings, neighbours.catalogue)
        pair = neighbours.pair(rehearsal.asked)
        seen: tuple[list[Floats], list[Floats]] = ([], [])
        charged = np.inf
        for _ in range(trials):
            secret = random.token(32)
            for inputs, views in zip(pair, seen, strict=True):
                trial = Trial(stage, secret)
                answers = await _replay(trial, inputs, rehearsal)
                views.append(np.concatenate(answers, dtype=np.float64))
                charged = min(charged, sum(trial.charged.values()))
    return Views(
        np.array(seen[0]),
        np.array(seen[1]),
        [np.size(answer) for answer in answers],
        epsilon_of(charged, budget.noise_delta) if budget.delta else charged,
        budget.delta,
    )


async def _replay(trial: Trial, inputs: Inputs, rehearsal: Trial) -> list[ArrayLike]:
    await trial.seat(inputs)
    for step, message in rehearsal.told:
        await trial.collector.request(KEYSERVER, step, message, Done)
    return [
        await _see(trial.collector, terminal, step, question)
        for terminal in inputs
        for step, question in rehearsal.asked[terminal]
    ]


async def _see(collector: Party, terminal: int, step: Step, question: Message) -> ArrayLike:
    """All of one answer, as numbers."""
    if isinstance(question, SumQuestion):
        return (await secure_sum(collector, step, question, to=[terminal])).total
    if isinstance(question, Offer):  # its second message depends on the partner's secret
        return [len(await remote.intersect(collector, [SHARED_USER]))]
    match question, await collector.request(terminal, step, question, Message):
        case EdgesQuery(columns), EdgesReport(arcs):
            size = len(unpack_columns(columns, len(collector.run.users)))
            return np.bincount(unpack_set(arcs, size), minlength=size)
        case _, CountsReport(numbers) | ErrorsReport(numbers):
            return numbers
        case _, RatingsReport(items, values):
            return items + values
        case _, NoisyCells(cells):
            return list(cells)
    raise TypeError(f"the audit cannot read the answer to {type(question).__name__}")
