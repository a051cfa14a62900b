import re

import pytest

from veilmesh.peers.tables import read_table
from veilmesh.protocols.builtin.mpa_frf.records import Advice, Explained, Mix
from veilmesh.protocols.builtin.mpa_frf.settings import MpaFrfSettings
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.schemas import RATINGS
from veilmesh.sim.generate.cars import tastes
from veilmesh.sim.per_protocol.mpa_frf.items import read_catalogue
from veilmesh.sim.per_protocol.mpa_frf.task import ExplainedTask
from veilmesh.sim.tasks import SideInputs

ITEMS = "item,red\na,yes\nb,no\nc,yes\nd,no\n"
TRAIN = "user,item,rating\nx,a,5\nx,b,1\ny,b,5\nz,b,4\nz,c,2\n"


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


@pytest.fixture
def task(file):
    def make(test, train=TRAIN, method="own"):
        side = SideInputs(items=file("items.csv", ITEMS), test=file("test.csv", test))
        data = read_table(file("train.csv", train), RATINGS)
        return ExplainedTask(data, side, MpaFrfSettings(method=method, top=2), 0)

    return make


@pytest.fixture
def attributes(file):
    def read(*cells):
        rows = "".join(f'i{at:03},"{cell}",{at % 2}\n' for at, cell in enumerate(cells))
        catalogue = read_catalogue(file("items.csv", f"item,it,odd\n{rows}"), [])
        return {
            a.name: (a.kind, [[*a.values, None][code] for code in a.codes])
            for a in catalogue.attributes[:-1]
        }

    return read


def test_kinds_of_attribute(attributes):
    assert attributes("TRUE", "no", "") == {"it": ("flag", ["yes", "no", None])}
    assert attributes("x", "", "x") == {"it": ("flag", ["yes", "no", "yes"])}
    assert attributes("2,5", "3", "N/A") == {"it": ("number", ["2.5", "3", None])}
    assert attributes("SUV", "Van", "SUV ", "Van", "Odd") == {
        "it": ("category", ["SUV", "Van", "SUV", "Van", None])
    }
    assert attributes("War|Comedy", "Comedy", "War", "") == {
        "Comedy": ("flag", ["yes", "yes", "no", None]),
        "War": ("flag", ["yes", "no", "yes", None]),
    }
    assert attributes("War, Comedy", "Comedy", "War").keys() == {"Comedy", "War"}
    assert attributes(*["Paris, Texas", "Rome"] * 2)["it"][1][0] == "Paris, Texas"
    assert attributes("1995-10-30", "2001-01-02") == {"it": ("number", ["1995", "2001"])}


def test_a_note_says_how_each_column_was_read(file):
    text = "item,imdbId,size,tags,kind\na,7,1,p|q,film\nb,8,2,p,film\nc,9,3,q,film\n"
    read_catalogue(file("items.csv", text), notes := [])
    assert re.search(r"not used.*: imdbId, kind; numbers: size; lists: tags\.$", notes[-1])


@pytest.mark.parametrize("cells", [("", ""), ("7", "7"), ("no", "no"), ("a", "a"), ("a", "b")])
def test_a_column_that_tells_nothing_is_left_out(attributes, cells):
    assert attributes(*cells) == {}


def test_numbers_are_binned_evenly_and_a_crowded_value_stands_alone(attributes):
    _, years = attributes(*range(1990, 2006))["it"]
    assert years[:3] == ["1990 to 1991", "1990 to 1991", "1992 to 1993"]
    _, prices = attributes(*[0] * 90, *range(20_000, 20_010))["it"]
    assert set(prices) == {"0", "20,000 to 20,009"}


def test_bad_item_tables_are_refused(attributes, file):
    with pytest.raises(InputError, match=r"items.csv, line 22: it 'cheap' is not a number"):
        attributes(*range(20), "cheap")
    with pytest.raises(InputError, match="no attribute to learn"):
        read_catalogue(file("items.csv", "item,name,kind\na,A,film\nb,B,film\n"), [])
    wide = "".join(f"{item}{f',{mark}' * 301}\n" for item, mark in ("a0", "b1"))
    with pytest.raises(InputError, match="602 values in all"):
        read_catalogue(file("items.csv", f"item,c{',c'.join(map(str, range(301)))}\n{wide}"), [])
    with pytest.raises(InputError, match="--items"):
        read_catalogue(None, [])


@pytest.mark.parametrize(
    "test", ["user,item,rating\nx,c,5\nx,d,2\ny,a,4\ny,d,5\nz,d,1\n", "user,item\nx,c\ny,a\ny,d\n"]
)
def test_only_likes_are_scored(task, test):
    lists = {"x": ["c", "d"], "y": ["c", "a"], "z": ["d", "a"]}
    users = {user: Explained(items=own, why=["one", "two"]) for user, own in lists.items()}
    delivered = {"A": Advice(users=users, profiles=[], mix=Mix(eta=0, gamma=0, popularity=0))}
    made = task(test)
    scores = made.score(made.users, None, delivered)
    assert list(scores.quality.items()) == [
        ("precision@2", 0.5),
        ("recall@2", 0.75),
        ("f1@2", 0.6),
        ("coverage@2", 0.75),
        ("popularity@2", 0.25),
    ]
    assert list(scores.baselines) == ["popularity", "central-ease"]
    assert scores.baselines["central-ease"]["popularity@2"] < 0.3  # b, which x rated, is skipped
    assert made.tabulate(made.users, None, delivered).rows[1] == ("x", 2, "d", "two")


def test_data_that_cannot_be_used_is_refused_before_the_run(task):
    with pytest.raises(InputError, match="line 7: item 'e' is not in"):
        task("user,item\nx,c\n", TRAIN + "x,e,5\n")
    with pytest.raises(InputError, match="no test row is a like"):
        task("user,item,rating\nx,c,1\n")
    with pytest.raises(InputError, match="4 groups need as many active users"):
        task("user,item\nx,c\n", method="full")


def test_generated_tastes_have_the_size_that_was_asked_for(tmp_path):
    files = tastes(tmp_path, users=220, rows=820)
    train = read_table(files.train, RATINGS)
    assert (len(set(train.columns["user"])), len(train)) == (220, 820)
    assert files.partner.read_text().partition("\n")[0].count(",") == 10
