"""A collector that cheats, and terminals whose vectors are out of bounds."""

import numpy as np
import pytest
from msgspec.structs import replace

from tests.harness import crash_at_commit, variant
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
from veilmesh.protocols.primitives.secure_sum.messages import PadSum, PadSumQuery, Upload

STEP, USERS = Step(0, "add"), 8
EVERYONE = list(range(USERS))


async def uploads(party, question, terminals=EVERYONE, step=STEP):
    answers = [await party.request(each, step, question, Upload) for each in terminals]
    return [np.frombuffer(answer.padded, question.terms.word) for answer in answers]


async def pads(party, question, cohort=EVERYONE):
    query = PadSumQuery(question.terms, digest("Ask", encode(question)), cohort)
    answer = await party.request(KEYSERVER, STEP, query, PadSum)
    return np.frombuffer(answer.words, question.terms.word)


def opened(terms, padded, pad):
    return terms.from_words(np.sum(padded, axis=0, dtype=terms.word) - pad).tolist()


async def honest(party, terms):
    return opened(terms, await uploads(party, Ask(terms)), await pads(party, Ask(terms)))


async def softer_terms(party, terms):
    softer = Ask(replace(terms, rho=1e12))
    return opened(terms, await uploads(party, Ask(terms)), await pads(party, softer))


async def two_models(party, terms):
    padded = await uploads(party, Ask(terms, 1), [0]) + await uploads(
        party, Ask(terms), EVERYONE[1:]
    )
    return opened(terms, padded, await pads(party, Ask(terms)))


async def retry(party, terms):
    return [(await pads(party, Ask(terms))).tolist() for _ in range(2)]


async def two_cohorts(party, terms):
    await pads(party, Ask(terms))
    await pads(party, Ask(terms), EVERYONE[1:])


async def two_uploads(party, terms):
    for model in (0, 1):
        await uploads(party, Ask(terms, model))


REFUSED = {
    "another sum": two_cohorts,
    "another upload": two_uploads,
    "a sum needs 5": lambda party, terms: pads(party, Ask(terms), [0, 1, 2, 3]),
    "each once": lambda party, terms: pads(party, Ask(terms), [0] * 5),
    "enrolled": lambda party, terms: pads(party, Ask(terms), [*EVERYONE, USERS]),
    "smallest cohort": lambda party, terms: uploads(party, Ask(replace(terms, min_cohort=1))),
    "must carry a cost": lambda party, terms: uploads(party, Ask(replace(terms, rho=0.0))),
    "pass the run's": lambda party, terms: uploads(party, Ask(replace(terms, rho=1.0))),
    "could wrap": lambda party, terms: pads(party, Ask(replace(terms, clip=1 << 31))),
    "entries": lambda party, terms: uploads(party, Ask(replace(terms, length=3))),
}
TRICKS = REFUSED | {trick.__name__: trick for trick in (honest, softer_terms, two_models, retry)}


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
