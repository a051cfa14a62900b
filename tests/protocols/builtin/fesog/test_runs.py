"""Honest runs: the numbers, and that no engine, placement or restart changes them."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tests.harness import crash_at_commit
from tests.protocols.builtin.fesog import twin
from tests.protocols.builtin.fesog.village import (
    FRIENDLESS,
    PAPER,
    SECURE,
    SILENT,
    outputs,
    village,
)
from veilmesh.protocols.builtin.fesog import FESOG
from veilmesh.protocols.builtin.fesog.settings import FesogSettings
from veilmesh.protocols.core.outputs import ItemModel
from veilmesh.protocols.runtime.party import NodeParty

VILLAGE = village()
METHODS = {"secure": SECURE, "paper": PAPER, "noised": SECURE | {"epsilon": 50.0}}


@cache
def usual(method):
    return VILLAGE.play(METHODS[method])


@pytest.mark.wide
def test_the_secure_method_matches_its_plaintext_twin():
    expected = twin.secure(VILLAGE, FesogSettings(**SECURE), seed=1)
    assert VILLAGE.predictions(usual("secure")) == pytest.approx(expected, abs=1e-5)
    # The comparison has teeth: friends alone move predictions by far more than its tolerance.
    alone = twin.secure(VILLAGE, FesogSettings(**SECURE, max_friends=0), seed=1)
    assert np.abs(alone - expected).max() > 0.01


def test_the_papers_method_matches_its_plaintext_twin():
    expected = twin.paper(VILLAGE, FesogSettings(**PAPER), seed=1)
    exact = VILLAGE.predictions(VILLAGE.play(PAPER | {"laplace": 0.0}))
    assert exact == pytest.approx(expected, abs=1e-4)
    assert np.abs(VILLAGE.predictions(usual("paper")) - expected).max() > 0.01


@pytest.mark.wide
def test_embeddings_learn_tastes_that_biases_cannot():
    def error(**changes):
        settings = SECURE | {"epochs": 12, "min_raters": 1, "max_items": 24} | changes
        predictions = VILLAGE.predictions(VILLAGE.play(settings))
        errors = [
            predictions[user, item] - (1.5 + 3 * ((item + user) % 2))
            for user, own in enumerate(VILLAGE.ratings)
            for item in range(24)
            if own and item not in own
        ]
        return np.sqrt(np.mean(np.square(errors)))

    assert error(max_embeddings=24) < 0.6 * error(max_embeddings=0)


@pytest.mark.parametrize("method", METHODS)
def test_the_output_is_the_same_on_any_number_of_hosts(method):
    assert outputs(VILLAGE.play(METHODS[method], hosts=5)) == outputs(usual(method))


def test_the_output_is_the_same_over_processes():
    assert outputs(VILLAGE.play(SECURE, engine="processes", hosts=3)) == outputs(usual("secure"))


@pytest.mark.parametrize(
    ("method", "name", "commit"),
    [
        *(("secure", "host-1", commit) for commit in range(3, 10)),
        ("secure", "collector", 7),
        ("secure", "keyserver", 6),
        ("noised", "host-2", 5),
        ("noised", "collector", 6),
        ("paper", "host-1", 2),
        ("paper", "collector", 4),
    ],
)
def test_a_restart_changes_nothing(method, name, commit):
    inject_faults = crash_at_commit(name, commit)
    played = VILLAGE.play(METHODS[method], inject_faults=inject_faults)
    assert inject_faults.happened
    assert not played.missing
    assert outputs(played) == outputs(usual(method))


@pytest.mark.parametrize("method", METHODS)
def test_every_terminal_gets_the_declared_number_of_questions(method):
    asked = sum(timing.asked for timing in usual(method).reports.outcome.rounds)
    settings = FesogSettings(**METHODS[method])
    assert asked == len(VILLAGE.users) * FESOG.questions(settings)
    assert usual(method).meter.work["examples"] == settings.epochs * sum(map(len, VILLAGE.ratings))


@pytest.mark.parametrize("method", METHODS)
def test_users_without_friends_or_ratings_still_get_recommendations(method):
    for user in (FRIENDLESS, SILENT):
        best = usual(method).delivered[VILLAGE.users[user]].items
        assert len(set(best)) == 10
        assert not {VILLAGE.catalogue.items[item] for item in VILLAGE.ratings[user]} & set(best)


def test_a_user_without_ratings_has_no_bias_and_borrows_a_taste_from_friends():
    played = usual("secure")
    profile = played.delivered[VILLAGE.users[SILENT]]
    assert profile.bias == played.published(ItemModel).usual
    assert any(profile.factors)
    assert not any(VILLAGE.play(SECURE | {"max_friends": 0}).delivered["u11"].factors)


def test_predictions_follow_the_scale():
    stretched = replace(
        VILLAGE,
        catalogue=type(VILLAGE.catalogue)(
            items=VILLAGE.catalogue.items, courses=VILLAGE.catalogue.courses, low=0.0, high=100.0
        ),
        ratings=[{i: 25 * (r - 1) for i, r in own.items()} for own in VILLAGE.ratings],
    )
    expected = 25 * (VILLAGE.predictions(usual("secure")) - 1)
    assert stretched.predictions(stretched.play(SECURE)) == pytest.approx(expected, abs=1e-3)


def test_under_an_epsilon_peers_are_silent_and_ledgers_show_all_of_it():
    played = usual("noised")
    assert "Embedding" in usual("secure").meter.by_type
    assert not {"WantEmbedding", "Embedding"} & set(played.meter.by_type)
    assert "Friends play no part" in played.reports.outcome.notes[0]
    for host in ("host-1", "host-2"):
        assert played.reports.stats[host].most_spent == pytest.approx(50, rel=1e-4)


def test_noise_that_drowns_the_census_leaves_a_finite_model_of_no_item():
    played = VILLAGE.play({"epsilon": 0.01, "epochs": 2})
    assert "the 0 most popular" in played.reports.outcome.notes[-1]
    assert np.isfinite(VILLAGE.predictions(played)).all()


@pytest.mark.parametrize("settings", [SECURE, PAPER], ids=["secure", "paper"])
def test_ranking_is_offloaded_so_that_a_large_catalogue_stops_no_heartbeat(monkeypatch, settings):
    offloaded, offload = [], NodeParty.offload

    async def spy(party, work, cost):
        offloaded.append(await offload(party, work, cost))
        return offloaded[-1]

    monkeypatch.setattr(NodeParty, "offload", spy)
    profiles = VILLAGE.play(settings).delivered.values()
    assert len(profiles) == 12
    assert all(profile in offloaded for profile in profiles)
