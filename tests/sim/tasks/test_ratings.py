"""The ratings task: catalogue, scale, friends, fallbacks and scores."""

import math
from dataclasses import replace
from types import SimpleNamespace

import msgspec
import pytest

from veilmesh.peers.tables import read_table
from veilmesh.protocols.builtin.dpmf import DP_MF, DpmfSettings
from veilmesh.protocols.core.errors import InputError, Invalid
from veilmesh.protocols.core.outputs import Items, Profile
from veilmesh.protocols.core.ratings import item_model
from veilmesh.protocols.core.schemas import FEEDBACK
from veilmesh.sim import run
from veilmesh.sim.experiment.conditions import RunConditions
from veilmesh.sim.hooks import hooks_of
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.tasks import SideInputs
from veilmesh.sim.tasks.ratings import RatingsTask

HEADER = "user,item,rating\n"
DATA = HEADER + "ann,a,5\nann,b,3\nbob,a,1\n"
MODEL = item_model(3, [0.5, -1], [[1], [2]])
ANN = Profile(items=[], bias=4, factors=[0.75], usual=3.75)


def task(folder, data=DATA, scale=None, holdout=None, settings=None, **files):
    for name, text in {"data": data, **files}.items():
        (folder / f"{name}.csv").write_text(text)
    side = SideInputs(scale=scale, holdout=holdout, **{n: folder / f"{n}.csv" for n in files})
    table = read_table(folder / "data.csv", FEEDBACK)
    if settings:
        return RatingsTask(table, side, settings, 1)
    return RatingsTask(table, side, DpmfSettings(), 1, hooks_of(DP_MF))


def notes(made):
    scores = made.score(made.users, MODEL, {"ann": ANN})
    return " ".join([*scores.notes, *scores.warnings])


def test_every_test_row_gets_a_prediction_whoever_and_whatever_it_names(tmp_path):
    rows = ["ann,b", "ann,a", "ann,new", "bob,b", "cy,a", "cy,new", "cy,new"]
    made = task(tmp_path, test=HEADER + "".join(f"{row},3\n" for row in rows))
    [output] = made.answers(MODEL, {"ann": ANN})
    assert [f"{user},{item}" for user, item, _ in output.rows] == rows
    assert [row[2] for row in output.rows] == [4.5, 5, 3.75, 2, 3.5, 3, 3]
    for counted in ("item alone: 3.", "user alone: 3.", "every score: 2."):
        assert counted in notes(made)


def test_scores_are_errors_beside_the_baselines(tmp_path):
    made = task(tmp_path, test=HEADER + "ann,new,1\nbob,b,2\ncy,a,5\n")
    scores = made.score(made.users, MODEL, {"ann": ANN})
    assert list(scores.quality) == ["rmse", "mae", "ndcg@10"]
    assert scores.quality["rmse"] == pytest.approx(math.sqrt((2.75**2 + 1.5**2) / 2))
    assert scores.baselines["own-mean"] == pytest.approx({"rmse": math.sqrt(13 / 2), "mae": 2.5})
    assert scores.baselines["global-mean"]["mae"] == pytest.approx(2)
    assert (scores.users, scores.scored.lost) == (["ann", "cy"], 1)  # cy never had a terminal
    assert scores.scored.with_lost == pytest.approx(math.sqrt((2.75**2 + 1.5**2) / 3))
    assert {"central-mf", "central-mf-no-bias", "noised-item-mean"} < set(scores.baselines)


def test_alone_a_device_draws_a_mean_of_few_ratings_towards_a_fixed_guess(tmp_path):
    made = task(tmp_path, test=HEADER + "bob,b,3.25\ncy,a,4\n")  # bob gave one 1; the guess is 4
    assert made.score(made.users, MODEL, {"bob": ANN}).baselines["own-mean-shrunk"]["mae"] == 0


def test_lists_that_lose_badly_to_popularity_get_a_warning(tmp_path):
    data = HEADER + "".join(f"u{n},a,{1 + n % 5}\n" for n in range(8)) + "x,b,3\n"
    made = task(tmp_path, data, test=HEADER + "".join(f"u{n},b,3\n" for n in range(8)))
    for items, warned in (([], True), (["b"], False)):
        profiles = dict.fromkeys(made.users, msgspec.structs.replace(ANN, items=items))
        warnings = made.score(made.users, MODEL, profiles).warnings
        assert any("lists are poor" in warning for warning in warnings) == warned


def test_other_protocols_get_no_baselines_of_dp_mf(tmp_path):
    made = task(tmp_path, test=DATA, settings=SimpleNamespace(top=10))
    baselines = made.score(made.users, MODEL, {}).baselines
    assert " ".join(baselines) == "own-mean own-mean-shrunk global-mean central-biases central-mf"


def test_test_rows_shape_neither_the_catalogue_nor_the_roster(tmp_path):
    made = task(tmp_path, test=HEADER + "ann,new,9\ncy,a,0\n")
    assert made.catalogue == Items(items=["a", "b"], courses=["", ""], low=1, high=5)
    assert made.users == ["ann", "bob"]
    assert "outside the scale, scored as they stand: 2." in notes(made)
    assert "The scale, 1 to 5, was read from the data" in notes(made)


def test_held_out_rows_reach_no_terminal_and_not_the_catalogue(tmp_path):
    data = HEADER + "".join(f"ann,i{n},{n}\n" for n in range(10))
    made = task(tmp_path, data, holdout=0.3)
    [output] = made.answers(item_model(3, [0] * 7), {})
    assert sorted(made.table.columns["item"]) == made.catalogue.items
    held = [item for _, item, _ in output.rows]
    assert sorted(made.catalogue.items + held) == [f"i{n}" for n in range(10)]


def test_flags_give_the_catalogue_to_an_experiment_and_a_cluster_alike(tmp_path):
    made = task(tmp_path, scale="0:10", items="item,course\nc,\nb,y\na,x\n")
    assert made.catalogue == Items(items=["a", "b", "c"], courses=["x", "y", ""], low=0, high=10)
    side = SideInputs(items=tmp_path / "items.csv", scale="0:10")
    assert RatingsTask.public_catalogue(side) == made.catalogue
    assert not made.notes
    for lacking in ("items", "scale"):
        with pytest.raises(InputError, match=f"--{lacking}"):
            RatingsTask.public_catalogue(replace(side, **{lacking: None}))


def test_the_last_of_repeated_ratings_is_kept(tmp_path):
    table = task(tmp_path, DATA + "ann,a,2\n").table
    assert (table.columns["rating"], table.dropped) == ([3, 1, 2], {"repeated user and item": 1})


def test_terminals_get_a_raw_log_and_the_truth_is_rated_as_they_would(tmp_path):
    log = "user,item,views,watched\n"
    made = task(tmp_path, log + "ann,a,1,\nann,a,1,\nbob,b,5,80\n", test=log + "ann,b,5,\n")
    assert list(made.table.columns) == ["user", "item", "views", "watched"]
    assert made.score(made.users, MODEL, {}).baselines["own-mean"]["mae"] == pytest.approx(0.6)
    assert "the first on line 4. For percentages, give --watched-cap 100" in notes(made)


def test_friends_without_ratings_get_a_terminal_and_unknown_ones_a_note(tmp_path):
    made = task(tmp_path, friends="user,friend\ncy,ann\nann,nobody\nann,ann\n")
    assert made.users == ["ann", "bob", "cy"]
    social = replace(DP_MF, uses_friends=True)
    options = RunOptions(friends=tmp_path / "friends.csv")
    topology = RunConditions.of(social, options, made.users, made.table).topology
    assert topology.friends == [[2], [], [0]]
    assert "not in the run: 1, the first on line 3" in topology.notes[0]
    assert RunConditions.of(social, RunOptions(), made.users, made.table).topology.friends == [
        [],
        [],
        [],
    ]
    with pytest.raises(InputError, match="give --friends"):
        RunConditions.of(social, RunOptions(topology="ring"), made.users, made.table)
    with pytest.raises(InputError, match="--friends is not an option of dp-mf"):
        run("dp-mf", tmp_path / "data.csv", friends=options.friends)


@pytest.mark.parametrize(
    "model", [item_model(3, [0]), item_model(3, [0, math.nan]), item_model(3, [0, 0])]
)
def test_a_model_that_does_not_fit_is_the_collectors_fault(tmp_path, model):
    with pytest.raises(Invalid, match="model"):
        task(tmp_path, test=DATA).answers(model, {"ann": ANN})


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"scale": "1:4"}, r"data.csv, line 2: rating 5 is outside 1 to 4; .* --scale"),
        ({"scale": "1-5"}, "LOW:HIGH"),
        ({"scale": "5:1"}, "must rise"),
        ({"scale": "nan:1"}, "must rise"),
        ({"items": "item\na\n"}, "line 3: item 'b' is not in"),
        ({"data": HEADER + "ann,a,2\n"}, "every rating is 2; give the scale"),
        ({"data": DATA + "cy,a,NaN\n"}, "line 5: the rating is blank"),
        ({"data": DATA + "cy,a,1e9\n"}, "line 5: .* is this column the rating"),
        ({"data": "user,item,mark\nann,a,2\n"}, "no rating column"),
        ({"data": "user,item,views\nann,a,\n"}, "every measure of activity is blank"),
        ({"data": "user,item,views\nann,a,-1\n"}, "line 2: views '-1' is below 0"),
        ({"test": HEADER + "cy,a,2\n"}, "nothing to score"),
        ({"test": DATA, "holdout": 0.1}, "not both"),
    ],
)
def test_bad_input_names_its_cause(tmp_path, given, cause):
    with pytest.raises(InputError, match=cause):
        task(tmp_path, **given)
