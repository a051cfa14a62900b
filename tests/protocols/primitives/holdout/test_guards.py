"""What a dishonest collector gets from the scoring, and what a split depends on."""

from collections import Counter

import pytest
from msgspec.structs import replace

from tests.harness import variant
from tests.protocols.primitives.holdout.scored import Town
from veilmesh.protocols.builtin.dpbias import DP_BIAS
from veilmesh.protocols.builtin.dpbias.sums import Biases
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError, Refused
from veilmesh.protocols.core.outputs import Items, Profile
from veilmesh.protocols.core.party import KEYSERVER, Step
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.core.ratings import item_model
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.primitives.holdout.roles import STEP, ScoresQuery, terms_of
from veilmesh.protocols.primitives.holdout.scorers import Split, scorer_for
from veilmesh.protocols.primitives.holdout.settings import STEP_NAME, Holdout
from veilmesh.protocols.primitives.secure_sum.messages import PadSum, PadSumQuery, Upload

USUAL = Holdout(share=0.25)
ITEMS = Items(items=[f"i{at:03}" for at in range(200)], courses=[""] * 200, low=1, high=5)


async def _heard(asking):
    try:
        return repr(await asking)
    except Refused as error:
        return f"refused: {error}"


async def prying(party, settings, catalogue):
    """Puts its own questions about scores, and notes each answer."""
    model = await DP_BIAS.role("collector")(party, settings, catalogue)
    scorer = scorer_for(DP_BIAS, settings, catalogue)
    terms = terms_of(USUAL, scorer, len(party.run.users))
    honest = ScoresQuery(terms, scorer.pack(model))
    flat = scorer.pack(item_model(3, [0] * len(catalogue.items)))
    for step, question in [
        (STEP, ScoresQuery(replace(terms, rho=2 * terms.rho), honest.public)),
        (STEP, ScoresQuery(replace(terms, scale=2 * terms.scale), honest.public)),
        (STEP, ScoresQuery(replace(terms, min_cohort=1), honest.public)),
        (Step(1, "ratings"), honest),
        (STEP, honest),
        (STEP, honest),
        (STEP, ScoresQuery(terms, flat)),
        (Step(2, STEP_NAME), honest),
    ]:
        party.note(await _heard(party.request(0, step, question, Upload)))
    alone = PadSumQuery(replace(terms, min_cohort=1), bytes(32), [0])
    party.note(await _heard(party.request(KEYSERVER, STEP, alone, PadSum)))
    return model


PRYING = variant(DP_BIAS, "nosy", f"{__name__}:PRYING", collector=f"{__name__}:prying")


def test_a_collector_gets_one_stored_answer_at_the_signed_price(tmp_path):
    played = Town.of(DP_BIAS, tmp_path, users=8).play(USUAL, protocol=PRYING)
    less_noise, finer, small, elsewhere, first, again, other, later, alone = (
        played.reports.outcome.notes
    )
    for answer in (less_noise, finer, later):
        assert "would pass the run's" in answer
    assert "smallest cohort is 5" in small
    assert "smallest cohort is 5" in alone
    assert "it takes no ScoresQuery" in elsewhere
    assert first.startswith("Upload(")
    assert again == first
    assert "another upload in this round" in other
    assert played.reports.outcome.tally.uploads == 8
    assert played.reports.stats["host-1"].scoring_spent == pytest.approx(1, abs=1e-5)


async def fragile(party, settings, catalogue, rows):
    """Fails, or gives nonsense, on meeting the model: as if its user's rows made it."""
    output = await DP_BIAS.role("terminal")(party, settings, catalogue, rows)
    if party.me == 0:
        raise Refused("it has the item that the collector planted")
    return Profile(items=[], bias=0, factors=[1.0], usual=0) if party.me == 1 else output


async def probing(party, settings, catalogue):
    model = await DP_BIAS.role("collector")(party, settings, catalogue)
    scorer = scorer_for(DP_BIAS, settings, catalogue)
    question = ScoresQuery(terms_of(party.session.holdout, scorer, 8), scorer.pack(model))
    for terminal in range(3):
        await party.request(terminal, STEP, question, Upload)
        again = party.request(terminal, Step(9, "biases"), Biases(item_model(0, [])), Done)
        party.note(await _heard(again))
    return model


FRAGILE = variant(
    DP_BIAS,
    "fragile",
    f"{__name__}:FRAGILE",
    terminal=f"{__name__}:fragile",
    collector=f"{__name__}:probing",
)


def test_a_terminal_that_cannot_score_itself_looks_like_any_other(tmp_path):
    town = Town.of(DP_BIAS, tmp_path, users=8)
    played = town.play(protocol=FRAGILE)
    assert played.reports.outcome.notes == ["Done()"] * 3
    assert played.reports.outcome.tally.uploads == 8
    assert town.means(played).users.value == pytest.approx(6, abs=0.02)


def _scorer(name, **settings):
    protocol = registry.find(name)
    return scorer_for(protocol, protocol.settings(**settings), ITEMS)


@pytest.mark.parametrize(("name", "settings"), [("dp-mf", {}), ("dp-places", {"unit": "place"})])
def test_under_a_smaller_unit_one_more_item_moves_no_other(name, settings):
    scorer, held = _scorer(name, **settings), Counter()
    for seed in range(30):
        random, items = Random.from_seed(seed), ITEMS.items[: seed + 1] * 2
        before = scorer.split({"item": items}, 0.3, random)
        after = scorer.split({"item": ["new", *items]}, 0.3, random)
        for one, other in zip(before, after, strict=True):
            assert one["item"] == [item for item in other["item"] if item != "new"]
        assert not set(before.kept["item"]) & set(before.held["item"])
        held.update(yes=len(before.held["item"]), all=len(items))
    assert held["yes"] / held["all"] == pytest.approx(0.3, abs=0.06)


def test_a_sequence_gives_up_its_end_and_trains_on_nothing_later():
    rows = {"item": list("dabce"), "time": [4, 1, 2, 3, 5], "rating": [5, 5, 1, 5, 1]}
    kept, held = _scorer("dp-transitions").split(rows, 0.2, Random.from_seed(1))
    assert (kept["item"], held["item"]) == (list("abc"), ["d"])


def test_an_activity_log_is_scored_on_the_ratings_that_it_stands_for():
    scorer = _scorer("dp-mf")
    kept, held = ({"user": ["u"], "item": [item], "watched": [1.0]} for item in ("i000", "i001"))
    model = scorer.unpack(scorer.pack(item_model(3, [0] * 200)))
    output = Profile(items=[], bias=4, factors=[], usual=4)
    scores = scorer.scores(output, model, Split(kept, held), Random.from_seed(1))
    assert [scorer.in_units(score) for score in scores] == pytest.approx([1, 0, 0.75, 2])


def test_chance_hits_as_often_as_it_should():
    scorer = _scorer("dp-transitions")
    rows = Split({"item": ITEMS.items[:180]}, {"item": ITEMS.items[-1:]})
    output = Profile(items=[], bias=0, factors=[], usual=0)
    hits = [scorer.scores(output, [], rows, Random.from_seed(seed))[1] for seed in range(400)]
    assert sum(hits) / 400 == pytest.approx(5 / 20, abs=0.06)


@pytest.mark.parametrize(
    ("name", "why"), [("dgc-ldp", "no terminal has an output"), ("mpa-frf", "one organisation")]
)
def test_a_task_with_nothing_to_score_is_refused(name, why):
    with pytest.raises(InputError, match=f"--holdout cannot score {name}: .*{why}"):
        _scorer(name)
