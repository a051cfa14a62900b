import math
import statistics
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.support import PUBLIC_DATA, needs_public_data
from veilmesh.peers.tables import read_table
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Places, Recommendations
from veilmesh.protocols.core.schemas import CHECKINS
from veilmesh.sim import generate
from veilmesh.sim.results.summary import Scored
from veilmesh.sim.tasks import SideInputs, central
from veilmesh.sim.tasks.base import Scores
from veilmesh.sim.tasks.places import PlacesTask
from veilmesh.sim.tasks.ranking import items_by_user, ranking_metrics

HEADER = "user,item,lat,lon\n"
TRAIN = f"{HEADER}ann,b,0,1\nbo,a,0,0\nbo,c,0,5\ncy,c,0,5\n"
ITEMS = "item,lat,lon\nd,0,9\na,0,0\nb,0,1\nc,0,5\n"


def task(
    folder: Path,
    train: str = TRAIN,
    *,
    top: int = 1,
    seed: int | None = 0,
    holdout: float | None = None,
    **side_files: str,
) -> PlacesTask:
    for name, content in {"train": train, **side_files}.items():
        (folder / f"{name}.csv").write_text(content)
    side = SideInputs(holdout=holdout, **{name: folder / f"{name}.csv" for name in side_files})
    data = read_table(folder / "train.csv", CHECKINS)
    return PlacesTask(data, side, SimpleNamespace(top=top, factors=2), seed)


def score(made: PlacesTask, **lists: str) -> Scores:
    delivered = {user: Recommendations(items=list(items)) for user, items in lists.items()}
    return made.score(made.users, None, delivered)


def test_metrics_by_hand() -> None:
    metrics = ranking_metrics({"u": "xab", "v": "a"}, {"u": set("abc"), "lost": {"a"}}, 2)
    second = 1 / math.log2(3)
    assert list(metrics) == ["recall@2", "precision@2", "ndcg@2"]
    assert list(metrics.values()) == pytest.approx([1 / 6, 1 / 4, second / (1 + second) / 2])


def test_repeating_a_hit_gains_nothing() -> None:
    assert ranking_metrics({"u": "aa"}, {"u": set("ab")}, 2)["recall@2"] == 0.5


def test_catalogue_comes_from_the_data_and_never_from_the_test_file(tmp_path: Path) -> None:
    made = task(tmp_path, test=f"{HEADER}ann,z,1,1\n")
    assert made.catalogue == Places(items=list("abc"), lat=[0] * 3, lon=[0, 1, 5], city=[""] * 3)


def test_a_standing_cluster_gets_the_same_catalogue(tmp_path: Path) -> None:
    made = task(tmp_path, items=ITEMS)
    assert made.catalogue.items == list("abcd")
    assert PlacesTask.public_catalogue(SideInputs(items=tmp_path / "items.csv")) == made.catalogue
    with pytest.raises(InputError, match="--items"):
        PlacesTask.public_catalogue(SideInputs())


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"items": "item,lat,lon\na,0,0\nb,0,1\n"}, r"train.csv, line 4: place 'c' is not in"),
        ({"items": f"{ITEMS}a,0,2\n"}, "items.csv, line 6: .* line 3, with another lon"),
        ({"test": "user,item\nzed,a\n"}, "nothing to score, as no row is by a user"),
        ({"test": TRAIN}, "nothing to score, as no row is of a place new"),
        ({"test": "user,item\nann,a\n", "holdout": 0.1}, "not both"),
        ({"holdout": 1.0}, "above 0 and below 1"),
        ({"holdout": math.nan}, "above 0 and below 1"),
        ({"train": f"{HEADER}ann,a,0,0\n", "holdout": 0.5}, "no user has two items"),
    ],
)
def test_refusals(tmp_path: Path, inputs: dict, message: str) -> None:
    with pytest.raises(InputError, match=message):
        task(tmp_path, **inputs)


def test_the_commonest_coordinates_win_without_a_catalogue(tmp_path: Path) -> None:
    made = task(tmp_path, f"{HEADER}ann,a,1,1\nbo,a,2,2\ncy,a,2,2\n")
    assert made.catalogue.lat == [2]
    assert made.table.columns["lat"] == [2, 2, 2]
    assert "1, the first on line 2" in score(made).notes[0]


def test_the_catalogue_overrules_coordinates_and_cities_in_the_data(tmp_path: Path) -> None:
    train = "user,item,lat,lon,city\nann,a,3,3,x\nann,a,0,0,y\nann,a,0,0.00001,x\n"
    made = task(tmp_path, train, items="item,lat,lon,city\na,0,0,x\n")
    assert (made.table.columns["lat"], made.table.columns["city"]) == ([0] * 3, ["x"] * 3)
    assert "2, the first on line 2" in score(made).notes[0]


def test_cities_only_in_the_catalogue_apply_to_the_rows(tmp_path: Path) -> None:
    made = task(tmp_path, f"{HEADER}ann,a,0,0\n", items="item,lat,lon,city\na,0,0,x\n")
    assert made.table.columns["city"] == ["x"]
    assert not score(made).notes


def test_cities_only_in_the_data_are_set_aside(tmp_path: Path) -> None:
    made = task(tmp_path, "user,item,lat,lon,city\nann,a,0,0,x\n", items=ITEMS)
    assert "city" not in made.table.columns
    assert set(made.catalogue.city) == {""}
    assert "one city" in score(made).notes[0]


def test_holdout_is_hidden_seeded_and_independent_of_row_order(tmp_path: Path) -> None:
    lines = [f"{user},{item},0,0\n" for user in ("ann", "bo") for item in range(20)] * 2
    lines.append("cy,0,0,0\n")

    def kept(order: list[str], seed: int | None) -> dict[str, set[str]]:
        return items_by_user(task(tmp_path, HEADER + "".join(order), holdout=0.25, seed=seed).table)

    first = kept(lines, 1)
    assert {user: len(items) for user, items in first.items()} == {"ann": 15, "bo": 15, "cy": 1}
    assert first["ann"] != first["bo"]
    assert first == kept(lines[::-1], 1) != kept(lines, 2)
    assert kept(lines, None) != kept(lines, None)

    made = task(tmp_path, HEADER + "".join(lines), holdout=0.25, seed=1, top=5)
    assert made.table.dropped == {"held out for testing": 20}
    hidden = {
        user: Recommendations(items=[item for item in made.catalogue.items if item not in items])
        for user, items in first.items()
    }
    assert made.score(made.users, None, hidden).quality["recall@5"] == 1


def test_a_lost_user_is_left_out_for_every_method_and_counted_apart(tmp_path: Path) -> None:
    scores = score(task(tmp_path, test="user,item\nann,a\nbo,b\n"), ann="a")
    alone = score(task(tmp_path, test="user,item\nann,a\n"), ann="a")
    assert (scores.quality["recall@1"], scores.baselines) == (1, alone.baselines)
    assert scores.scored == Scored(unit="user", count=1, lost=1, with_lost=0.5)
    made = task(tmp_path, test="user,item\nann,a\nbo,b\n")
    assert made.quality(made.users, None, {"ann": Recommendations(items=["a"])})["recall@1"] == 0.5


def test_what_only_the_test_file_has(tmp_path: Path) -> None:
    made = task(tmp_path, test="user,item\nann,a\nann,z\nann,b\nzed,a\n")
    scores = score(made, ann="a")
    assert made.users == ["ann", "bo", "cy"]
    assert scores.quality["recall@1"] == 0.5  # z is a miss; b and zed are not scored
    assert len(scores.notes) == 3


def test_without_truth_there_is_output_and_no_score(tmp_path: Path) -> None:
    made = task(tmp_path)
    assert not score(made, ann="a").quality
    output = made.tabulate(made.users, None, {"cy": Recommendations(items=["b", "a"])})
    assert (output.filename, output.header) == ("recommendations.csv", ("user", "rank", "item"))
    assert output.rows == [("cy", 1, "b"), ("cy", 2, "a")]


@pytest.mark.parametrize(("wanted", "nearest", "popularity"), [("a", 1, 0), ("c", 0, 1)])
def test_baselines_keep_to_the_users_city(
    tmp_path: Path, wanted: str, nearest: int, popularity: int
) -> None:
    # Over the border, e is both closer to ann and more visited than anything in her own city.
    items = "item,lat,lon,city\na,0,0,y\nb,0,1,y\nc,0,5,y\ne,0,1,x\nf,0,9,x\n"
    train = f"{TRAIN}ann,b,0,1\nann,f,0,9\n" + "".join(f"{user},e,0,1\n" for user in "uvw")
    baselines = score(
        task(tmp_path, train, items=items, test=f"user,item\nann,{wanted}\n")
    ).baselines
    assert baselines["nearest"]["recall@1"] == nearest
    assert baselines["popularity"]["recall@1"] == popularity


def test_own_area_follows_where_a_user_goes_most_and_not_their_centre(tmp_path: Path) -> None:
    items = "item,lat,lon\nhome,0,0\nwork,0,0.2\nmid,0,0.1\ncafe,0,0.001\nbar,0,0.201\n"
    for usual, wanted in (("home,0,0", "cafe"), ("work,0,0.2", "bar")):
        train = f"{HEADER}ann,home,0,0\nann,work,0,0.2\nann,{usual}\n"
        made = task(tmp_path, train, items=items, test=f"user,item\nann,{wanted}\n")
        baselines = score(made).baselines
        assert (baselines["own-area"]["recall@1"], baselines["nearest"]["recall@1"]) == (1, 0)


@pytest.mark.wide
@needs_public_data
def test_popularity_and_own_area_on_the_five_public_cities(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(PlacesTask, "_central", lambda *_: {})  # seconds that this does not need
    recalls = []
    for city in (PUBLIC_DATA / "places").iterdir():
        side = SideInputs(items=city / "places.csv", test=city / "test.csv")
        made = PlacesTask(
            read_table(city / "train.csv", CHECKINS), side, SimpleNamespace(top=10, factors=10), 0
        )
        recalls.append({name: own["recall@10"] for name, own in score(made).baselines.items()})
    for name, expected in (("popularity", 0.122), ("own-area", 0.105)):
        assert statistics.mean(city[name] for city in recalls) == pytest.approx(expected, abs=0.005)


def central_scores(train: Path, test: Path, factors: int, seed: int) -> dict[str, float]:
    settings = SimpleNamespace(top=5, factors=factors)
    made = PlacesTask(read_table(train, CHECKINS), SideInputs(test=test), settings, seed)
    return {name: scores["ndcg@5"] for name, scores in score(made).baselines.items()}


def test_central_baselines_follow_factors_and_seed_but_not_row_order(tmp_path: Path) -> None:
    visits = generate.checkins(tmp_path, users=160, places=120, cities=2)
    first = central_scores(visits.train, visits.test, 8, 0)
    for name in ("central-mf", "central-bpr", "central-ease"):
        assert first[name] > 1.5 * first["popularity"]

    def changed(factors: int, seed: int) -> set[str]:
        scores = central_scores(visits.train, visits.test, factors, seed)
        return {name for name in first if scores[name] != first[name]}

    assert changed(1, 0) == {"central-mf", "central-bpr"}
    assert {"central-bpr"} <= changed(8, 1) <= {"central-mf", "central-bpr"}
    header, *rows = visits.train.read_text().splitlines(keepends=True)
    visits.train.write_text("".join([header, *reversed(rows)]))
    assert not changed(8, 0)


def test_ease_is_left_out_of_a_city_too_large_for_it(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(central, "EASE_LARGEST_SIDE", 2)
    scores = score(task(tmp_path, test="user,item\nann,a\n"), ann="a")
    assert list(scores.baselines) == [
        "nearest",
        "own-area",
        "popularity",
        "central-mf",
        "central-bpr",
    ]
    assert "no central-ease baseline" in scores.notes[0]
