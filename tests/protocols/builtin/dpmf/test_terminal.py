"""The real terminal, against a collector that asks whatever a test tells it to."""

import math

import numpy as np
import pytest

from tests.harness import crash, play, table_of, variant
from veilmesh.protocols.builtin.dpmf import DP_MF, DpmfSettings
from veilmesh.protocols.builtin.dpmf.messages import (
    ErrorsQuery,
    ErrorsReport,
    Portion,
    RatingsQuery,
    RatingsReport,
    Trained,
)
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.outputs import Items, Profile
from veilmesh.protocols.core.party import Step
from veilmesh.protocols.core.ratings import item_model
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.primitives.privacy.bounded import STEPS

SCRIPTED = variant(DP_MF, "scripted-mf", f"{__name__}:SCRIPTED", collector=f"{__name__}:scripted")
RESTART = "restart"  # in a script: wait while the terminal's host is killed and started again
EXACT = 1e6
MANY = 3000
script, replies = [], []


async def scripted(party, settings, catalogue):
    for number, query in enumerate(script):
        if query is RESTART:
            await party.offload(lambda: None, cost=10)
            continue
        expect = {RatingsQuery: RatingsReport, ErrorsQuery: ErrorsReport}.get(type(query), Done)
        try:
            replies.append(await party.request(0, Step(number, "ask"), query, expect))
        except Refused as refusal:
            replies.append(str(refusal))


def ask(*queries, rating=(1, 5, 3), item=None, listed=4, columns=None, **settings):
    """The replies, with refusals as text; the ledger's entry; and the terminal's own output."""
    script[:], replies[:] = queries, []
    names = [f"i{number:04}" for number in range(max(listed, len(rating)))]
    item = item or names[: len(rating)]
    played = play(
        SCRIPTED,
        DpmfSettings(**settings),
        table_of(user=["ann"] * len(item), item=item, **(columns or {"rating": list(rating)})),
        ["ann"],
        catalogue=Items(items=names, courses=[""] * len(names), low=1, high=5),
        delivered=Profile,
        inject_faults=crash("host-1", at=5) if RESTART in queries else None,
    )
    spent = played.reports.stats["host-1"].most_spent
    return list(replies), spent, played.delivered.get("ann")


def trained(usual=3.0, biases=(0, 0, 0, 0), rank=3):
    return Trained(item_model(usual, biases, np.zeros((len(biases), rank))))


def test_ratings_are_clamped_and_the_last_wins_and_unlisted_items_stay_home():
    item = ["i0002", "i0000", "secret", "i0001", "i0002"]
    [report], *_ = ask(RatingsQuery(), rating=(1, 99, 4, -7, 3), item=item, epsilon=EXACT)
    assert report == RatingsReport([0, 1, 2], [STEPS, 0, STEPS // 2])


def test_activity_becomes_ratings_on_the_terminal():
    columns = {"views": [5, 1, None], "watched": [0.4, None, None]}
    [report], *_ = ask(RatingsQuery(), columns=columns, epsilon=EXACT)
    assert report == RatingsReport([0, 1], [round(STEPS * 3 / 6), round(STEPS / 5)])


def test_asking_again_gives_nothing_new_even_after_a_restart():
    found, spent, _ = ask(RatingsQuery(), RatingsQuery(), RESTART, RatingsQuery(), rating=[3] * 50)
    assert found[0] == found[1] == found[2]
    assert len(set(found[0].values)) > 5
    assert spent == 1


def test_an_input_run_sends_no_errors_and_a_gradient_run_no_ratings():
    [refusal], spent, _ = ask(ErrorsQuery(0, [3, 3, 3]))
    assert ("no budget" in refusal, spent) == (True, 0)
    [report], spent, _ = ask(RatingsQuery(), perturb="gradient")
    assert (report, spent) == (RatingsReport([0, 1, 2], []), 0)


def test_each_epoch_is_answered_for_one_question_and_no_epoch_is_added():
    def errors(epoch, prediction=3):
        return ErrorsQuery(epoch, [prediction] * 50)

    queries = [errors(1), RESTART, errors(1, 4), errors(1), errors(4), errors(-1), errors(3)]
    found, spent, _ = ask(*queries, rating=[3] * 50, perturb="gradient", epochs=4, epsilon=2)
    assert [isinstance(reply, str) for reply in found] == [False, True, False, True, True, False]
    assert found[0] == found[2] != found[5]
    assert spent == 1


def test_the_noise_of_an_epoch_is_for_its_share_of_epsilon_whatever_the_predictions():
    """Wild predictions pin every error to the clip, and gain nothing more."""
    queries = [ErrorsQuery(0, [-1e30] * MANY), ErrorsQuery(1, [1e30] * MANY)]
    found, spent, _ = ask(*queries, rating=[3] * MANY, perturb="gradient", epochs=2, epsilon=2)
    high, low = (np.mean(np.array(report.errors) == STEPS) for report in found)
    assert math.log(high / low) == pytest.approx(1, abs=0.15)
    assert spent == 2


def test_input_noise_is_for_epsilon_over_the_whole_scale():
    [report], *_ = ask(RatingsQuery(), rating=[5, 1] * MANY, epsilon=1.5)
    high, low = (np.array(report.values) == STEPS).reshape(-1, 2).mean(axis=0)
    assert math.log(high / low) == pytest.approx(1.5, abs=0.15)


def test_malformed_questions_are_refused_free_of_charge():
    found, spent, profile = ask(
        ErrorsQuery(0, [3, math.nan, 3]),
        ErrorsQuery(0, [3, math.inf, 3]),
        ErrorsQuery(0, [3, 3]),
        Portion(0, [0, 0], []),
        Portion(0, [0, 0, 0], [4]),
        Portion(0, [0, 0, 0], [3] * 4),
        trained(biases=(0, 0, 0)),
        trained(biases=(0, math.nan, 0, 0)),
        trained(usual=math.inf),
        trained(usual=1e20),
        trained(rank=2),
        perturb="gradient",
    )
    assert all(isinstance(reply, str) and "internal" not in reply for reply in found), found
    assert (spent, profile) == (0, None)


@pytest.mark.parametrize(("refit", "bias"), [(True, 3 + 3 * 2 / (3 + 4)), (False, 2)])
def test_the_refit_uses_exact_ratings_and_costs_and_sends_nothing(refit, bias):
    portion = Portion(2, [0, 0, 0], [])
    found, spent, profile = ask(portion, trained(), RESTART, rating=(5, 5, 5), refit=refit)
    assert (found, spent) == ([Done(), Done()], 0)
    assert profile.bias == pytest.approx(bias)
    assert profile.items == ["i0003"]
