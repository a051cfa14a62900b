"""`--adversary`, as a user meets it."""

import io
import json
import os
import re
import shlex

import pytest
from rich.console import Console

from tests.cluster.standing import succeeds
from tests.support import ROOT
from veilmesh.protocols.builtin.clustering import screening
from veilmesh.sim import InputError, RunFailed, generate, run
from veilmesh.sim.report import print_summary


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    graph = generate.graph(tmp_path_factory.mktemp("graph"), nodes=60, communities=2)
    usual = {"labels": graph.labels, "epsilon": 4, "seed": 1, "engine": "virtual", "hosts": 2}
    return lambda **options: run("dgc-ldp", graph.edges, **usual | options)


@pytest.fixture(scope="module")
def ratings(tmp_path_factory):
    made = generate.ratings(tmp_path_factory.mktemp("ratings"), users=40, items=40)
    usual = {"test": made.test, "epsilon": 4, "seed": 1, "engine": "virtual"}
    return lambda protocol, **options: run(protocol, made.train, **usual | options)


def printed(result):
    console = Console(file=io.StringIO(), width=400)
    print_summary(result.summary, console)
    return console.file.getvalue()


@pytest.mark.wide
def test_the_damage_stands_beside_the_clean_run(cluster, tmp_path):
    clean, attacked = cluster(), cluster(adversary="drop:0.15", out=tmp_path)
    assert clean.summary.attack is None
    stored = json.loads((tmp_path / "result.json").read_text())
    attack = stored["attack"]
    assert attack["clean"]["quality"] == clean.quality
    assert attack["attacked"]["quality"] == stored["quality"] == attacked.quality
    assert attack["clean"]["finished"] == 60
    assert attack["honest_left_out"] == len(stored["terminals"]["missing"]) > 0
    assert not attack["same_output"]
    assert attack["wrongly_set_aside"] == []  # to be late is not to be disbelieved
    assert attack["defence"] != "held"
    for shown in (printed(attacked), (tmp_path / "report.html").read_text()):
        assert f"messages dropped: {attack['did']['messages dropped']}" in shown
        assert f"{stored['terminals']['dropped']} honest users did not finish" in shown


@pytest.mark.wide
@pytest.mark.parametrize("screen", [True, False])
def test_liars_are_told_from_honest_users_and_the_defence_is_judged(tmp_path, screen):
    graph = generate.graph(tmp_path, nodes=300, communities=10, degree=16.0, mixing=0.2)
    result = run(
        "dgc-ldp", graph.edges, labels=graph.labels, epsilon=4, seed=1, engine="virtual",
        screen=screen, adversary="fake-edges:0.1",
    )  # fmt: skip
    attack = result.summary.attack
    assert attack.caught == (attack.adversaries[0].users if screen else [])
    assert attack.wrongly_set_aside == []
    assert (attack.defence == "failed") != screen
    change = attack.attacked.quality["ami"] - attack.clean.quality["ami"]
    assert attack.damage.ci_low <= attack.damage.difference == pytest.approx(change)
    for shown in (printed(result), result.report):
        assert attack.conclusion in shown
        assert "report links that do not exist" in shown
        assert ("30 of 30 hostile users set aside" in shown) == screen


@pytest.mark.parametrize("protocol", ["dp-bias", "dp-mf"])
def test_the_collector_names_those_whose_answers_were_invalid(ratings, protocol):
    attack = ratings(protocol, adversary="invalid-poison:0.1").summary.attack
    [group] = attack.set_aside
    assert (group.by, group.hostile, group.honest) == ("collector", attack.adversaries[0].users, [])


def test_terminals_name_friends_who_sent_false_ciphertexts(tmp_path):
    made = generate.checkins(tmp_path, users=6, places=12, visits=4, held_out=1)
    attack = run(
        "cdmf", made.train, items=made.items, walk="tree", insecure_key_bits=512, factors=3,
        epochs=1, seed=1, engine="virtual", adversary="invalid-poison",
    ).summary.attack  # fmt: skip
    assert [group.by for group in attack.set_aside] == ["host", "keyserver"]
    assert (attack.caught, attack.wrongly_set_aside) == (attack.adversaries[0].users, [])


@pytest.mark.wide
def test_a_collector_that_gets_its_way_is_told_from_one_that_does_not(ratings, tmp_path):
    refused = ratings("dp-bias", adversary="re-ask,small-cohort").summary.attack
    assert refused.did["hostile questions answered"]  # those are re-ask's, and break no promise
    assert [sum(each.obtained.values()) for each in refused.adversaries] == [0, 0]
    assert refused.defence != "failed"
    with pytest.raises(RunFailed):  # having opened one upload, it cannot also have the sum
        ratings("dp-bias", adversary="small-cohort", min_cohort=1, out=tmp_path)
    assert "small-cohort got what it was after" in (tmp_path / "stopped.html").read_text()


def test_an_honest_user_who_is_screened_out_is_named(cluster, monkeypatch):
    monkeypatch.setattr(screening, "suspects", lambda arcs, *_: arcs.users == 0)
    result = cluster(adversary="delay")
    attack = result.summary.attack
    assert (attack.caught, attack.wrongly_set_aside) == ([], ["0"])
    assert "1 honest user set aside (id 0); the clean run set aside 1." in result.report


def test_an_attack_that_never_acts_proves_nothing(cluster):
    attack = cluster(adversary="fake-degree").summary.attack  # so few are never asked their degree
    assert (attack.did, attack.same_output, attack.defence) == ({}, True, "unclear")


@pytest.mark.wide
def test_each_flipped_bit_is_detected_once(cluster):
    attack = cluster(adversary="tamper:0.05").summary.attack
    assert (attack.same_output, attack.defence) == (True, "held")
    cuts = sum(count for what, count in attack.detected.items() if "TLS failed" in what)
    assert cuts == attack.did["bits flipped"] > 0


def test_a_run_that_the_adversary_stops_says_so(cluster):
    with pytest.raises(RunFailed, match=r"under drop, the collector waited.*clean run finished"):
        cluster(adversary="drop:1")


def test_a_stopped_run_answers_the_same_questions_until_a_result_replaces_it(ratings, tmp_path):
    (tmp_path / "stopped.json").write_text("the user's own")
    said = []
    with pytest.raises(RunFailed, match=r"stopped\.html"):
        ratings("dp-bias", adversary="invalid-poison:0.6", out=tmp_path, progress=said.append)
    stored = json.loads((tmp_path / "stopped.json").read_text())
    assert (stored["defence"], stored["caught"]) == ("stopped", stored["adversaries"][0]["users"])
    for shown in (" ".join(said), (tmp_path / "stopped.html").read_text()):
        assert stored["conclusion"] in shown
        assert "24 of 24 hostile users set aside" in shown
        assert "quorum" in shown
    assert not (tmp_path / "result.json").exists()
    ratings("dp-bias", out=tmp_path)
    assert [path.read_text() for path in tmp_path.glob("stopped*")] == ["the user's own"]


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("gremlin", "unknown adversary 'gremlin'"),
        ("drop:2", "above 0 and at most 1"),
        ("drop:nan", "above 0 and at most 1"),
        ("absent.Class", "cannot import it"),
        ("json.JSONDecoder", "is not an Adversary"),
    ],
)
def test_a_bad_name_or_share_is_refused(cluster, written, cause):
    with pytest.raises(InputError, match=cause):
        cluster(adversary=written)


@pytest.mark.wide
@pytest.mark.parametrize(("name", "links"), [("flood", "wan"), ("slow-read", None)])
def test_a_hostile_host_is_barred_and_the_others_finish(cluster, name, links):
    attack = cluster(adversary=f"{name}:0.1", links=links).summary.attack
    assert attack.detected["processes that barred hostile-host"] == 4
    assert (attack.hostile_left_out, attack.honest_left_out) == (6, 0)
    assert (attack.caught, attack.wrongly_set_aside) == (attack.adversaries[0].users, [])


@pytest.mark.parametrize("adversary", ["duplicate:1", "replay:0.2"])
def test_a_bad_network_gets_no_honest_host_barred(cluster, adversary):
    attack = cluster(adversary=adversary).summary.attack
    assert attack.same_output
    assert attack.detected
    assert not [what for what in attack.detected if "barred" in what or "floods" in what]


@pytest.mark.wide
def test_the_manuals_own_adversary_runs_on_real_processes(tmp_path):
    page = (ROOT / "docs/security/adversaries.md").read_text()
    source, command = re.search(r"```python\n(.*?)```\s*```sh\n(.*?)```", page, re.DOTALL).groups()
    assert len(source.splitlines()) <= 25
    (tmp_path / "mine.py").write_text(source)
    graph = generate.graph(tmp_path, nodes=150, communities=2)
    assert graph.edges == tmp_path / "edges.csv"
    setting, program, *arguments = shlex.split(command)
    assert (setting, program) == ("PYTHONPATH=.", "veilmesh")
    succeeds(*arguments, "--out=out", cwd=tmp_path, env=os.environ | {"PYTHONPATH": "."})
    result = json.loads((tmp_path / "out/result.json").read_text())
    attack = result["attack"]
    assert result["engine"] == "processes"
    assert attack["adversaries"][0]["tries"] == "Devices link to strangers, and then fall silent."
    assert attack["did"].keys() == {"arcs invented", "questions refused"}
    assert sorted(result["terminals"]["missing"]) == sorted(attack["adversaries"][0]["users"])
    assert not attack["same_output"]
