"""A protocol that only adds: each round's vector is a public function of the user's number."""

import numpy as np

from tests.harness import play, table_of, variant
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.party import Step, on
from veilmesh.protocols.core.tables import Column, Schema
from veilmesh.protocols.primitives.privacy.zcdp import split_budget
from veilmesh.protocols.primitives.secure_sum.collector import secure_sum
from veilmesh.protocols.primitives.secure_sum.messages import SumQuestion
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters
from veilmesh.protocols.primitives.secure_sum.settings import SumSettings, sum_privacy
from veilmesh.protocols.primitives.secure_sum.terminal import Uploader


class Adding(SumSettings, frozen=True, kw_only=True):
    length: int = 8
    bound: float = 1024.0
    rounds: int = 1
    sample: int | None = None
    trick: str = ""


class Ask(SumQuestion, frozen=True):
    model: int = 0


def vector_of(number, round, length):
    return (number * np.arange(1, length + 1) + round) % 17 - 8.0


async def terminal(party, settings, catalogue, rows):
    uploader = await Uploader.join(party, settings)

    def answer(request):
        party.count("uploads", 1)
        return uploader.upload(request, vector_of(party.me, request.step.round, settings.length))

    await party.serve(on(Ask, "collector", answer))


def terms_of(party, settings):
    rho = 0.0
    if settings.epsilon:
        rho = split_budget(settings.epsilon, settings.delta, [1] * settings.rounds)[0]
    cohort = settings.sample or len(party.run.users)
    return SumParameters.plan(settings, settings.length, settings.bound, cohort=cohort, rho=rho)


async def collector(party, settings, catalogue):
    parameters, sums = terms_of(party, settings), []
    for round in range(settings.rounds):
        order = party.random("cohort", round).permutation(len(party.run.users))
        cohort = sorted(order[: settings.sample].tolist())
        summed = await secure_sum(party, Step(round, "add"), Ask(parameters, round), to=cohort)
        sums.append((summed.terminals, summed.total.tolist(), parameters.sigma))
    return sums


ADDING = variant(
    Protocol(
        name="",
        summary="",
        task="",
        settings=Adding,
        schema=Schema("users", (Column("user"),)),
        owners=lambda _: ("user",),
        privacy=sum_privacy,
        terminal=f"{__name__}:terminal",
        collector=f"{__name__}:collector",
        keyserver="veilmesh.protocols.primitives.secure_sum.keyserver:keyserver",
        questions=lambda settings: settings.rounds,
    ),
    "adding",
    f"{__name__}:ADDING",
)


def add(users, settings=None, protocol=ADDING, **job):
    names = [f"u{number:05}" for number in range(users)]
    return play(protocol, settings or Adding(), table_of(user=names), names, **job)


def errors(played):
    """For each round, what the collector got less the plaintext sum of those it names."""
    return np.array(
        [
            total - sum(vector_of(terminal, round, len(total)) for terminal in terminals)
            for round, (terminals, total, _) in enumerate(played.published())
        ]
    )
