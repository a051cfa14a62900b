"""`all`, and protocols of different tasks: who runs, on what, and how they are scored."""

import math
from dataclasses import replace

import networkx
import pandas
import pytest
from msgspec import structs

from veilmesh.protocols.core.errors import InputError
from veilmesh.sim import generate, run
from veilmesh.sim.comparison import common, comparison
from veilmesh.sim.comparison.reading import Tables
from veilmesh.sim.comparison.selection import choose_grid

CLUSTERING = {"dgc-ldp", "lf-gdpr", "ldpgen"}


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    return generate.checkins(tmp_path_factory.mktemp("visits"), users=8, places=60, visits=9)


@pytest.fixture(scope="module")
def ratings(tmp_path_factory):
    return generate.ratings(tmp_path_factory.mktemp("ratings"), users=12)


def grid(data, names="all", **given):
    return choose_grid(names, data, (), 1, given, {})


def running(made):
    return {point.protocol.name for point in made.points}


def test_all_on_ratings_says_why_each_other_protocol_is_skipped(ratings):
    made = grid(ratings.train)
    assert {"dp-mf", "dp-bias", "dp-cooccurrence", "fesog"} <= running(made)
    assert not running(made) & {*CLUSTERING, *made.skipped}
    assert "no table of user, item, lat, lon" in made.skipped["cdmf"]
    assert "--items" in made.skipped["mpa-frf"]
    assert "read as users and items" in made.skipped["dgc-ldp"]


@pytest.mark.parametrize(
    ("header", "given", "is_graph"),
    [
        ("source,target\n", {}, True),
        ("user,friend\n", {}, True),
        ("user,item\n", {}, False),
        ("", {}, True),
        ("", {"holdout": "0.3"}, False),
        ("a,b\n", {"columns": "user=a,item=b"}, False),
    ],
)
def test_two_columns_are_a_graph_unless_headers_or_options_say_otherwise(
    tmp_path, header, given, is_graph
):
    edges = networkx.karate_club_graph().edges
    (data := tmp_path / "pairs.csv").write_text(header + "".join(f"{a},{b}\n" for a, b in edges))
    found = running(grid(data, **given))
    assert found >= CLUSTERING if is_graph else "dp-cooccurrence" in found
    assert is_graph == (found <= CLUSTERING)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"test": "absent.csv"}, "no protocol can run: .*absent.csv"),
        ({"epsilon": "nan"}, "epsilon must be"),
        ({"walk_steps": "2"}, "--walk-steps is not an option of .*for cdmf, "),
    ],
)
def test_a_slip_is_an_error_and_not_a_skip(ratings, given, message):
    with pytest.raises(InputError, match=message):
        grid(ratings.train, **given)


def test_a_missing_file_is_said_once(tmp_path):
    with pytest.raises(InputError, match=r"^no protocol can read the data: \S+none.csv: [^;]+$"):
        grid(tmp_path / "none.csv")


@pytest.mark.wide
def test_every_task_trains_on_the_same_rows_and_catalogue(visits):
    pytest.importorskip("torch")
    made, tables = grid(visits.train, seed=4), Tables(visits.train, {})
    assert {"cdmf", "dp-cooccurrence", "mirec"} <= running(made)
    tasks = [tables.prepare(point, *tables.read(point)) for point in made.points]
    assert len({common.training_digest(task) for task in tasks}) == 1
    assert all(task._truth == tasks[0]._truth != {} for task in tasks)
    # Left to themselves, the three tasks would not agree.
    alone = [grid(visits.train, name, seed=4, holdout=0.2).points[0] for name in running(made)]
    apart = {common.training_digest(tables.prepare(point, *tables.read(point))) for point in alone}
    assert len(apart) == 3


def test_folds_hold_out_each_item_once_and_alike_for_every_task(visits):
    made = choose_grid("cdmf,dp-cooccurrence", visits.train, (), None, {"folds": 3, "seed": 2}, {})
    assert (list(made.seeds), made.repeats) == ([6, 7, 8], "3 folds")
    tables, held = Tables(visits.train, {}), []
    for seed in made.seeds:
        points = [replace(p, options=structs.replace(p.options, seed=seed)) for p in made.points]
        places, pairs = (tables.prepare(point, *tables.read(point)) for point in points)
        assert common.training_digest(places) == common.training_digest(pairs)
        assert places._truth == pairs._truth
        for user, items in places._truth.items():
            assert not items & pairs._owned[user]
            assert abs(len(items) - len(items | pairs._owned[user]) / 3) < 1
            held += [(user, item) for item in items]
    rows = pandas.read_csv(visits.train, dtype=str).iloc[:, :2]
    assert sorted(held) == sorted(set(rows.itertuples(index=False, name=None)))


def test_protocols_that_read_different_rows_are_not_compared(ratings, monkeypatch):
    read = Tables.read

    def short_for_one(tables, point):
        inputs, table = read(tables, point)
        return inputs, table.take(range(point.protocol.name == "dp-bias", len(table)))

    monkeypatch.setattr(Tables, "read", short_for_one)
    with pytest.raises(InputError, match="dp-bias and dp-cooccurrence read different"):
        comparison.compare(grid(ratings.train, "dp-bias,dp-cooccurrence"), 1, print)


@pytest.mark.wide
def test_ratings_and_lists_are_scored_on_one_truth(ratings, tmp_path):
    given = {"test": ratings.test, "engine": "virtual", "epsilon": "50", "seed": 1}
    made = grid(ratings.train, "dp-bias,dp-cooccurrence", **given)
    done = comparison.compare(made, 1, print, folder=tmp_path)
    assert [(board.wanted, len(board.protocols)) for board in done.boards] == [
        ("ndcg", 2),
        ("rmse", 1),
    ]
    train, test = (pandas.read_csv(path, dtype=str) for path in (ratings.train, ratings.test))
    truth = test[test.user.isin(train.user)].groupby("user").item.agg(set)
    for row in done.rows[:2]:
        single = run(row.name, ratings.train, **given)
        lists = single.outputs["recommendations.csv"].groupby("user").item.agg(set)
        recalls = [len(lists[user] & items) / len(items) for user, items in truth.items()]
        assert row.quality["recall@10"].mean == pytest.approx(math.fsum(recalls) / len(recalls))
        assert row.quality["recall@10"].mean > 0
        assert row.costs["device_bytes"].mean == single.summary.device.bytes.p50
