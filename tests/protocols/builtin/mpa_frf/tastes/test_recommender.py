import re
from dataclasses import replace

import numpy as np
import pytest

from tests.protocols.builtin.mpa_frf.tastes.garage import advise, grouped, planted, taste_of
from veilmesh.protocols.builtin.mpa_frf.records import Attribute, Catalogue, Mix
from veilmesh.protocols.builtin.mpa_frf.settings import PAPER, MpaFrfSettings
from veilmesh.protocols.builtin.mpa_frf.tastes import History, Recommender
from veilmesh.protocols.builtin.mpa_frf.tastes.model import Model
from veilmesh.protocols.builtin.mpa_frf.tastes.reasons import NO_REASON, explain
from veilmesh.protocols.builtin.mpa_frf.tastes.scoring import Fans, Parts
from veilmesh.protocols.core.randomness import Random
from veilmesh.sim.generate.cars import BYSTANDER

METHODS = ("full", "own", "forest")


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    return planted(tmp_path_factory.mktemp("cars"), users=120, rows=900, items=150)


def first_named(history, advice):
    """In the reasons given to fans of Electric: it or its bystander, whichever comes first."""
    whys = [why for u, own in advice.users.items() if taste_of(u) == "Electric" for why in own.why]
    return [found[0] for why in whys if (found := re.search(f"Electric|{BYSTANDER}", why))], whys


@pytest.mark.parametrize("seed", range(3))
def test_the_reason_names_the_planted_taste_and_not_what_goes_with_it(tmp_path, seed):
    history = planted(tmp_path, seed, users=200, rows=1200)
    fans = [
        own
        for u, own in zip(history.users, history.liked, strict=True)
        if taste_of(u) == "Electric"
    ]
    assert history.coding.attributes[0].name == BYSTANDER
    bystander = history.coding.codes[:, 0]
    assert bystander[np.concatenate(fans)].mean() > 2 * bystander.mean()  # counting would name it
    firsts, whys = first_named(history, advise(history, seed))
    assert firsts.count("Electric") > 0.7 * len(whys)
    assert firsts.count(BYSTANDER) < 0.05 * len(whys)


def test_the_parts_of_a_score_add_up_to_it(history):
    model = Model(history, grouped(history), MpaFrfSettings(), Random.from_seed(0))
    mixture = model.mixture(range(5), Mix(eta=0.3, gamma=0.6, popularity=0.4))
    for user, scores in enumerate(mixture.scores()):
        parts = mixture.parts(user, np.arange(len(scores)))
        assert (parts.own + parts.group).sum(axis=1) + parts.popular == pytest.approx(scores)


def test_reasons_credit_only_what_is_in_the_mix(history):
    def whys(**given):
        return [why for own in advise(history, **given).users.values() for why in own.why]

    assert all(re.fullmatch(r"Popular among [a-z ]+\.", why) for why in whys(popularity=1.0))
    assert not any("Popular" in why for why in whys(**PAPER))
    assert not any("tastes" in why for why in whys(method="static"))
    assert not any("You" in why for why in whys(gamma=1.0))
    assert not any(re.search("opular|eople", why) for why in whys(method="own"))


@pytest.mark.parametrize("method", METHODS)
def test_what_a_reason_says_of_the_item_and_the_user_is_true(history, method):
    coding, advice, claims = history.coding, advise(history, method=method), 0
    electric = coding.codes[:, 1]
    for at, (user, own) in enumerate(advice.users.items()):
        items = [coding.items.index(item) for item in own.items]
        assert user == history.users[at]
        assert len(set(items) - set(history.seen(at))) == 10
        for item, why in zip(items, own.why, strict=True):
            for verb, least in (("often like", 2), ("already liked", 1)):
                if re.search(f"{verb}[^.;]* Electric", why):
                    claims += 1
                    assert electric[item] == 1
                    assert electric[history.liked[at]].sum() >= least
            if re.search("without[^.]* Electric", why):
                assert electric[item] == 0
    assert claims > 100


def test_the_words_follow_the_largest_parts(history):
    coding = history.coding
    suv, names = coding.attributes[2].values.index("SUV"), [a.name for a in coding.attributes]
    cars = np.flatnonzero((coding.codes[:, :3] == [0, 1, suv]).all(axis=1))[[0, 0]]

    def why(own, group, popular=0.0, likes=2):
        by_name = [np.array([[sizes.get(name, 0.0) for name in names]]) for sizes in (own, group)]
        parts = Parts(*by_name, np.array([popular]), np.array([Fans.GROUP]))
        return explain(coding, cars[:likes], cars[:1], parts)[0]

    peers = "people with tastes like yours"
    assert (
        why({"Electric": 2, "body": 3}, {}) == "You often like Electric and ones whose body is SUV."
    )
    assert why({"Electric": 9, "body": 1}, {}, 0.5, likes=1) == "You have already liked Electric."
    assert (
        why({"Electric": 1}, {"Electric": 1}) == f"You often like Electric; {peers} like that too."
    )
    assert why({}, {"Electric": 1}, 2) == f"Popular among {peers}. They like Electric."
    assert why({"Sunroof": 1}, {}) == "Your likes lean to ones without Sunroof, as this is."
    assert why({"Electric": -1}, {}, -1) == NO_REASON


def test_each_planted_taste_leads_one_groups_profile(tmp_path):
    history = planted(tmp_path)
    profiles = advise(history).profiles
    leaders = {p.leanings[0].attribute: p.leanings[0].liked for p in profiles}
    assert leaders.keys() == {"Electric", "body", "origin", "price"}
    assert [leaders[name][0] for name in ("Electric", "body", "origin")] == [
        "Electric",
        "SUV",
        "Japan",
    ]
    (prices,) = leaders["price"]
    assert prices.endswith(history.coding.attributes[4].values[-1].split()[-1])
    assert sum(profile.size for profile in profiles) == 400


@pytest.mark.parametrize("method", METHODS)
def test_a_list_does_not_depend_on_the_chunk(history, method):
    settings = MpaFrfSettings(method=method)
    recommender = Recommender(history, grouped(history), settings, Random.from_seed(0))
    together = recommender.recommend(range(12))
    assert together == {
        u: own for at in range(12) for u, own in recommender.recommend(range(at, at + 1)).items()
    }


@pytest.mark.wide
def test_tuning_finds_what_the_data_rewards(history):
    random = np.random.default_rng(0)
    same_hits = [np.sort(random.permutation(12)[:8]) for _ in history.users]
    herd = replace(history, liked=same_hits, disliked=[own[:0] for own in same_hits])
    assert advise(herd, tune=True, popularity=0.001, top=4).mix.popularity >= 0.1
    mix = advise(history, tune=True, popularity=0.0, eta=1.0, gamma=1.0, groups=2).mix
    assert mix.popularity == 0
    assert mix.gamma < 1  # two groups cannot hold four tastes


@pytest.mark.parametrize("method", METHODS)
def test_users_with_every_item_or_no_like_and_identical_tastes(method):
    items = list("abcdefgh")
    flag = Attribute(name="{0}", kind="flag", values=["no", "yes"], codes=bytes([0, 1] * 4))
    rated = [(user, item, 5.0) for user in "xy" for item in items] + [("z", "a", 1.0)]
    rows = dict(zip(("user", "item", "rating"), zip(*rated, strict=True), strict=True))
    history = History.of(Catalogue(items=items, attributes=[flag]), rows, None)
    lists = advise(history, method=method, groups=2).users
    assert lists["x"].items == []
    assert sorted(lists["z"].items) == items[1:]
    assert set(lists["z"].why) == {NO_REASON}
