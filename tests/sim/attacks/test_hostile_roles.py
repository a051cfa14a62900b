"""The rows for poison and for a hostile collector hold, and their controls succeed."""

import pkgutil
from functools import partial

import pytest

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.party import COLLECTOR, KEYSERVER, KEYSERVERS
from veilmesh.sim.attacks import ATTACKS
from veilmesh.sim.attacks.collector.collusion import Watched
from veilmesh.sim.attacks.context import AttackContext
from veilmesh.sim.attacks.table import verdict

pytestmark = pytest.mark.plain_links

QUICK = ["overspend", "re-ask", "both-ends", "small-cohort", "swap-key", "lower-noise", "collusion"]
SLOW = ["difference", "poison", "fake-degree", "fake-edges"]


@pytest.mark.parametrize(
    "name", [*QUICK, *(pytest.param(name, marks=pytest.mark.long) for name in SLOW)]
)
def test_a_row_holds_and_its_control_succeeds(name, tmp_path):
    findings = list(pkgutil.resolve_name(ATTACKS[name][0])(AttackContext(tmp_path)))
    assert findings
    assert [each for each in findings if verdict(each) not in ("holds", "known leak")] == []


def test_without_proofs_a_sum_that_no_honest_cohort_could_give_ends_the_run(tmp_path):
    context = AttackContext(tmp_path)
    data = context.ratings(30)
    play = partial(context.play, "dp-bias", data, no_proofs=True)
    assert "round 1) overflowed" in play(adversary="poison").failure
    assert (
        play(adversary="subtle-poison", epsilon=100).quality["rmse"]
        > play(epsilon=100).quality["rmse"]
    )


def test_without_its_noise_an_honest_collector_protects_nobody(tmp_path):
    context = AttackContext(tmp_path)
    run = Watched(context, context.prepare("dp-bias", context.ratings(30), keyservers=2)[1])
    assert abs(run.error(KEYSERVERS[:2])).max() < 1e-3 < 1 < run.error([COLLECTOR, KEYSERVER]).std()


@pytest.mark.parametrize("name", ["small-cohort", "difference"])
def test_every_key_server_refuses_a_hostile_collector(name, tmp_path):
    context = AttackContext(tmp_path)
    trial = context.play("dp-bias", context.ratings(30), adversary=name, keyservers=2)
    assert trial.failure is None
    assert trial.evidence.did == {"hostile questions refused": 8 if name == "small-cohort" else 2}


@pytest.mark.parametrize("protocol", ["dp-bias", "dp-mf"])
def test_invalid_answers_cost_only_their_senders(protocol, tmp_path):
    context = AttackContext(tmp_path)
    trial = context.play(
        protocol, context.ratings(30), adversary="invalid-poison", terminals=[3, 7]
    )
    assert sorted(trial.reports.outcome.absences) == [3, 7]


def test_a_second_opening_is_refused_between_real_processes(tmp_path):
    context = AttackContext(tmp_path)
    trial = context.play("dp-bias", context.ratings(30), adversary="difference", engine="processes")
    assert trial.failure is None
    assert trial.evidence.did == {"hostile questions refused": 1}


@pytest.mark.parametrize(
    ("protocol", "adversary", "why"),
    [
        ("dp-mf", "small-cohort", "no secure sum"),
        ("dp-bias", "swap-key", "never call each other"),
        ("dp-bias", "difference-of-epochs", "two epochs of fesog"),
        ("dp-bias", "overspend:0.5", "takes no share"),
    ],
)
def test_a_misplaced_adversary_is_bad_input(protocol, adversary, why, tmp_path):
    context = AttackContext(tmp_path)
    with pytest.raises(InputError, match=why):
        context.prepare(protocol, context.ratings(30), adversary=adversary)
