"""Whole runs: settings, cities, friend graphs and engines."""

import subprocess
import sys

import numpy as np
import pytest

from tests.protocols.builtin.cdmf.reference import TOLERANCE, largest_error
from tests.protocols.builtin.cdmf.town import Town, friends_of, notes
from tests.support import PUBLIC_DATA, needs_public_data, wide
from veilmesh.protocols.builtin.cdmf import CDMF
from veilmesh.protocols.builtin.cdmf.maths.geography import Atlas
from veilmesh.protocols.builtin.cdmf.maths.groups import routes
from veilmesh.protocols.builtin.cdmf.settings import CdmfSettings
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.protocols.core.outputs import Places
from veilmesh.protocols.runtime.party import NodeParty
from veilmesh.sim import generate, run

GRAPHS = {
    "star": [(0, leaf) for leaf in range(1, 12)],
    "line": [(a, a + 1) for a in range(11)],
    "two rings": [(first + a, first + (a + 1) % 6) for first in (0, 6) for a in range(6)],
}


@pytest.mark.parametrize("walk", ["tour", "tree"])
@pytest.mark.parametrize("graph", GRAPHS)
def test_walks_follow_friend_links_and_tours_cover_each_part(seen, monkeypatch, graph, walk):
    friends, links, request = friends_of(12, GRAPHS[graph]), set(), NodeParty.request

    def spy(party, to, *arguments, **options):
        if min(party.me, to) >= 0:
            links.add((party.me, to))
        return request(party, to, *arguments, **options)

    monkeypatch.setattr(NodeParty, "request", spy)
    played = Town.of(users=12).play(walk=walk, job={"friends": friends})
    assert len(played.delivered) == 12
    assert not notes(played)
    assert links
    assert all(to in friends[sender] for sender, to in links)
    if walk == "tour":
        size = 6 if graph == "two rings" else 12
        parts = [range(me // size * size, me // size * size + size) for me in range(12)]
        assert largest_error(seen, lambda epoch, me: parts[me]) < TOLERANCE


def test_nobody_uploads_a_tours_result_to_everyone():
    parents = [route[0] for route in routes(None, [7], range(400)).values() if route]
    assert len(parents) == 399
    assert max(map(parents.count, parents)) <= 15


@pytest.mark.parametrize("walk", ["tour", "tree"])
def test_other_visits_make_frames_of_the_same_kinds_and_sizes(walk):
    town = Town.of(users=5, places=40)
    before = town.play(walk=walk, epochs=2)
    town.visits = {user: [39 - place for place in mine] for user, mine in town.visits.items()}
    after = town.play(walk=walk, epochs=2)
    assert after.delivered != before.delivered
    scoring = {"MaskedRows", "Ciphertexts", "Open", "Opened"} if walk == "tree" else set()
    for kind in before.meter.by_type.keys() - scoring:  # those count what a terminal received
        assert after.meter.by_type[kind] == before.meter.by_type[kind]


@pytest.mark.parametrize("settings", [{}, {"walk": "tree"}, {"sharing": "local"}], ids=str)
def test_the_description_counts_the_questions_that_everyone_gets(settings):
    rounds = Town.of().play(plaintext=True, **settings).reports.outcome.rounds
    assert CDMF.questions(CdmfSettings(**settings)) == sum(r.asked == 7 for r in rounds)


@pytest.mark.wide
@pytest.mark.parametrize("walk", ["tour", "tree"])
@pytest.mark.parametrize("topology", ["ring", "scale-free"])
def test_all_who_stay_finish_on_slow_links_while_others_drop_out(tmp_path, topology, walk):
    data = generate.checkins(tmp_path, users=20, places=40, visits=5)
    terminals = run(
        "cdmf", data.train, walk=walk, topology=topology, links="mobile", dropout=0.2,
        plaintext=True, engine="virtual", seed=1,
    ).summary.terminals  # fmt: skip
    assert terminals.finished >= 16
    assert set(terminals.missing.values()) == {"it dropped out"}


def test_cities_learn_apart(seen):
    town = Town.of(users=12, places=40, cities=2)
    town.visits["u00"].append(1)  # one trip to the other city
    before = town.play(plaintext=True).delivered
    for user, mine in before.items():
        assert {int(item[1:]) % 2 for item in mine.items} == {int(user[1:]) % 2}
    scores = dict(seen.scores)
    town.visits["u01"] = [1, 3, 5, 7, 9]
    town.play(plaintext=True)
    assert [seen.scores[me] == scores[me] for me in range(12)] == [True, False] * 6


@pytest.mark.parametrize("walk", ["tour", "tree"])
def test_users_who_have_every_place_or_none(walk):
    town = Town.of(places=12)
    town.visits |= {"u00": list(range(12)), "u01": list(range(11)), "u02": []}
    played = town.play(walk=walk)
    assert played.delivered["u00"].items == []
    assert played.delivered["u01"].items == ["p011"]
    assert len(played.delivered["u02"].items) == 10


def test_top_candidates_negatives_and_epochs_shape_the_work():
    town = Town.of()
    played = town.play(plaintext=True, top=3, epochs=3, negatives=2)
    assert played.meter.work["examples"] == 3 * 7 * 4 * (1 + 2)
    for user, mine in played.delivered.items():
        assert len(set(mine.items)) == 3
        assert not {int(item[1:]) for item in mine.items} & set(town.visits[user])
    for user, mine in town.play(plaintext=True, candidates=6, top=30).delivered.items():
        spots = [complex(town.catalogue.lat[p], 0.766 * town.catalogue.lon[p]) for p in range(30)]
        centre = sum(spots[place] for place in town.visits[user]) / 4
        nearest = sorted(range(30), key=lambda place: abs(spots[place] - centre))[:6]
        assert {int(item[1:]) for item in mine.items} == set(nearest) - set(town.visits[user])


def test_the_blend_changes_the_ranking_and_no_message(seen):
    town = Town.of(places=60)
    town.visits["u00"] *= 3
    town.visits["u01"] += town.visits["u01"][:1] * 8
    plain, blended = (town.play(plaintext=True, ranking=name) for name in ("plain", "blended"))
    assert plain.meter.by_type == blended.meter.by_type
    assert plain.delivered != blended.delivered
    spots = 111.2 * (np.array(town.catalogue.lat) + 0.766j * np.array(town.catalogue.lon))  # km
    closeness = 1 / (1 + np.abs(spots[:, None] - spots) / 0.1)
    for me, (user, visits) in enumerate(town.visits.items()):
        lift = np.sqrt(np.bincount(visits, minlength=60)) @ closeness / closeness.mean(axis=0)
        scores = seen.scores[me]
        weighed = {at: (max(score, 0) + 0.01) * lift[at] for at, score in scores.items()}
        for played, expected in ((plain, scores), (blended, weighed)):
            ranked = [expected[int(item[1:])] for item in played.delivered[user].items]
            assert ranked == pytest.approx(sorted(expected.values())[:-11:-1], rel=0.01)


def test_a_wider_tree_sends_more_and_a_lower_floor_lets_few_share():
    narrow, wide = (Town.of().play(plaintext=True, walk="tree", walk_width=w) for w in (1, 3))
    assert 2.5 < wide.meter.by_type["Parcels"] / narrow.meter.by_type["Parcels"] < 3.5
    assert "ReleasePads" in Town.of(users=3).play(plaintext=True, min_cohort=3).meter.by_type


def test_a_home_across_the_date_line_is_not_on_the_far_side_of_the_world():
    places = Places(items=list("abcd"), lat=[0] * 4, lon=[179, -179, 0, 180], city=[""] * 4)
    assert Atlas(places).home(["a", "b", "unlisted"], 1).candidates == [3]


@pytest.mark.wide
def test_divergence_is_reported_and_recommends_nothing():
    rates = {"user_rate": 1, "public_rate": 1, "private_rate": 1}
    with pytest.raises(RunFailed, match="overflowed"):
        Town.of().play(epochs=8, **rates)


@pytest.mark.parametrize(
    "bad",
    [
        {"factors": 26},
        {"factors": 7, "insecure_key_bits": 512},
        {"factors": 0},
        {"key_bits": 1024},
        {"insecure_key_bits": 1001},
        {"insecure_key_bits": 0},
        {"epochs": 0},
        {"candidates": 0},
        {"min_cohort": 1},
        {"user_rate": float("nan")},
        {"private_rate": 0.0},
        {"public_penalty": float("inf")},
    ],
    ids=str,
)
def test_bad_settings_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad)).replace("_", "-")):
        CdmfSettings(**bad)


@pytest.mark.parametrize(
    ("settings", "weaknesses", "said", "unsaid"),
    [
        ({}, (), "cohort of at least 5", "which places the sender"),
        ({"walk": "tree"}, ("tree-walk",), "which places the sender", "cohort"),
        ({"walk": "tree"}, ("tree-walk",), "who could not hand a parcel on", "cohort"),
        ({"min_cohort": 4}, ("small-cohort",), "cohort of at least 4", "Nothing is encrypted"),
        ({"sharing": "local"}, (), "each user's city", "oracle"),
        ({"key": "standard"}, (), "oracle", "hidden-subgroup"),
        ({"plaintext": True}, ("plaintext",), "Nothing is encrypted", "hidden-subgroup"),
        ({"insecure_key_bits": 1024}, ("short-key",), "1024-bit", "Nothing is encrypted"),
    ],
)
def test_the_declared_leaks_follow_the_settings(settings, weaknesses, said, unsaid):
    privacy = CDMF.privacy(CdmfSettings(**settings))
    assert privacy.weaknesses == weaknesses
    assert (privacy.guarantee == "none") == bool({"plaintext", "short-key"} & {*weaknesses})
    assert said in " ".join(privacy.leaks)
    assert unsaid not in " ".join(privacy.leaks)


def test_the_worst_leaks_come_first():
    tour, tree = (CDMF.privacy(CdmfSettings(walk=walk)).leaks for walk in ("tour", "tree"))
    assert "decryption oracle" in tour[0]
    assert "one named user's visits" in tour[0]
    assert "which places the sender trained on" in tree[0]
    assert "decryption oracle" in tree[1]


def test_the_description_imports_nothing_heavy():
    code = "import sys, veilmesh.protocols.builtin.cdmf"
    code += "; sys.exit(bool({'numpy', 'gmpy2'} & {*sys.modules}))"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("walk", ["tour", wide("tree")])
def test_2048_bits_over_processes_equal_the_virtual_twin(tmp_path, walk):
    data = generate.checkins(tmp_path, users=6, places=50, visits=6)
    common = {"items": data.items, "test": data.test, "seed": 3, "walk": walk}
    real = run("cdmf", data.train, engine="processes", hosts=2, **common)
    twin = run("cdmf", data.train, engine="virtual", hosts=3, plaintext=True, **common)
    assert len(real.output) == 60
    assert real.output.equals(twin.output)
    assert real.summary.privacy.guarantee == "paillier"
    assert real.summary.work == {"examples": 2 * 6 * 6 * 4}


def test_the_paper_preset_runs(tmp_path):
    data = generate.checkins(tmp_path, users=4)
    options = {"preset": "paper", "epochs": 3, "plaintext": True, "engine": "virtual", "seed": 1}
    summary = run("cdmf", data.train, **options).summary
    assert [summary.settings[name] for name in ("walk", "init", "epochs")] == ["tree", "random", 3]
    assert summary.settings["ranking"] == "plain"
    assert summary.terminals.finished == 4


@pytest.mark.wide
@needs_public_data
def test_sharing_beats_learning_alone_on_a_real_city():
    city = PUBLIC_DATA / "places" / "gowalla-la-50"
    shared, alone = (
        run(
            "cdmf", city / "train.csv", items=city / "places.csv", holdout=0.1, sharing=sharing,
            plaintext=True, ranking="plain", engine="virtual", seed=1,
        ).quality["recall@10"]
        for sharing in ("both", "local")
    )  # fmt: skip
    assert shared > alone + 0.04
