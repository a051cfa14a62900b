"""A task that a plug-in brings: its table, its scores, and its text."""

import csv
from functools import partial

import pandas
import pytest
from typer.testing import CliRunner

from tests.cluster.standing import Standing
from veilmesh.protocols import kit
from veilmesh.sim import InputError, RunFailed, compare, generate, run
from veilmesh.sim.cli import make_app
from veilmesh.sim.comparison.selection import choose_grid

pytestmark = pytest.mark.plain_links
virtually = partial(run, engine="virtual", seed=1)


def command(*words):
    words = list(map(str, words))
    return CliRunner().invoke(make_app(words), words, catch_exceptions=False)


def test_scores_for_each_user_get_a_verdict_in_the_metrics_direction(readings):
    result = virtually("gossip", pandas.read_csv(readings))
    assert result.summary.baselines == {"unshared-own": {"mean_error": 3}}
    assert result.summary.verdicts["unshared-own"].verdict == "better"
    assert result.summary.scored.count == 12
    assert "is better than sharing no data at all" in result.report
    assert "Lower is better" in result.report
    assert "own, not veilmesh" in result.report


def test_test_rows_reach_the_scorer_and_no_terminal(readings, tmp_path):
    assert virtually("showing", readings).quality == {}
    held = {"given": 24, "data": 24, "test": 12, "items": 0}
    assert virtually("showing", readings, holdout=0.3).quality == held
    assert virtually("showing", readings, folds=3).quality == held
    test = pandas.DataFrame({"user": ["u01", "u01", "stranger"], "value": [1, 2, 3]})
    assert virtually("showing", readings, test=test).quality["test"] == 2
    with pytest.raises(InputError, match="no row is by a known user"):
        virtually("showing", readings, test=test[2:])
    with pytest.raises(InputError, match="--holdout is not an option of gossip"):
        virtually("gossip", readings, holdout=0.3)
    made = generate.ratings(tmp_path, users=12)
    scores = virtually("showing-items", made.train, items=made.items, holdout=0.3).quality
    assert scores["given"] + scores["test"] == len(made.train.read_text().splitlines()) - 1
    assert scores["items"] == len(made.items.read_text().splitlines()) - 1


def test_a_plugins_text_stays_text(readings, tmp_path):
    from acme_tasks import MARKUP

    out = tmp_path / "out"
    done = command("run", "faulty", readings, "--engine=virtual", "--fault=raises", "--out", out)
    assert done.exit_code == 0
    for printed in (done.output, command("protocols").output):
        assert "\x1b[2J" not in printed
        assert "[red]" in printed
    page = (out / "report.html").read_text()
    assert "<img" not in page
    assert "&lt;img" in page
    with (out / "output.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'@at", MARKUP]
    assert [row[1] for row in rows] == ["'=1+1", 'a,"b"\nc', MARKUP, "", "1"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raises", "failed with ValueError: <img"),
        ("nan", "gain is nan"),
        ("metric", "must return the metrics gain"),
        ("stranger", "one for each of some users"),
        ("unpaired", "scores the baseline plain on other users"),
        ("baseline", "a baseline's name is"),
    ],
)
def test_a_scorer_that_fails_costs_the_scores_and_not_the_run(readings, fault, cause):
    result = virtually("faulty", readings, fault=fault)
    assert (result.quality, len(result.output)) == ({}, 5)
    assert cause in result.summary.warnings[0]


@pytest.mark.parametrize(
    ("fault", "cause"), [("object", "not a Formula"), ("width", "a row must have 2 cells")]
)
def test_a_table_that_does_not_fit_is_named(readings, fault, cause):
    with pytest.raises(InputError, match=f"faulty: its task's `table` failed with .*{cause}"):
        virtually("faulty", readings, fault=fault)


def test_an_output_that_cannot_be_sent_fails_the_run_with_its_cause(readings):
    with pytest.raises(RunFailed, match=r"the collector's output cannot be sent.*Formula"):
        virtually("faulty", readings, fault="output")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"columns": "value"}, "distinct names"),
        ({"columns": ("user",), "per_user": True}, "adds `user` itself"),
        ({"metrics": {"gain": "higher"}}, "go together"),
        ({"metrics": {"$x$": "higher"}, "score": max}, "a metric's name is"),
        ({"metrics": {"distance": "lower"}, "score": max}, "ends in error or loss"),
        ({"metrics": {"log_loss": "higher"}, "score": max}, "cannot be 'higher'"),
    ],
)
def test_a_task_is_checked_as_it_is_written(fields, cause):
    with pytest.raises(ValueError, match=cause):
        kit.Task(**{"name": "it", "output": str, "columns": ("a",), "table": list} | fields)


@pytest.mark.wide
def test_overwriting_removes_a_plugins_table_and_keeps_a_users_file(readings, tmp_path):
    out = tmp_path / "out"
    out.mkdir()
    (out / "output.csv").write_text("mine")
    for _ in range(2):
        virtually("summing", readings, out=out, overwrite=True)
    virtually("dp-bias", generate.ratings(tmp_path, users=12).train, out=out, overwrite=True)
    assert [path.read_text() for path in out.glob("output*")] == ["mine"]


def test_it_is_compared_only_with_protocols_of_the_same_task(readings, tmp_path):
    for other in ("gossip", "dgc-ldp"):
        with pytest.raises(InputError, match=r"one is for numbers.*no metric scores both"):
            compare(f"summing,{other}", readings)
    grid = choose_grid(
        "all", generate.graph(tmp_path, nodes=40, communities=2).edges, [], 1, {}, {}
    )
    assert "its task is its own" in grid.skipped["degree-histogram"]


@pytest.mark.wide
def test_a_comparison_ranks_by_the_tasks_own_metric(readings, tmp_path):
    words = ["gossip", readings, "--sweep=topology=ring,complete", "--seeds=2", "--engine=virtual"]
    done = command("compare", *words, "--metric=mean_error", "--jobs=1", "--out", tmp_path / "out")
    assert done.exit_code == 0, done.output
    choices = pandas.read_csv(tmp_path / "out" / "choices.csv")
    assert choices["topology"].tolist()[:2] == ["complete", "ring"]
    assert "Lower is better" in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.wide
def test_a_standing_cluster_places_each_table_and_holds_a_plugin_to_its_policy(readings, tmp_path):
    peers = ("peer-1", "peer-2")
    with Standing(tmp_path) as cluster:
        accepted = ("--accept=gossip", "--accept=summing", "--budget=3")
        done = cluster.init(peers, "--data", readings, "--protocol=gossip", *accepted)
        assert done.returncode == 0, done.stderr
        for name in (*peers, "collector", "keyserver"):
            cluster.start(name)
        result = cluster.submit("summing", "readings", "--epsilon=2")
        assert (result["privacy"]["epsilon"], result["privacy"]["claimed_by"]) == (2, "acme")
        assert (cluster.out / "output.csv").read_text().endswith("3,12.0\n")
        folders = [f"--peer-folder={cluster.root / name}" for name in peers]
        result = cluster.submit("gossip", "readings", "--score-with", readings, *folders)
        assert result["quality"] == {"mean_error": 0}
        assert not (cluster.out / "output.csv").exists()
        cluster.kill("peer-1")
        cluster.start("peer-1")
        refusal = " ".join(cluster.submit("summing", "readings", "--epsilon=2", code=3).split())
        assert "1 of its lifetime budget is left" in refusal
        cluster.kill("peer-1")
        cluster.start("peer-1", "--noise=every-server")
        missing = cluster.submit("summing", "readings", "--epsilon=0.5")["terminals"]["missing"]
        assert ["--noise every-server" in why for why in missing.values()] == [True] * 6
        result = cluster.submit("summing", "readings", "--epsilon=0.5", "--noise=every-server")
        assert result["terminals"]["finished"] == 12
    tables = [
        pandas.read_csv(path) for path in cluster.root.glob("peer-*/output/[0-9a-f]*/output.csv")
    ]
    assert [table["user"].nunique() for table in tables] == [6, 6]
