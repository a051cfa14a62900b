"""`--columns` settles what headers cannot, and every such doubt points to it."""

from pathlib import Path

import pytest

from veilmesh.peers.tables import Source, read_table
from veilmesh.peers.tables.source import ReadOptions
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.schemas import CHECKINS, EDGES, ITEMS, PARTNER, RATINGS, SEQUENCES
from veilmesh.protocols.core.tables import Schema, Table
from veilmesh.sim.options.columns import parse_columns, spell_columns

RATING = {"user": ["u"], "item": ["i"], "rating": [4]}
DOUBTS = [
    ("user,movie,book,rating\nu,m,i,4\n", RATINGS, "item=book", RATING),
    ("Sales\n\nwho,Art. no,note\nu,i,4\n", RATINGS, "user=who,item=art_no,rating=3", RATING),
    ("user,item,item,rating\nu,x,i,4\n", RATINGS, "item=3", RATING),
    ("user,item,2020,2021\nu,i,3,4\n", RATINGS, "rating=2021", RATING),
    ("u 2010-10-19T23:55:27Z i 4\n", RATINGS, "item=3,rating=4", RATING),
    ("wer,wen\nann,bo\n", EDGES, "source=wen,target=wer", {"source": ["bo"], "target": ["ann"]}),
    ("7,0.5\n", PARTNER, "user=1", {"user": ["7"], "column 2": ["0.5"]}),
    ("user,item,time\nu,i,01/02/2024\n", SEQUENCES, "time=", {"user": ["u"], "item": ["i"]}),
    (
        "u 1970-01-01T00:00:05Z 30.2 -97.7 22847\n",
        CHECKINS,
        "lat=3,lon=4,item=5",
        {"user": ["u"], "item": ["22847"], "lat": [30.2], "lon": [-97.7]},
    ),
]


def read(folder: Path, content: str, schema: Schema, columns: str = "") -> Table:
    (folder / "t.csv").write_text(content)
    return read_table(
        Source(folder / "t.csv", "t.csv", ReadOptions(parse_columns(columns))), schema
    )


@pytest.mark.parametrize(("content", "schema", "columns", "expected"), DOUBTS)
def test_a_doubt_suggests_the_flag_which_settles_it(
    tmp_path: Path, content: str, schema: Schema, columns: str, expected: object
) -> None:
    with pytest.raises(InputError, match="--columns "):
        read(tmp_path, content, schema)
    assert read(tmp_path, content, schema, columns).columns == expected


def test_a_choice_wins_over_the_header(tmp_path: Path) -> None:
    table = read(tmp_path, "user,item,rating,x\ni,u,1,4\n", RATINGS, "user=item,item=1,rating=x")
    assert table.columns == RATING
    assert (table.taken, table.unused) == (
        {"user": "item", "item": "user", "rating": "x"},
        ["rating"],
    )
    assert list(read(tmp_path, "item,a,b\n1,2,3\n", ITEMS, "a=").columns) == ["item", "b"]


@pytest.mark.parametrize(
    ("content", "columns", "cause"),
    [
        ("user,item,rating\nu,i,4\n", "user=uid", "no such column in the header .'user', 'item'"),
        ("1,2,4\n", "user=uid", "user=uid: no such column"),
        ("1,2,4\n", "user=0", "positions here go from 1 to 3"),
        ("1,2,4\n", "user=2,item=2", "column 2 to user and item"),
        ("1,2,4\n", "user=", "cannot be left out"),
        ("1,2,4\n", "user", "takes pairs"),
        ("1,2,4\n", "user=1,user=2", "user twice"),
    ],
)
def test_wrong_choices(tmp_path: Path, content: str, columns: str, cause: str) -> None:
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content, RATINGS, columns)


def test_a_dict_keeps_awkward_headers() -> None:
    text = spell_columns({"user": 'a, "b"=c', "time": None, "test": {"item": 2}})
    assert parse_columns(text) == {"user": 'a, "b"=c', "time": "", "test.item": "2"}
