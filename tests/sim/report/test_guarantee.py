"""Each kind of guarantee has its own sentence, and a plug-in's is a claim."""

import dataclasses

import pandas
import pytest

from tests.sim.report.summaries import summary
from veilmesh.protocols.builtin.dpbias import DP_BIAS
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.outputs import Profile
from veilmesh.protocols.core.ratings import item_model
from veilmesh.sim import RunFailed, run
from veilmesh.sim.report import guarantee
from veilmesh.sim.results.summary import PrivacySpent


def under(kind, epsilon=None, delta=None, **more):
    spent = PrivacySpent(guarantee=kind, unit="it", epsilon=epsilon, delta=delta, leaks=[], **more)
    return summary(privacy=spent)


@pytest.mark.parametrize(
    ("shown", "said"),
    [
        (under("edge-ldp", 1), "changing it makes anything that terminals report at most 2.7"),
        (under("central-dp", 1, 1e-5), "adding or removing it makes any published total or model"),
        (under("other", 1), "changing it makes any outcome"),
        (under("paillier"), "Paillier encryption protects it, except"),
        (under("none"), "no formal privacy guarantee."),
        (under("none", weaknesses=["plaintext"]), "guarantee: nothing was encrypted."),
        (under("ldp", 0), "no guarantee: it declared a budget, and charged nothing"),
    ],
)
def test_each_kind_has_its_own_sentence(shown, said):
    assert said in guarantee.sentence(shown)


@pytest.mark.parametrize(
    ("epsilon", "delta", "said"), [(1, 0, "73.2%"), (1, 0.5, "86.6%"), (1000, 0, "next to nothing")]
)
def test_the_odds_are_rounded_against_the_guarantee(epsilon, delta, said):
    assert said in guarantee.odds(under("x", epsilon, delta))


def test_no_odds_are_given_on_an_empty_ledger_or_a_strangers_word():
    for shown in (under("edge-ldp", 0), under("edge-ldp", 1, claimed_by="theirs")):
        assert (guarantee.odds(shown), guarantee.means(shown)) == (None, None)


async def free_terminal(party, settings, catalogue, rows):
    await party.serve()
    return Profile(items=[], bias=3, factors=[], usual=3)


async def idle_collector(party, settings, catalogue):
    return item_model(3, [0] * len(catalogue.items))


THEIRS = dataclasses.replace(DP_BIAS, name="theirs")
FREE = dataclasses.replace(
    THEIRS, terminal=f"{__name__}:free_terminal", collector=f"{__name__}:idle_collector"
)
TABLE = pandas.DataFrame({"user": range(6), "item": "a", "rating": range(6)})


def test_a_run_names_whose_claim_its_guarantee_is(tmp_path):
    assert run("dp-bias", TABLE, engine="virtual").summary.privacy.claimed_by == "veilmesh"
    with registry.registered("theirs", f"{__name__}:THEIRS"):
        result = run("theirs", TABLE, engine="virtual", out=tmp_path)
    assert result.report == (tmp_path / "report.html").read_text()
    assert "Finished on" in result.report
    assert result.summary.privacy.claimed_by == "tests"
    assert "Its author, tests, claims this" in result.report
    assert "theirs, whose privacy is its author’s claim," in result.report


def test_a_run_that_declares_a_budget_and_charges_nothing_fails():
    with (
        registry.registered("theirs", f"{__name__}:FREE"),
        pytest.raises(RunFailed, match="no terminal charged its ledger"),
    ):
        run("theirs", TABLE, engine="virtual")


@pytest.mark.parametrize(
    ("epsilon", "factor"), [(0.001, "1.00101"), (0.04, "1.0409"), (1, "2.72"), (8, "2,981")]
)
def test_the_factor_is_rounded_up_and_never_to_one(epsilon, factor):
    assert f"at most {factor} times" in guarantee.sentence(under("ldp", epsilon))
