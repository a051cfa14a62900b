"""The verdict on a defence, from made-up pairs of runs."""

import msgspec
import pytest

from tests.sim.report.summaries import summary
from tests.support import ROOT
from veilmesh.sim.experiment.damage import paired_damage
from veilmesh.sim.experiment.defence import judge
from veilmesh.sim.report.page import render_page
from veilmesh.sim.results.attack import Attack, Attacker, Damage, Figures
from veilmesh.sim.results.summary import Scored
from veilmesh.sim.tasks.base import Scores
from veilmesh.sim.tasks.uncertainty import Score


def judged(
    loss=0.0, margin=0.01, *, metric="ami", score=0.5, floor=0.0, seed=1, scored=True,
    caught=("liar",), attacker=None, before=None, after=None,
):  # fmt: skip
    def figures(value, more):
        return Figures(
            quality={metric: value}, epsilon=1, finished=50, wire_bytes=1, network_s=1,
            peak_rss_bytes=None, **more or {},
        )  # fmt: skip

    change = loss if metric == "rmse" else -loss
    damage = Damage(
        metric=metric, difference=change, ci_low=change - margin, ci_high=change + margin,
        verdict="worse" if loss > margin else "level", unit="user", count=50,
    )  # fmt: skip
    liar = {"name": "lies", "role": "terminal", "share": 0.1, "users": ["liar"], "did": {"lies": 1}}
    attack = Attack(
        adversaries=[Attacker(**liar | (attacker or {}))], did={}, caught=list(caught),
        clean=figures(score, before), attacked=figures(score + change, after),
        damage=damage if scored else None, same_output=False, detected={}, hostile_left_out=0,
        honest_left_out=0, new_notes=[],
    )  # fmt: skip
    clean = summary(seed=seed, quality={metric: score}, baselines={"random": {metric: floor}})
    return judge(attack, clean)


@pytest.mark.parametrize(
    ("case", "defence", "words"),
    [
        ({"loss": 0.005}, "held", "no damage shows beyond chance"),
        ({"loss": 0.02}, "partly held", "caught 1 of 1 hostile user, but AMI fell from 0.500"),
        ({"loss": 0.02, "caught": []}, "partly held", "to 0.480 (4% of what the protocol gains)"),
        ({"loss": 0.02, "seed": None}, "unclear", "without --seed"),
        ({"caught": []}, "harmless", "nobody was caught"),
        ({"loss": 0.03}, "partly held", "AMI fell from 0.500 to 0.470"),
        ({"loss": 0.1}, "failed", "AMI fell from 0.500 to 0.400"),
        ({"loss": 0.03, "metric": "rmse", "floor": 0.55}, "failed", "RMSE rose from 0.500"),
        ({"loss": 0.1, "margin": 0.2}, "unclear", "50 users cannot rule out a loss of 0.300"),
        ({"loss": 0.1, "seed": None}, "unclear", "without --seed"),
        ({"loss": 0.4, "seed": None}, "failed", "fell"),
        ({"score": 0.0}, "unclear", "no use even without the attack"),
        ({"scored": False}, "unclear", "nobody was scored"),
        ({"attacker": {"did": {}}}, "unclear", "lies counted no hostile act"),
        ({"attacker": {"did": {}}, "loss": 0.4}, "failed", "fell"),
        ({"attacker": {"role": "collector"}}, "unclear", "what lies learnt is not measured"),
        ({"attacker": {"role": "collector", "obtained": {"secrets": 0}}}, "held", "held"),
        ({"attacker": {"obtained": {"secrets": 2}}}, "failed", "(secrets: 2)"),
        ({"after": {"honest_set_aside": 2}}, "partly held", "2 honest users got set aside"),
        ({"before": {"honest_set_aside": 2}, "after": {"honest_set_aside": 2}}, "held", "held"),
        ({"after": {"honest_unfinished": 20}}, "failed", "20 honest users did not finish"),
    ],
)
def test_a_verdict_says_no_more_than_the_runs_show(case, defence, words):
    found, sentence = judged(**case)
    assert (found, words in sentence) == (defence, True), sentence


def test_damage_pairs_each_user_with_themselves():
    def scores(users, loss):
        own = {"recall": Score.mean([user / 20 - loss for user in users])}
        return Scores(own=own, users=list(map(str, users)), scored=Scored(unit="user", count=0))

    damage = paired_damage(scores(range(20), 0), scores(range(19, 4, -1), 0.01))
    assert (damage.count, damage.verdict) == (15, "worse")
    assert damage.ci_low == pytest.approx(-0.01) == damage.ci_high
    assert paired_damage(scores(range(5), 0), scores(range(5, 9), 0)) is None


def test_an_attack_stored_by_the_first_release_opens_and_is_not_judged():
    stored = (ROOT / "tests/formats/v1/attacked-run.json").read_text()
    attack = msgspec.json.decode(stored, type=Attack)
    page = render_page(summary(attack=attack))
    assert f"bits flipped: {attack.did['bits flipped']}" in page
    assert "Not known" in page
    assert "The defence" not in page
