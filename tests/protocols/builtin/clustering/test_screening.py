"""Liars are set aside, and honest users who resemble them are not."""

import numpy as np
import pytest

from tests.support import PUBLIC_DATA, needs_public_data
from veilmesh.protocols.builtin.clustering import screening
from veilmesh.protocols.builtin.clustering.core import Core
from veilmesh.protocols.builtin.clustering.noise import flip_chance
from veilmesh.protocols.builtin.clustering.queries import Arcs
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.attacks.context import AttackContext, Dataset

USERS = np.arange(500)
COMMUNITY = USERS % 10
FEW = USERS < 25


def reports(rewrite=None, epsilon=4.0):
    random = np.random.default_rng(0)
    true = random.random((500, 500)) < np.where(COMMUNITY[:, None] == COMMUNITY, 0.3, 0.01)
    if rewrite:
        rewrite(true, random)
    noisy = true ^ (random.random(true.shape) < flip_chance(epsilon))
    return Arcs(USERS, USERS, *noisy.nonzero(), epsilon)


def ring(true, random):
    true[FEW] = FEW | (random.random(500) < 0.08)


def babble(true, random):
    true[FEW] = random.random((25, 500)) < 0.5


def announce(true, random):
    true[:, USERS < 50] = False
    true[:50] = COMMUNITY[:50, None] == COMMUNITY


def communities_without(rows):
    return Core(USERS[~rows], np.eye(10)[COMMUNITY[~rows]], 0.7, has_signal=True)


@pytest.mark.parametrize("epsilon", [0.5, 4.0, 1000.0])
def test_honest_rows_are_not_suspected(epsilon):
    assert not screening.suspects(reports(epsilon=epsilon), undirected=False).any()


@pytest.mark.parametrize("lie", [ring, babble])
def test_liars_are_suspected_and_not_cleared(lie):
    arcs = reports(lie)
    found = screening.suspects(arcs, undirected=False)
    assert found.tolist() == FEW.tolist()
    assert not screening.loyal(arcs, communities_without(found))[FEW].any()


def test_those_who_only_send_to_their_own_community_are_cleared():
    arcs = reports(announce)
    found = screening.suspects(arcs, undirected=False)
    assert found.sum() > 25
    cleared = screening.loyal(arcs, communities_without(found))
    assert not screening.suspects(arcs, False, cleared).any()


def test_a_degree_that_its_own_row_belies_is_a_boast():
    degree = np.full(500, 20.0)
    assert not screening.boasts(reports(), degree).any()
    assert screening.boasts(reports(), np.where(FEW, 499, degree)).tolist() == FEW.tolist()


@pytest.mark.parametrize("claim", [-1500, 2000])
def test_wild_claims_do_not_carry_the_mean_degree(claim):
    noisy = 10 + np.random.default_rng(0).laplace(0, 10, 500)
    assert 7 < screening.mean_degree(np.where(FEW, claim, noisy)) < 13
    assert screening.mean_degree(noisy) == noisy.mean()


def test_wild_counts_are_left_out_only_when_they_matter():
    counts, degree = np.ones((500, 4)), np.full(500, 5.0)
    counts[0, 0] = 40
    assert screening.credible_counts(counts, degree, 3.0).all()
    counts[FEW, 0] = 40
    assert screening.credible_counts(counts, degree, 3.0).tolist() == (~FEW).tolist()


@pytest.mark.wide
def test_a_run_withstands_liars_only_with_screening_and_a_clean_one_is_unchanged(tmp_path):
    context = AttackContext(tmp_path)
    data = context.graph(300, communities=10, degree=12.0, mixing=0.3)
    clean = context.play("dgc-ldp", data)
    assert clean.published == context.play("dgc-ldp", data, screen=False).published
    liars = "fake-degree:0.1,fake-edges:0.1"
    screened = context.play("dgc-ldp", data, adversary=liars)
    believed = context.play("dgc-ldp", data, adversary=liars, screen=False)
    assert believed.quality["ami"] < 0.6 * clean.quality["ami"] < 0.7 * screened.quality["ami"]
    assert "reports of 30 of 300 terminals were set aside" in screened.reports.outcome.notes[0]
    assert not screened.reports.outcome.absences  # every lie was well formed


def test_liars_about_arcs_need_a_graph(tmp_path):
    context = AttackContext(tmp_path)
    with pytest.raises(InputError, match="does not apply to dp-bias"):
        context.prepare("dp-bias", context.ratings(), adversary="fake-edges")


@pytest.mark.wide
@needs_public_data
def test_departments_are_found_in_real_email_among_liars(tmp_path):
    folder = PUBLIC_DATA / "graphs" / "email-eu-core"
    data = Dataset(folder / "edges.txt", {"labels": folder / "labels.txt"})
    trial = AttackContext(tmp_path, seed=1).play(
        "dgc-ldp", data, adversary="fake-degree,fake-edges"
    )
    assert trial.quality["ami"] > 0.85 * 0.545
