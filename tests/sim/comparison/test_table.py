"""Tables, from made-up results."""

import csv
import io
from pathlib import Path

import pytest
from msgspec.structs import replace
from scipy import stats

from tests.sim.report.summaries import summary
from veilmesh.sim.comparison import sheets, table
from veilmesh.sim.comparison.grid import make_grid
from veilmesh.sim.comparison.store import Finished
from veilmesh.sim.report.files import csv_bytes

SCORES = [0.1, 0.4, 0.2]


def made_up(grid, jobs=lambda seed: 1, fails=lambda point, seed: False, engine="processes"):
    runs = []
    for seed in grid.seeds:
        for point in grid.points:
            result = replace(
                summary(),
                engine=engine,
                quality={"ami": SCORES[seed] * point.settings.epsilon},
                baselines={
                    "fixed": {"ami": SCORES[seed]},
                    "follows": {"ami": (point.settings.clusters or 0) / 10},
                },
            )
            result = replace(result, time=replace(result.time, wall_s=seed + 1.0))
            finished = Finished(key="k", jobs=jobs(seed), result=result)
            runs.append(table.Run(point, seed, None if fails(point, seed) else finished, "=lost"))
    return runs


def grid(*sweeps, seeds=3, names="dgc-ldp", data="data.csv"):
    return make_grid(names, Path(data), sweeps, seeds, {})


def parsed(content):
    return list(csv.DictReader(io.StringIO(csv_bytes(content).decode())))


def lines(made, runs, **wanted):
    everything = parsed(sheets.comparison_csv(made, table.summarise(made, runs)))
    return [line for line in everything if wanted.items() <= line.items()]


def test_intervals_are_students():
    made = grid("epsilon=1,2")
    [line] = lines(made, made_up(made), method="dgc-ldp", epsilon="1", metric="ami")
    expected = stats.ttest_1samp(SCORES, 0).confidence_interval(0.95)
    assert (float(line["ci_low"]), float(line["ci_high"])) == pytest.approx(expected, rel=1e-5)
    assert (line["mean"], line["runs"], line["guarantee"]) == ("0.233333", "3", "edge-ldp")


def test_one_seed_has_a_mean_and_no_interval():
    made = grid("epsilon=2", seeds=1)
    [line] = lines(made, made_up(made), method="dgc-ldp", metric="ami")
    assert [line[name] for name in ("mean", "ci_low", "ci_high", "runs")] == ["0.2", "", "", "1"]


def test_a_baseline_counts_once_a_seed_and_keeps_the_options_that_it_follows():
    made = grid("epsilon=1,2", "clusters=2,3", names="dgc-ldp,ldpgen")
    found = lines(made, made_up(made), kind="baseline")
    assert [[line[n] for n in ("method", "epsilon", "clusters", "runs")] for line in found] == [
        ["fixed", "", "", "3"],
        ["follows", "", "2", "3"],
        ["follows", "", "3", "3"],
    ]


def test_failed_runs_are_counted_and_no_baseline_speaks_for_them():
    made = grid("clusters=2,3")
    runs = made_up(made, fails=lambda point, seed: point.settings.clusters == 3 or seed == 1)
    [partly] = lines(made, runs, method="dgc-ldp", clusters="2", metric="ami")
    [wholly] = lines(made, runs, clusters="3")
    assert (partly["mean"], partly["runs"], partly["failed"]) == ("0.6", "2", "1")
    assert (wholly["mean"], wholly["runs"], wholly["failed"]) == ("", "0", "3")
    assert [line["clusters"] for line in lines(made, runs, method="follows")] == ["2"]
    failed = [line for line in parsed(sheets.runs_csv(made, runs)) if line["status"] == "failed"]
    assert [line["notes"] for line in failed] == ["'=lost"] * 4


@pytest.mark.parametrize(
    ("engine", "clock", "count"), [("processes", "network_s", "1"), ("virtual", "virtual_s", "3")]
)
def test_times_measured_in_parallel_are_left_out(engine, clock, count):
    made = grid()
    runs = made_up(made, jobs=lambda seed: 1 if seed == 2 else 2, engine=engine)
    times = {line["metric"]: line for line in lines(made, runs) if line["metric"].endswith("_s")}
    assert {name: line["runs"] for name, line in times.items()} == {"wall_s": "1", clock: count}
    assert times["wall_s"]["mean"] == "3"
    assert [line["wall_s"] for line in parsed(sheets.runs_csv(made, runs))] == ["", "", "3"]


def test_users_text_stays_text():
    made = grid("labels==1+1,other", seeds=1)
    runs = made_up(made)
    assert parsed(sheets.runs_csv(made, runs))[0]["labels"] == "'=1+1"
    assert lines(made, runs)[0]["labels"] == "'=1+1"
