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
from veilmesh.sim import InputError, RunFailed, generate, run
from veilmesh.sim.report import print_summary


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    graph = generate.graph(tmp_path_factory.mktemp("graph"), nodes=60, communities=2)
    usual = {"labels": graph.labels, "epsilon": 4, "seed": 1, "engine": "virtual", "hosts": 2}
    return lambda **options: run("dgc-ldp", graph.edges, **usual | options)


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
    console = Console(file=io.StringIO(), width=200)
    print_summary(attacked.summary, console)
    for shown in (console.file.getvalue(), (tmp_path / "report.html").read_text()):
        assert f"messages dropped: {attack['did']['messages dropped']}" in shown
        assert f"0 hostile, {attack['honest_left_out']} honest" in shown


def test_each_flipped_bit_is_detected_once(cluster):
    attack = cluster(adversary="tamper:0.05").summary.attack
    assert attack.same_output
    cuts = sum(count for what, count in attack.detected.items() if "TLS failed" in what)
    assert cuts == attack.did["bits flipped"] > 0


def test_a_run_that_the_adversary_stops_says_so(cluster):
    with pytest.raises(RunFailed, match=r"under drop, the collector waited.*clean run finished"):
        cluster(adversary="drop:1")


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


@pytest.mark.parametrize(("name", "links"), [("flood", "wan"), ("slow-read", None)])
def test_a_hostile_host_is_barred_and_the_others_finish(cluster, name, links):
    attack = cluster(adversary=f"{name}:0.1", links=links).summary.attack
    assert attack.detected["processes that barred hostile-host"] == 4
    assert (attack.hostile_left_out, attack.honest_left_out) == (6, 0)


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
    assert attack["did"].keys() == {"arcs invented", "questions refused"}
    assert sorted(result["terminals"]["missing"]) == sorted(attack["adversaries"][0]["users"])
    assert not attack["same_output"]
