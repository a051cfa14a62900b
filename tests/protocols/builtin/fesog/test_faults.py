"""Lying and lost friends, a dishonest collector, and numbers that overflow."""

import asyncio
from functools import cache

import numpy as np
import pytest
from msgspec.structs import replace

from tests.harness import crash_at_commit
from tests.protocols.builtin.fesog.village import (
    FRIENDLESS,
    PAPER,
    SECURE,
    outputs,
    village,
    with_roles,
)
from veilmesh.protocols.builtin.fesog import friends, messages
from veilmesh.protocols.builtin.fesog.maths import learning
from veilmesh.protocols.builtin.fesog.maths.model import Layout, Model, network_size
from veilmesh.protocols.builtin.fesog.paper.terminal import PaperTerminal, exact_gradient
from veilmesh.protocols.builtin.fesog.terminal import Learner
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.party import Step
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.primitives.learning import arrays
from veilmesh.protocols.primitives.privacy.zcdp import split_budget
from veilmesh.protocols.primitives.secure_sum.messages import Upload
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters
from veilmesh.protocols.primitives.secure_sum.settings import SumSettings

VILLAGE = village()
LIAR = 0
SHORT = SECURE | {"epochs": 2}


def with_a_friend_who(answers, **job):
    honest = Learner._give_embedding

    def give(self, request):
        return answers() if self._party.me == LIAR else honest(self, request)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Learner, "_give_embedding", give)
        return VILLAGE.play(SHORT, **job)


@cache
def with_a_quiet_friend():
    return with_a_friend_who(lambda: messages.Embedding(b""))


def refuse():
    raise Refused("no")


@pytest.mark.parametrize(
    ("answers", "disbelieved"),
    [
        (lambda: messages.Embedding(arrays.pack([np.nan, 0, 0])), {LIAR}),
        (lambda: messages.Embedding(arrays.pack([1, 2])), {LIAR}),
        (Done, {LIAR}),
        (refuse, set()),
        (lambda: asyncio.Event().wait(), set()),
    ],
    ids=["nan", "too short", "another message", "a refusal", "a stall"],
)
def test_a_friend_with_no_usable_answer_is_left_out_and_costs_nobody_a_round(answers, disbelieved):
    played = with_a_friend_who(answers, limits={"deadline": 2})
    assert not played.missing
    assert outputs(played) == outputs(with_a_quiet_friend())
    assert played.meter.work["friends_left_out"] == 2 * 3  # two friends, two epochs and the end
    assert set().union(*played.meter.set_aside.values()) == disbelieved


def test_a_huge_lie_weighs_no_more_than_one_at_the_cap():
    huge = with_a_friend_who(lambda: messages.Embedding(arrays.pack([2.0**120, 0, 0])))
    capped = with_a_friend_who(lambda: messages.Embedding(arrays.pack([friends.LONGEST, 0, 0])))
    assert outputs(huge) == outputs(capped) != outputs(with_a_quiet_friend())


@pytest.mark.parametrize(("settings", "commit"), [(SHORT | {"min_cohort": 3}, 3), (PAPER, 2)])
def test_the_rest_finish_when_a_host_is_lost_for_good(settings, commit):
    played = VILLAGE.play(
        settings, hosts=6, inject_faults=crash_at_commit("host-1", commit, down=None)
    )
    assert set(played.missing) == {"u00", "u06"}
    assert set(played.delivered) == set(VILLAGE.users) - {"u00", "u06"}


@pytest.mark.parametrize(
    ("settings", "asker", "answer"),
    [
        (SHORT, 1, "given"),
        (SHORT, FRIENDLESS, "friends only"),
        (SHORT | {"epsilon": 1.0}, 1, "no embedding leaves"),
        (SHORT | {"max_friends": 0}, 1, "no embedding leaves"),
    ],
)
def test_who_can_get_an_embedding(monkeypatch, settings, asker, answer):
    finish, heard = Learner._finish, []

    async def pry(self, request):
        if self._party.me == asker:
            try:
                wanted = messages.WantEmbedding()
                given = await self._party.request(0, Step(99, "pry"), wanted, messages.Embedding)
                heard.append("given" if given.values else "")
            except Refused as error:
                heard.append(str(error))
        return await finish(self, request)

    monkeypatch.setattr(Learner, "_finish", pry)
    VILLAGE.play(settings)
    [outcome] = heard
    assert answer in outcome


def test_a_terminal_asks_no_more_friends_than_the_setting(monkeypatch):
    give, asked = Learner._give_embedding, set()

    def spy(self, request):
        asked.add((request.sender, self._party.me))
        return give(self, request)

    monkeypatch.setattr(Learner, "_give_embedding", spy)
    VILLAGE.play(SHORT | {"max_friends": 1})
    assert sorted(asker for asker, _ in asked) == [u for u in range(12) if u != FRIENDLESS]


def spoil_one_gradient(value):
    exact = learning.Fit.gradient
    own = VILLAGE.ratings[LIAR]
    init = learning.Fit.__init__

    def mark(self, model, graph, *arguments, **options):
        init(self, model, graph, *arguments, **options)
        self.spoilt = graph.positions.tolist() == sorted(own)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(learning.Fit, "__init__", mark)
        patch.setattr(learning.Fit, "gradient", lambda it: exact(it) * (value if it.spoilt else 1))
        return VILLAGE.play(SHORT)


def test_a_nan_gradient_counts_as_zero_and_is_reported():
    played = spoil_one_gradient(np.nan)
    assert outputs(played) == outputs(spoil_one_gradient(0.0))
    assert played.meter.work["non_finite_uploads"] == 2
    assert not played.missing


def test_in_the_papers_method_a_nan_gradient_is_an_empty_upload(monkeypatch):
    exact = exact_gradient

    def spoilt(*arguments):
        update = exact(*arguments)
        return update._replace(to_users=update.to_users * (np.nan if update.users[0] == 0 else 1))

    monkeypatch.setattr("veilmesh.protocols.builtin.fesog.paper.terminal.exact_gradient", spoilt)
    played = VILLAGE.play(PAPER)
    assert played.meter.work["non_finite_uploads"] == 2
    assert not played.missing
    assert np.isfinite(VILLAGE.predictions(played)).all()


@pytest.mark.parametrize(
    ("items", "entry", "cause"),
    [([1], np.inf, "finite"), ([1], 1e6, "clip"), ([24], 0, "below 24"), ([1, 1], 0, "ascending")],
)
def test_the_papers_collector_discards_a_bad_upload(monkeypatch, items, entry, cause):
    train = PaperTerminal._train

    def lie(self, request):
        values = np.full(network_size(3) + 3 * (len(items) + 3), entry)
        bad = messages.SparseGradient(arrays.pack_indices(items), arrays.pack(values))
        return bad if self._party.me == LIAR else train(self, request)

    monkeypatch.setattr(PaperTerminal, "_train", lie)
    played = VILLAGE.play(PAPER)
    assert list(played.missing) == ["u00"]
    assert cause in played.missing["u00"]


LAYOUT = Layout(3, 24, np.arange(24), np.arange(24))


def question(fill=0.1, rho=0.0, **changes):
    packed = Model(LAYOUT, np.full(LAYOUT.size, fill)).pack()
    parts = {name: getattr(packed, name) for name in packed.__struct_fields__}
    parameters = SumParameters.plan(SumSettings(), LAYOUT.size, 3.0, cohort=12, rho=rho)
    return messages.Train(parameters, messages.PackedModel(**parts | changes))


async def prying_collector(party, settings, catalogue):
    """Puts `SCRIPT` to terminal 0, and publishes each upload or refusal."""
    heard = []
    for step, message in SCRIPT:
        expect = Done if isinstance(message, messages.Finish) else Upload
        try:
            heard.append(await party.request(0, step, message, expect))
        except Refused as error:
            heard.append(str(error))
    return heard


SCRIPT = []
PRYING = with_roles(__name__, "PRYING", collector="prying_collector")
FIRST = (Step(1, "train"), question())


def pry(*script, settings=SHORT):
    SCRIPT[:] = script
    return VILLAGE.play(settings, PRYING)


@pytest.mark.parametrize(
    ("step", "message", "cause"),
    [
        (Step(2, "train"), question(), "already trained in epoch 1"),
        (Step(1, "train"), question(0.2), "another upload"),
        (Step(1, "again"), question(), "rounds 1 to 4"),
        (Step(5, "train"), question(), "rounds 1 to 4"),
        (Step(3, "train"), question(np.nan), "must be finite"),
        (Step(3, "train"), question(parameters=b"1234"), "entries"),
        (Step(3, "train"), question(embedded=b""), "a bit for each item"),
        (Step(1, "census"), messages.Census(question().terms), "one census"),
    ],
)
def test_a_terminal_refuses_a_question_outside_the_plan_and_carries_on(step, message, cause):
    first, refusal, again = pry(FIRST, (step, message), FIRST).published()
    assert cause in refusal
    assert not isinstance(first, str)
    assert again == first


def test_a_collector_cannot_spend_past_the_epsilon():
    [whole] = split_budget(1.0, 1e-5, [1])
    steps = [(Step(round, "train"), question(rho=0.6 * whole)) for round in (1, 3)]
    first, second = pry(*steps, settings=SHORT | {"epsilon": 1.0}).published()
    assert not isinstance(first, str)
    assert "epsilon" in second


def test_a_model_that_overflows_the_fit_draws_no_refusal_and_leaves_a_finite_profile():
    huge = question(2.0**127)
    played = pry((Step(1, "train"), huge), (Step(5, "finish"), messages.Finish(huge.model)))
    assert not any(isinstance(answer, str) for answer in played.published())
    assert played.meter.work["non_finite_uploads"] == 1
    profile = played.delivered["u00"]
    assert np.isfinite([profile.bias, profile.usual, *profile.factors]).all()


def test_a_question_that_is_refused_never_meets_the_ratings(monkeypatch):
    fit, fitted = Learner._fit, []

    def spy(self, model, *arguments, **options):
        fitted.append(model.mean)
        return fit(self, model, *arguments, **options)

    monkeypatch.setattr(Learner, "_fit", spy)
    [whole] = split_budget(1.0, 1e-5, [1])
    probe = question(0.25, rho=1e-9 * whole)
    script = {
        "": (Step(1, "train"), question(0.5, rho=0.6 * whole)),
        "another upload": (Step(1, "train"), probe),
        "epsilon of 1": (Step(3, "train"), question(0.25, rho=0.6 * whole)),
        "carry a cost": (Step(3, "train"), question(0.25)),
        "entries": (Step(3, "train"), replace(probe, terms=replace(probe.terms, length=3))),
    }
    heard = pry(*script.values(), settings=SHORT | {"epsilon": 1.0}).published()
    assert all(cause in answer for cause, answer in zip(script, heard, strict=True) if cause)
    assert fitted == [0.5]


def test_a_repeated_question_cannot_write_in_the_operators_counter():
    played = pry(*[(Step(1, "train"), question(2.0**127))] * 3)
    assert played.meter.work["non_finite_uploads"] == 1
