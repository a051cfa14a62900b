"""A collector that cheats, and terminals whose vectors are out of bounds."""

import asyncio

import numpy as np
import pytest
from msgspec.structs import replace

from tests.harness import crash, crash_at_commit, variant
from tests.protocols.primitives.secure_sum import adding
from tests.protocols.primitives.secure_sum.adding import (
    ADDING,
    Adding,
    Ask,
    add,
    errors,
    terms_of,
    vector_of,
)
from veilmesh.protocols.core.codec import digest, encode
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.party import KEYSERVER, Step
from veilmesh.protocols.primitives.secure_sum.messages import (
    PadSum,
    PadSumQuery,
    TicketQuery,
    Tickets,
    Upload,
)

STEP, USERS = Step(0, "add"), 8
EVERYONE = list(range(USERS))


async def uploads(party, question, terminals=EVERYONE, step=STEP):
    answers = [await party.request(each, step, question, Upload) for each in terminals]
    return [np.frombuffer(answer.padded, question.terms.word) for answer in answers]


async def pads(party, question, cohort=EVERYONE):
    query = PadSumQuery(question.terms, digest("Ask", encode(question)), cohort)
    answer = await party.request(KEYSERVER, STEP, query, PadSum)
    return np.frombuffer(answer.words, question.terms.word)


async def tickets(party, question, challenge=bytes(32), cohort=EVERYONE):
    query = TicketQuery(question.terms, digest("Ask", encode(question)), cohort, challenge)
    return (await party.request(KEYSERVER, STEP, query, Tickets)).each


def opened(parameters, padded, pad):
    return parameters.from_words(np.sum(padded, axis=0, dtype=parameters.word) - pad).tolist()


async def honest(party, parameters):
    return opened(
        parameters, await uploads(party, Ask(parameters)), await pads(party, Ask(parameters))
    )


async def softer_terms(party, parameters):
    softer = Ask(replace(parameters, rho=1e12))
    return opened(parameters, await uploads(party, Ask(parameters)), await pads(party, softer))


async def two_models(party, parameters):
    padded = await uploads(party, Ask(parameters, 1), [0]) + await uploads(
        party, Ask(parameters), EVERYONE[1:]
    )
    return opened(parameters, padded, await pads(party, Ask(parameters)))


async def retry(party, parameters):
    return [(await pads(party, Ask(parameters))).tolist() for _ in range(2)]


async def two_cohorts(party, parameters):
    await pads(party, Ask(parameters))
    await pads(party, Ask(parameters), EVERYONE[1:])


async def two_uploads(party, parameters):
    for model in (0, 1):
        await uploads(party, Ask(parameters, model))


async def two_challenges(party, parameters):
    """The same one may come again, and for other terminals."""
    first = await tickets(party, Ask(parameters), cohort=[0])
    await asyncio.sleep(10)  # in which the key server may restart
    assert (await tickets(party, Ask(parameters)))[:1] == first
    await tickets(party, Ask(parameters), b"1" * 32, [0])


async def two_challenges_at_once(party, parameters):
    await asyncio.gather(*(tickets(party, Ask(parameters), bytes([n] * 32)) for n in range(2)))


async def coarse_pads(party, parameters):
    """Each costs next to no ρ, and as much of delta as a proof can."""
    for round in range(2):
        question = Ask(replace(parameters, rho=1e-9, clip=1 << 21))
        await uploads(party, question, [0], Step(round, "add"))
        party.note("paid")


REFUSED = {
    "another challenge": two_challenges,
    "answered another": two_challenges_at_once,
    "no tickets": lambda party, parameters: tickets(party, Ask(replace(parameters, proved=False))),
    "a proof takes 64": lambda party, parameters: uploads(party, Ask(replace(parameters, bits=32))),
    "a clip of at most": lambda party, parameters: uploads(
        party, Ask(replace(parameters, clip=1 << 27))
    ),
    "other servers": lambda party, parameters: uploads(
        party, Ask(replace(parameters, keyservers=2))
    ),
    "another sum": two_cohorts,
    "another upload": two_uploads,
    "a sum needs 5": lambda party, parameters: pads(party, Ask(parameters), [0, 1, 2, 3]),
    "each once": lambda party, parameters: pads(party, Ask(parameters), [0] * 5),
    "enrolled": lambda party, parameters: pads(party, Ask(parameters), [*EVERYONE, USERS]),
    "smallest cohort": lambda party, parameters: uploads(
        party, Ask(replace(parameters, min_cohort=1))
    ),
    "must carry a cost": lambda party, parameters: uploads(
        party, Ask(replace(parameters, rho=0.0))
    ),
    "pass the run's": lambda party, parameters: uploads(party, Ask(replace(parameters, rho=1.0))),
    "could wrap": lambda party, parameters: pads(
        party, Ask(replace(parameters, proved=False, bits=32, clip=1 << 31))
    ),
    "entries": lambda party, parameters: uploads(party, Ask(replace(parameters, length=3))),
}
TRICKS = REFUSED | {
    trick.__name__: trick for trick in (honest, softer_terms, two_models, retry, coarse_pads)
}


async def cheat(party, settings, catalogue):
    try:
        return await TRICKS[settings.trick](party, terms_of(party, settings))
    except Refused as error:
        return str(error)


CHEATING = variant(ADDING, "cheating", f"{__name__}:CHEATING", collector=f"{__name__}:cheat")


def outcome(trick, **settings):
    return add(USERS, Adding(trick=trick, **settings), CHEATING).published()


@pytest.mark.parametrize("cause", REFUSED)
def test_it_is_refused(cause):
    assert cause in outcome(cause, epsilon=1.0)


@pytest.mark.parametrize(
    ("trick", "opens"), [("honest", True), ("softer_terms", False), ("two_models", False)]
)
def test_a_sum_opens_only_if_all_were_told_the_same(trick, opens):
    truth = sum(vector_of(terminal, 0, 200) for terminal in EVERYONE)
    error = np.std(outcome(trick, epsilon=1e4, length=200) - truth)
    assert error < 20 if opens else error > 2000


def test_a_second_challenge_is_refused_after_a_restart():
    played = add(
        USERS, Adding(trick="another challenge"), CHEATING, inject_faults=crash("keyserver", at=5)
    )
    assert played.reports.stats["keyserver"].meter.restarts == 1
    assert "another challenge" in played.published()


def test_pads_are_charged_to_delta_and_add_up():
    played = add(USERS, Adding(trick="coarse_pads", epsilon=1.0, delta=1.5e-9), CHEATING)
    assert played.reports.outcome.notes == ["paid"]
    assert "kept for pads" in played.published()
    assert "kept for pads" not in (outcome("coarse_pads", epsilon=1.0) or "")


def test_a_retry_gets_the_same_noise():
    first, second = outcome("retry", epsilon=1.0)
    assert first == second


@pytest.mark.parametrize("name", ["keyserver", "collector", "host-1"])
@pytest.mark.parametrize("commit", [2, 3])
def test_a_restart_draws_no_fresh_noise(name, commit):
    settings, inject_faults = Adding(epsilon=1.0, rounds=3), crash_at_commit(name, commit)
    broken = add(USERS, settings, inject_faults=inject_faults)
    assert inject_faults.happened
    assert broken.published() == add(USERS, settings).published()


@pytest.mark.parametrize(("entry", "counts_as"), [(np.nan, 0), (np.inf, 0), (1e9, 1024)])
def test_a_wild_vector_is_zero_or_clipped_and_spoils_nothing(monkeypatch, entry, counts_as):
    def wild(number, round, length):
        return vector_of(number, round, length) if number else [entry] + [0] * (length - 1)

    with monkeypatch.context() as patch:
        patch.setattr(adding, "vector_of", wild)
        played = add(USERS)
    assert not played.missing
    assert errors(played)[0] + vector_of(0, 0, 8) == pytest.approx([counts_as] + [0] * 7)
