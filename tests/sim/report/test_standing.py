"""The headline, and its colour."""

import pytest
from msgspec.structs import replace

from tests.sim.report.summaries import judged, summary
from veilmesh.sim.report import standing
from veilmesh.sim.results import summary as result

SCORES = {"global_mean": 1.0, "own_mean": 0.9, "central_mf": 0.8}


@pytest.mark.parametrize(
    ("rmse", "margin", "tone", "said"),
    [
        (0.7, 0.01, "ahead", "better than both sharing no data at all and the baselines tried"),
        (0.79, 0.02, "level", "better than sharing no data at all, and level with the best"),
        (0.81, 0.02, "level", "better than sharing no data at all, and level with the best"),
        (0.85, 0.01, "behind", "better than sharing no data at all, but worse than the best"),
        (0.85, 0.06, "level", "this run shows no gain from sharing."),
        (0.895, 0.001, "useless", "of little use here: it is barely better than sharing"),
        (0.895, 0.01, "useless", "shows no gain here: it is level with sharing"),
        (0.95, 0.01, "useless", "of no use here: it is worse than sharing"),
    ],
)
def test_it_follows_the_intervals(rmse, margin, tone, said):
    shown = judged(rmse, margin, **SCORES)
    assert said in standing.headline(shown)
    assert standing.tone(shown) == tone


def test_it_never_hides_a_loss():
    shown = judged(0.885, **SCORES, mine=0.88)
    assert "worse than both the best baseline without privacy and mine" in standing.headline(shown)
    shown = judged(0.85, 0.06, own_mean=1.0, central_mf=0.8, no_noise=0.84)
    shown.verdicts["no-noise"] = judged(0.85, no_noise=0.84).verdicts["no-noise"]
    assert standing.tone(shown) == "behind", "a clear loss counts, though a larger gap is unclear"


def test_a_lucky_draw_of_noise_is_no_win_over_the_exact_method():
    shown = judged(0.7, **SCORES, no_noise=0.72)
    assert "level with the best baseline without privacy" in standing.headline(shown)
    assert standing.tone(shown) == "level"
    assert "cannot show a cost from the noise" in standing.price_of_noise(shown)


def test_a_level_result_says_how_much_the_noise_may_still_cost():
    assert "a cost of up to 0.110" in standing.price_of_noise(judged(0.81, 0.1, no_noise=0.8))
    assert "up to" not in standing.price_of_noise(judged(0.8, 0, no_noise=0.8))


def test_lost_users_and_no_guarantee_are_never_green():
    shown = judged(0.7, **SCORES)
    lost = replace(shown, scored=result.Scored(unit="user", count=9, lost=1, with_lost=0.8))
    bare = replace(shown, privacy=replace(shown.privacy, guarantee="none"))
    assert (standing.tone(lost), standing.tone(bare)) == ("behind", "level")
    assert standing.headline(bare).startswith("cdmf, run here with no privacy guarantee, is")


def test_an_organisation_needs_no_partner_for_a_central_baseline():
    shown = judged(0.85, a_alone=0.9, central_ease=0.8)
    shown = replace(shown, terminals=replace(shown.terminals, organisations=True))
    assert "worse than what A can do without its partner" in standing.headline(shown)


def test_an_early_result_is_judged_by_its_figures_and_says_so():
    early = summary(baselines={"random": {"recall@10": 0.01}})
    assert standing.headline(early) == "cdmf is better than picking at random."
    assert "no intervals" in standing.caveat(early)


@pytest.mark.parametrize(("epsilon", "tone"), [(4, "ahead"), (50, "level")])
def test_a_win_at_a_huge_epsilon_is_not_shown_as_privacy_for_free(epsilon, tone):
    shown = judged(0.7, **SCORES)
    shown = replace(shown, privacy=replace(shown.privacy, guarantee="ldp", epsilon=epsilon))
    assert standing.tone(shown) == tone
    assert ("promises next to nothing" in standing.headline(shown)) == (tone == "level")
