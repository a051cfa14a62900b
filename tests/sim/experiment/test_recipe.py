"""The report's command is given to a real shell, and must repeat the run."""

import hashlib
import html
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pandas
import pytest

from veilmesh.protocols.core import registry
from veilmesh.sim import cli, generate, run
from veilmesh.sim.experiment.recipe import command_line, run_recipe, submit_recipe
from veilmesh.sim.options.fields import RunOptions, SubmitOptions
from veilmesh.sim.options.resolve import resolve


@pytest.fixture
def ratings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = generate.ratings(Path("my data"), users=12, items=20, each=6)
    return data.train.rename("-it's $(touch ran)  用\t.csv"), data.test


def words_of(command):
    """What a shell would hand to the program."""
    script = f"""veilmesh() {{ printf '%s\\0' "$@"; }}; {command}"""
    printed = subprocess.run(["bash", "-c", script], capture_output=True, check=True).stdout
    return [os.fsdecode(word) for word in printed.split(b"\0")[:-1]]


def veilmesh(*words):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "argv", ["veilmesh", *words])
        with pytest.raises(SystemExit) as exit:
            cli.main()
    assert not exit.value.code


def repeated(first):
    """Runs the command as the page shows it, and returns the first run's result."""
    [shown] = re.findall("<pre>(.*)</pre>", Path(first, "report.html").read_text())
    veilmesh(*words_of(html.unescape(re.sub("<.*?>", "", shown))), "--out", "again")
    for name in ("predictions.csv", "recommendations.csv"):
        assert Path(first, name).read_bytes() == Path("again", name).read_bytes()
    before, after = (json.loads(Path(f, "result.json").read_text()) for f in (first, "again"))
    for field in ("settings", "quality", "baselines", "conditions"):
        assert before[field] == after[field]
    for field in ("command", "inputs"):
        assert before["recipe"][field] == after["recipe"][field]
    assert not Path("ran").exists()
    return before


@pytest.mark.wide
def test_a_run_from_the_command_line_with_a_preset_and_a_file_of_options(ratings):
    train, _ = ratings
    config = Path("my data/options.toml")
    config.write_text('test = "test.csv"\npreset = "paper"\nepochs = 5\nrefit = true\nseed = 9\n')
    veilmesh("run", "dp-mf", f"./{train}", f"--config={config}", "--seed=0", "--no-bias", "--out=a")
    config.unlink()
    stored = repeated("a")
    checksums = {each["option"]: each["sha256"] for each in stored["recipe"]["inputs"]}
    assert list(checksums) == ["data", "test"]
    assert checksums["data"] == hashlib.sha256(train.read_bytes()).hexdigest()
    assert stored["recipe"]["caveats"] == []
    hosts = sum(each["cpu_s"] for each in stored["processes"] if each["role"] == "host")
    assert stored["device"]["cpu_s"] == pytest.approx(hosts / 12)
    assert hosts > 0


def test_a_run_from_python_on_a_frame_under_churn(ratings):
    frame = pandas.read_csv(ratings[0]).set_index("user")
    options = {"holdout": 0.3, "scale": "-1:5", "epsilon": 1 / 3, "churn": 0.2, "dropout": 0.1}
    result = run("dp-mf", frame, seed=4, engine="virtual", out="b", **options)
    [how] = result.summary.recipe.caveats
    assert how.endswith('a DataFrame. Save it first, with frame.to_csv("data.csv", index=True).')
    frame.to_csv("data.csv", index=True)
    stored = repeated("b")
    assert "--cores" in stored["recipe"]["command"]
    assert stored["device"]["cpu_s"] is None


@pytest.mark.parametrize(
    ("given", "caveat"), [({}, "no seed"), ({"seed": 0, "churn": 0.1}, "real timing")]
)
def test_it_says_when_the_output_will_differ(given, caveat):
    protocol = registry.find("dp-mf")
    recipe = run_recipe(protocol, Path("gone.csv"), *resolve(protocol, RunOptions, given))
    [said] = recipe.caveats
    assert caveat in said


def test_a_submission_names_its_cluster():
    protocol = registry.find("dp-bias")
    resolved = resolve(protocol, SubmitOptions, {"scale": "1:5"})
    recipe = submit_recipe(protocol, "films", *resolved, [("without", "a"), ("without", "b")])
    expected = "veilmesh submit dp-bias films --without a --without b --epsilon 1 --scale 1:5"
    assert recipe.command == expected


def test_any_word_survives_the_shell():
    words = ["", "a b", "*", "~", "a\nb", "\udcff", "'\"\\", "a\u202eb"]
    assert words_of(command_line(words)) == words
