"""Which choices are marked, from made-up results."""

from dataclasses import replace

import pytest

from tests.sim.comparison.made_up import comparison
from veilmesh.protocols.builtin.dpbias import DP_BIAS
from veilmesh.protocols.core import registry
from veilmesh.sim.comparison import choices, table, wording

SUMS = "dp-bias,dp-cooccurrence"


def board(*arguments, **options):
    rows = table.summarise(*comparison(*arguments, **options))
    return choices.board(rows, choices.headlines(rows)[0])


def standings(*arguments, **options):
    return {each.row.label: each.standing for each in board(*arguments, **options).protocols}


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (0.45, 0.3, ["unbeaten", "beaten"]),
        (0.41, 0.4, ["unbeaten", "unbeaten"]),  # within noise
        (0.45, (0.3, {"size": 20_000}), ["unbeaten", "unbeaten"]),
        (0.45, (0.3, {"seconds": 1.0}), ["unbeaten", "unbeaten"]),
        (0.45, (0.3, {"size": 48_000, "seconds": 1.9}), ["unbeaten", "beaten"]),
        (0.41, (0.4, {"size": 20_000}), ["beaten", "unbeaten"]),
        ((0.45, {"claimed_by": "other"}), 0.3, ["unbeaten", "unbeaten"]),
    ],
)
def test_one_beats_another_only_by_a_clear_win_and_no_loss(first, second, expected):
    found = standings(SUMS, {"dp-bias": first, "dp-cooccurrence": second})
    assert [found["dp-bias"], found["dp-cooccurrence"]] == expected


def test_where_lower_is_better():
    figures, baselines = {"dp-bias": 0.7, "fesog epsilon=1": 0.8}, {"own-mean": 0.9}
    figures["dp-bias epsilon=1"] = figures.pop("dp-bias")
    found = standings("dp-bias,fesog", figures, epsilon="1", metric="rmse", baselines=baselines)
    assert found == {"dp-bias epsilon=1": "unbeaten", "fesog epsilon=1": "beaten"}


def test_epsilons_are_compared_within_a_unit_and_never_across():
    made = board("dp-mf,dp-bias", lambda p, _: 0.45 if "mf" in p.label else 0.3, epsilon="1,4")
    assert {each.row.label: each.standing for each in made.protocols} == {
        "dp-mf epsilon=1": "unbeaten",
        "dp-mf epsilon=4": "beaten",
        "dp-bias epsilon=1": "unbeaten",
        "dp-bias epsilon=4": "beaten",
    }
    assert "cannot be compared" in " ".join(wording.caveats(made))


@pytest.mark.parametrize(
    ("trusts", "expected", "shown"),
    [
        (("keyserver",), "beaten", "key server"),
        (("keyserver", "peers"), "unbeaten", "key server, other users"),
        (None, "unbeaten", "not stated"),
    ],
)
def test_a_better_score_does_not_make_up_for_more_trust(monkeypatch, trusts, expected, shown):
    other = replace(
        DP_BIAS, name="other", privacy=lambda s: replace(DP_BIAS.privacy(s), trusts=trusts)
    )
    monkeypatch.setattr(registry, "find", {"dp-bias": DP_BIAS, "other": other}.get)
    better, worse = board("other,dp-bias", {"other": 0.45, "dp-bias": 0.3}).protocols
    assert (worse.standing, wording.trusted(better.row)) == (expected, shown)


def test_every_protocol_of_ours_says_whom_it_trusts():
    ours = [registry.find(name) for name in registry.LOCATIONS]
    assert [p.name for p in ours if p.privacy(p.settings()).trusts is None] == []


@pytest.mark.parametrize(
    ("score", "baselines", "expected"),
    [
        (0.05, {"nearest": 0.2}, "useless"),
        (0.21, {"nearest": 0.2, "central-ease": 0.4}, "useless"),
        (0.21, {"nearest": 0.2, "central-ease": 0.22}, "unproven"),
        (0.26, {"nearest": 0.2, "central-ease": 0.9}, "useless"),
        (0.12, {"random": 0.01, "popularity": 0.3}, "useless"),
        (0.4, {}, "unproven"),
    ],
)
def test_the_cheapest_and_most_private_is_not_marked_if_it_is_of_no_use(score, baselines, expected):
    made = board("dp-bias", {"dp-bias": (score, {"size": 1})}, baselines=baselines)
    assert [each.standing for each in made.protocols] == [expected]
    assert "not a good choice" in wording.headline(made)


def test_no_guarantee_or_a_failed_run_is_never_marked_and_beats_nothing():
    assert standings("cdmf", {"cdmf": 0.45}, plaintext=True) == {"cdmf": "not private"}

    def figures(point, seed):
        return 0.3 if point.label != "dp-bias" else 0.45 if seed else None

    assert standings(SUMS, figures) == {"dp-bias": "failed", "dp-cooccurrence": "unbeaten"}


def test_a_faster_network_is_no_better_choice():
    def figures(point, _):
        return 0.4, {"seconds": 9.0 if point.options.links == "mobile" else 1.0}

    assert set(standings("dp-bias", figures, "links=lan,mobile").values()) == {"unbeaten"}


def test_a_far_lower_score_is_not_as_good_for_being_uncertain():
    def figures(point, seed):
        return 0.45 if point.label != "dp-bias" else ((0.3, 0.45, 0.36)[seed], {"size": 20_000})

    assert set(standings(SUMS, figures).values()) == {"unbeaten"}


def test_a_gap_that_swings_with_the_seed_is_no_win():
    def figures(point, seed):
        return 0.3 if point.label != "dp-bias" else (0.25, 0.5, 0.45)[seed]

    assert "beaten" not in standings(SUMS, figures).values()


def test_a_large_gain_that_two_seeds_cannot_confirm_is_unproven_and_not_useless():
    baselines = {"nearest": 0.05, "central-ease": 0.9}
    found = standings("dp-bias", lambda _, seed: (0.22, 0.38)[seed], seeds=2, baselines=baselines)
    assert found == {"dp-bias": "unproven"}


@pytest.mark.parametrize(
    ("name", "given", "changes", "said"),
    [
        ("dp-bias", {}, {}, None),
        ("dp-bias", {}, {"claimed_by": "other"}, "its author's claim"),
        ("dp-bias", {"epsilon": "50"}, {}, "promises next to nothing"),
        ("fesog", {}, {}, "no epsilon limits"),
    ],
)
def test_a_mark_on_doubtful_privacy_is_qualified_beside_the_headline(name, given, changes, said):
    made = board(name, lambda *_: (0.45, changes), **given)
    assert made.marked
    assert [said in caveat for caveat in wording.caveats(made)] == [True] * bool(said)
