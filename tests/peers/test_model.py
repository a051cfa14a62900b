"""A run's saved model, and what a newcomer gets from it."""

import csv
import io
import zlib

import msgspec
import pandas
import pytest
from msgspec.structs import replace

from tests.cluster.standing import succeeds, veilmesh
from tests.support import ROOT, wide
from veilmesh.peers import InputError, Model, model_file
from veilmesh.peers.model_file import MODEL_FILE, MODEL_MAGIC, model_bytes, read_model
from veilmesh.protocols import kit
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.codec import encode
from veilmesh.sim import generate, run

pytestmark = pytest.mark.plain_links

MAKERS = {
    "dp-bias": generate.ratings,
    "dp-mf": generate.ratings,
    "fesog": generate.ratings,
    "dp-cooccurrence": generate.choices,
    "dp-transitions": generate.sequences,
    "mirec": generate.sequences,
    "dp-places": generate.checkins,
}
MARK = "person-"
STORED = ROOT / "tests/formats/v1/models"


def trained(folder, protocol, users=24, **options):
    """The rows, and the result of a run on them."""
    rows = pandas.read_csv(MAKERS[protocol](folder, users=users).train)
    rows["user"] = MARK + rows["user"].astype(str)
    return rows, run(protocol, rows, engine="virtual", out=folder / "out", **options)


def lists_of(result):
    table = result.outputs["recommendations.csv"]
    return {user: own["item"].tolist() for user, own in table.groupby("user")}


@pytest.fixture(scope="module")
def rated(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("rated"), "dp-mf", epsilon=8, seed=987654321)


@pytest.mark.parametrize(
    ("protocol", "options"),
    [
        ("dp-bias", {}),
        ("dp-mf", {}),
        ("dp-cooccurrence", {"epsilon": 200}),
        ("dp-transitions", {"epsilon": 2000}),
        ("dp-places", {}),
        wide("mirec", {"epochs": 1, "factors": 8}),
    ],
)
def test_a_participants_rows_give_the_list_that_the_run_gave(tmp_path, protocol, options):
    rows, result = trained(tmp_path, protocol, **options)
    model, expected = Model(result.folder), lists_of(result)
    assert model.recommend_each(rows) == expected
    assert len(set(map(tuple, expected.values()))) > 1
    user = min(expected)
    assert model.recommend(rows[rows["user"] == user].drop(columns="user")) == expected[user]
    assert len(model.recommend()) == len(model.recommend([], top=10)) == 10
    assert MARK.encode() not in (result.folder / MODEL_FILE).read_bytes()


@pytest.mark.wide
def test_fesog_fits_a_newcomer_nearly_as_it_fitted_a_participant(tmp_path):
    rows, result = trained(tmp_path, "fesog", epochs=3, seed=1)
    model, expected = Model(result.folder), lists_of(result)
    found = model.recommend_each(rows)
    assert sum(len({*found[user]} & {*own}) for user, own in expected.items()) >= 9 * len(expected)
    assert len(model.recommend()) == 10
    assert "no epsilon" in model.cautions[0]
    assert MARK.encode() not in (result.folder / MODEL_FILE).read_bytes()


@pytest.mark.wide
def test_central_training_saves_a_model_with_no_guarantee(tmp_path):
    made = generate.sequences(tmp_path, users=24)
    result = run("mirec", made.train, central=True, epochs=1, factors=8, out=tmp_path / "out")
    model = Model(result.folder)
    assert (model.run, model.privacy["guarantee"]) == (None, "none")
    assert model.recommend_each(made.train) == lists_of(result)


def test_a_newcomer_fits_their_own_part_where_the_collector_fitted_a_participants(tmp_path):
    _, result = trained(tmp_path, "dp-mf", preset="paper", epochs=3, negatives="thompson")
    model = Model(result.folder)
    glad, sour = ({f"i{item}": rating for item in range(6)} for rating in (5, 1))
    assert model.predict(glad, ["i9"]) > model.predict(sour, ["i9"])
    assert model.recommend(glad) == model.recommend(glad)


def test_nothing_in_the_file_grows_with_the_users(tmp_path):
    items = pandas.DataFrame({"item": [f"i{item}" for item in range(60)]})
    sizes = set()
    for users in (10, 30):
        (folder := tmp_path / str(users)).mkdir()
        _, result = trained(folder, "dp-mf", users, refit=False, items=items, scale="1:5")
        sizes.add((result.folder / MODEL_FILE).stat().st_size)
        cautions = " ".join(Model(result.folder).cautions)
        assert "read from" not in cautions
        assert "seeded" not in cautions
    assert len(sizes) == 1


def test_the_file_says_what_it_may_give_away_and_keeps_the_seed_out(rated):
    _, result = rated
    model, data = Model(result.folder), (result.folder / MODEL_FILE).read_bytes()
    assert model.privacy["epsilon"] == 8
    assert model.settings == result.summary.settings
    for words in ("was seeded", "catalogue was read", "scale was read", "which items a user has"):
        assert sum(words in caution for caution in model.cautions) == 1
    assert encode(987654321) not in data
    assert b"987654321" not in data


def test_predictions_are_the_runs(tmp_path):
    made = generate.ratings(tmp_path, users=20)
    result = run("dp-bias", made.train, test=made.test, engine="virtual", out=tmp_path / "out")
    rows, expected = pandas.read_csv(made.train), result.output.query("user == 'u3'")
    found = Model(result.folder).predict(rows.query("user == 'u3'"), expected["item"])
    assert found == pytest.approx(expected["prediction"].tolist(), abs=1e-3)


def test_unknown_items_and_strange_rows(rated):
    rows, result = rated
    model = Model(result.folder)
    assert model.recommend({"i1": 5, "new": 1}) == model.recommend({"i1": 5})
    with pytest.warns(UserWarning, match="knows none of its items"):
        assert model.recommend({"new": 1}) == model.recommend()
    with pytest.warns(UserWarning, match="moved 1 rating"):
        assert model.predict({"i1": 9}, "i2") == model.predict({"i1": 5}, "i2")
    assert sorted(model.recommend({"i1": 5}, top=1000)) == sorted({*model.items} - {"i1"})
    assert model.recommend_each([]) == {}
    for call, cause in {
        lambda: model.recommend(rows): "of 24 users",
        lambda: model.recommend_each({"i1": 5}): "no user column",
        lambda: model.recommend(["i1"]): "neither of ratings nor",
        lambda: model.recommend(top=0): "top must be",
    }.items():
        with pytest.raises(InputError, match=cause):
            call()


def _with_checksum(body):
    return MODEL_MAGIC + b"\x01" + zlib.crc32(body).to_bytes(4) + body


def _changed(saved, part, **changes):
    fields = msgspec.msgpack.decode(getattr(saved, part)) | changes
    return model_bytes(replace(saved, **{part: msgspec.Raw(encode(fields))}))


def test_a_bad_file_is_refused_with_its_cause(rated, tmp_path, monkeypatch):
    good = rated[1].folder / MODEL_FILE
    data, saved, path = good.read_bytes(), read_model(good), tmp_path / "bad"
    items = Model(good).items
    for content, cause in [
        *((data[:size], "cut off or damaged") for size in (0, 5, 20, len(data) - 1)),
        (data[:-9] + bytes([data[-9] ^ 1]) + data[-8:], "damaged"),
        (_with_checksum(encode([1])), "damaged"),
        (b"user,item\n", "not a saved model"),
        (data.replace(MODEL_MAGIC + b"\x01", MODEL_MAGIC + b"\x02"), "format 2.*newer"),
        (model_bytes(replace(saved, protocol="os:system")), "unknown protocol"),
        (model_bytes(replace(saved, protocol="dp-bias")), "do not fit"),
        (_changed(saved, "settings", factors=4), "another rank"),
        (_changed(saved, "settings", factors=0), "--factors"),
        (_changed(saved, "model", biases=b""), "does not fit the catalogue"),
        (_changed(saved, "model", usual=float("nan")), "not finite"),
        (_changed(saved, "catalogue", items=[items[0]] * len(items)), "once each"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"bad.*{cause}"):
            Model(path)
    with pytest.raises(InputError, match="No such file"):
        Model(tmp_path / "absent")
    monkeypatch.setattr(model_file, "LARGEST", len(data) - 1)
    with pytest.raises(InputError, match="at most"):
        Model(good)


@pytest.mark.parametrize(
    ("protocol", "settings", "instead"),
    [
        ("cdmf", {}, "dp-places"),
        ("mpa-frf", {}, "dp-mf"),
        ("fesog", {"method": "paper"}, "--method secure"),
        ("dgc-ldp", {}, "offers none"),
        ("dp-bias", {}, "run it again"),
    ],
)
def test_a_folder_with_no_model_says_why(tmp_path, protocol, settings, instead):
    settings = registry.find(protocol).settings(**settings)
    summary = msgspec.json.encode({"protocol": protocol, "settings": settings})
    (tmp_path / "result.json").write_bytes(summary)
    with pytest.raises(InputError, match=instead):
        Model(tmp_path)


def test_it_is_replaced_with_the_other_results_and_a_users_file_is_kept(tmp_path):
    out, options = tmp_path / "out", {"engine": "virtual", "overwrite": True}
    out.mkdir()
    (out / MODEL_FILE).write_text("mine")
    with pytest.raises(InputError, match=f"already holds {MODEL_FILE}"):
        trained(tmp_path, "dp-mf", 10)
    trained(tmp_path, "dp-mf", 10, overwrite=True)
    assert (out / "model-kept-1.veilmesh").read_text() == "mine"
    assert Model(out).protocol == "dp-mf"
    run("dgc-ldp", generate.graph(tmp_path, nodes=30, communities=2).edges, out=out, **options)
    assert not (out / MODEL_FILE).exists()


def test_the_command_writes_text_as_text(tmp_path):
    items = ["=1+1", "007", 'é,"x"', "seen"]
    rows = [(user, item, 1 + user % 5) for user in range(8) for item in items]
    table = pandas.DataFrame(rows, columns=["user", "item", "rating"])
    folder = run("dp-mf", table, engine="virtual", out=tmp_path / "out").folder
    mine, out = tmp_path / "mine.csv", tmp_path / "list.csv"
    mine.write_text("seen,4\nnew,2\n")
    done = succeeds("recommend", folder, mine)
    header, *found = csv.reader(io.StringIO(done.stdout))
    assert header == ["rank", "item", "prediction"]
    assert {item for _, item, _ in found} == {"'=1+1", "007", 'é,"x"'}
    assert "left out 1 of its 2 items" in done.stderr

    mine.write_text("user,item,rating\nann,seen,4\nbob,007,2\n")
    succeeds("recommend", folder / MODEL_FILE, mine, "--top=1", "--out", out)
    assert [line[:6] for line in out.read_text().splitlines()] == ["user,r", "ann,1,", "bob,1,"]
    again = veilmesh("recommend", folder, "--out", out)
    assert again.returncode == 2
    assert "--overwrite" in again.stderr
    assert "any stranger" in succeeds("recommend", folder).stderr
    assert "Caution:   The catalogue" in succeeds("recommend", folder, "--about").stdout


def test_the_command_says_why_predictions_are_out_of_order():
    done = succeeds("recommend", STORED / "dp-bias.veilmesh")
    predictions = [float(row["prediction"]) for row in csv.DictReader(io.StringIO(done.stdout))]
    assert predictions != sorted(predictions, reverse=True)
    assert "dp-bias ranks by popularity" in done.stderr


@pytest.mark.wide
def test_fesog_refuses_a_file_whose_two_parts_differ_in_rank(tmp_path):
    pytest.importorskip("torch")
    path = tmp_path / "bad"
    path.write_bytes(_changed(read_model(STORED / "fesog.veilmesh"), "model", factors=b""))
    with pytest.raises(InputError, match="another rank"):
        Model(path)


class Ranking(kit.Message, frozen=True):
    items: list[str]


async def idle(party, settings, catalogue, rows):
    await party.serve(kit.on(Ranking, "collector", lambda _: kit.Done()))
    return kit.Recommendations(items=[])


async def rank(party, settings, catalogue):
    ranking = Ranking(catalogue.items[::-1])
    await party.broadcast(kit.Step(1, "ranking"), ranking, kit.Done)
    return ranking if settings.top > 1 else None


def recommender(settings, catalogue, model):
    return lambda rows, top: kit.Recommendations(
        items=[item for item in model.items if item not in rows["item"]][:top]
    )


class Top(kit.Settings, frozen=True, kw_only=True):
    top: int = 2


PLUG_IN = kit.Protocol(
    name="backwards",
    summary="Recommend the end of the catalogue",
    task="top-n",
    schema=kit.PAIRS,
    catalogue=kit.Items,
    owners=lambda _: ("user",),
    settings=Top,
    privacy=lambda _: kit.Privacy(guarantee="none", unit="nothing", leaks=()),
    terminal=f"{__name__}:idle",
    collector=f"{__name__}:rank",
    model=kit.PublicModel(kind=Ranking, recommender=f"{__name__}:recommender"),
)


def test_a_plug_in_can_save_a_model_and_a_wrong_one_does_not_lose_its_run(tmp_path):
    rows = pandas.DataFrame({"user": [*"uvwx"], "item": [*"abcd"]})
    options = {"engine": "virtual", "out": tmp_path, "overwrite": True}
    with registry.registered("backwards", f"{__name__}:PLUG_IN"):
        run("backwards", rows, **options)
        assert Model(tmp_path).recommend(["c"]) == ["d", "b"]
        assert "No model was saved" in run("backwards", rows, top=1, **options).summary.warnings[-1]
    assert not (tmp_path / MODEL_FILE).exists()
