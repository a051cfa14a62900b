"""Files as people save them give the clean file's result."""

import gzip
from pathlib import Path

import pytest

from tests.peers.tables.samples import read, rows
from tests.support import PUBLIC_DATA, needs_public_data
from veilmesh.peers.tables import read_table
from veilmesh.protocols.core import schemas
from veilmesh.protocols.core.schemas import (
    CHECKINS,
    EDGES,
    ITEMS,
    LABELS,
    PARTNER,
    RATINGS,
    SEQUENCES,
)
from veilmesh.protocols.core.tables import Schema

PLAIN = "Zoë,007\n007,Björn\nBjörn,Zoë\n"
HEADED = f"source,target\n{PLAIN}"
SAME_GRAPH = {
    "commas": PLAIN,
    "spaces": PLAIN.replace(",", "   "),
    "tabs": HEADED.replace(",", "\t"),
    "semicolons": PLAIN.replace(",", ";"),
    "bars": PLAIN.replace(",", "|"),
    "padded": HEADED.replace(",", " , "),
    "tabs and spaces": "Zoë 007\n007\tBjörn\n Björn \t Zoë \n",
    "byte-order mark": HEADED.encode("utf-8-sig"),
    "windows-1252": HEADED.replace("\n", "\r\n").encode("cp1252"),
    "unicode text": HEADED.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(HEADED.encode()),
    "weights": PLAIN.replace("\n", ",0.5\n"),
    "weights with decimal commas": PLAIN.replace(",", " ").replace("\n", " 0,5\n"),
    "networkx attributes": PLAIN.replace(",", " ").replace("\n", " {}\n"),
    "hash header": f'# a "graph\n# From\tTo\n{PLAIN}',
    "percent header": f"%%sym unweighted\n% 3 3\n{PLAIN}",
    "commented names": "#target,source\n007,Zoë\nBjörn,007\nZoë,Björn\n",
    "title": f"Who writes to whom, by month, in 2024\n\n{HEADED}",
    "title of two cells": f"Exported by,Ann\n\n{HEADED}",
    "title without header": f"Our graph,\n{PLAIN}",
    "separator hint": "sep=;\n" + PLAIN.replace(",", ";"),
    "empty rows": HEADED.replace("\n", "\n,\n\n"),
    "mixed line ends": "Zoë,007\r007,Björn\r\nBjörn,Zoë",
    "trailing separators": HEADED.replace("\n", ",,\n"),
    "synonyms": f"From Node ID,TO_NODE\n{PLAIN}",
    "other columns": ',note,target,source\n0,"a, b",007,Zoë\n1,5" x,Björn,007\n2,"a" b,Zoë,Björn',
    "two files joined": "source,target\nZoë,007\nsource,target\n007,Björn\nBjörn,Zoë\n",
    "networkx dicts": "Zoë 007 {}\n007 Björn {'a': 1, 'b': 2}\nBjörn Zoë {'a': 1, 'b': 2}\n",
    "arrows": PLAIN.replace(",", " -> "),
    "markdown": "| from | to |\n|---|---|\n|" + PLAIN.replace(",", "|").replace("\n", "|\n|"),
    "psql": " from | to\n------+----\n" + PLAIN.replace(",", " | ") + "(3 rows)\n",
    "totals": f"{HEADED}Total,\n",
    "pandas' numbers": ",0,1\n0,Zoë,007\n1,007,Björn\n2,Björn,Zoë\n",
    "pandas between spaces": " source target\n0 Zoë 007\n1 007 Björn\n2 Björn Zoë\n",
    "R": '"V1" "V2"\n"1" "Zoë" "007"\n"2" "007" "Björn"\n"3" "Björn" "Zoë"\n',
    "fenced": f"```csv\n{HEADED}```\n",
}


@pytest.mark.parametrize("content", SAME_GRAPH.values(), ids=SAME_GRAPH)
def test_the_same_graph_however_it_is_saved(tmp_path: Path, content: str | bytes) -> None:
    assert rows(tmp_path, content, EDGES) == [("Zoë", "007"), ("007", "Björn"), ("Björn", "Zoë")]


@pytest.mark.parametrize(
    ("content", "schema", "expected"),
    [
        ("a#1 b\nc d\n", EDGES, [("a#1", "b"), ("c", "d")]),
        ("a b\nc d\n", EDGES, [("a", "b"), ("c", "d")]),
        ('"New York",Boston\n', EDGES, [("New York", "Boston")]),
        ('"New York" Boston\nBoston Rome\n', EDGES, [("New York", "Boston"), ("Boston", "Rome")]),
        ("New York,Las Vegas\n", EDGES, [("New York", "Las Vegas")]),
        ("user,ann\nann,bo\n", EDGES, [("user", "ann"), ("ann", "bo")]),
        ("0,1\nann,bo\nbo,cy\n", EDGES, [("ann", "bo"), ("bo", "cy")]),
        ("NA,null\nnull,1e3\n", EDGES, [("NA", "null"), ("null", "1e3")]),
        ("1 1\n1 2\n1 2\n", EDGES, [("1", "1"), ("1", "2"), ("1", "2")]),
        (
            "%%MatrixMarket matrix coordinate real general\n%\n3 4 1\n2 1 4\n",
            RATINGS,
            [("2", "1", 4)],
        ),
        ("1,2\n2,3\n3,4\nTotal,3\n", EDGES, [("1", "2"), ("2", "3"), ("3", "4")]),
        ("Shell,Total\nTotal,BP\n", EDGES, [("Shell", "Total"), ("Total", "BP")]),
        ("id,target\n0,8\n", LABELS, [("0", "8")]),
        ("1::2::5::978300760\n", RATINGS, [("1", "2", 5)]),
        ("1::2::5::978300760\n", SEQUENCES, [("1", "2", 978300760, 5)]),
        ("ann,Heat,4\nbo,Up,3\n", RATINGS, [("ann", "Heat", 4), ("bo", "Up", 3)]),
        ("1;2;4,5\n1;3;2\n", RATINGS, [("1", "2", 4.5), ("1", "3", 2)]),
        ('1,2,"4,5"\n1,3,"1,250"\n', RATINGS, [("1", "2", 4.5), ("1", "3", 1.25)]),
        ('1,2,4.5\n1,3,"1,250"\n', RATINGS, [("1", "2", 4.5), ("1", "3", 1250)]),
        ("1;2;1.234,5\n", RATINGS, [("1", "2", 1234.5)]),
        ("movieId,userId,timestamp,rating\n2,1,never,5\n", RATINGS, [("1", "2", 5)]),
        ("u;p;37,781;−122,403;sf\n", CHECKINS, [("u", "p", 37.781, -122.403, "sf")]),
        ("user,poi,Longitude,Latitude,city\nu,p,2,1\n", CHECKINS, [("u", "p", 1, 2, None)]),
        ("item,\n1,\n", ITEMS, [("1",)]),
        ("id,title,year\n1,Up,2009\n2,,\n", ITEMS, [("1", "Up", "2009"), ("2", None, None)]),
        ("user,age,kind\na,,x\nb,3,x\na,,x\n", PARTNER, [("b", "3", "x"), ("a", None, "x")]),
    ],
)
def test_cells(tmp_path: Path, content: str, schema: Schema, expected: list[object]) -> None:
    assert rows(tmp_path, content, schema) == expected


@pytest.mark.parametrize("name", ["é", "€£¥©®", "Ã©", "東京", "Ωж", "👩‍🔧", "ßÿþðþÿß", "\x1b[32m"])
@pytest.mark.parametrize("padding", [0, 2000])
def test_utf8_is_never_taken_for_another_encoding(tmp_path: Path, name: str, padding: int) -> None:
    content = "# coding: cp1252\nsource,target\n" + "a,b\n" * padding + f"{name},{name}\n"
    table = read(tmp_path, content, EDGES)
    assert table.columns["source"][-1] == name
    assert not table.notes


@pytest.mark.parametrize("shape", ["general", "symmetric"])
def test_a_symmetric_matrix_holds_friendships(tmp_path: Path, shape: str) -> None:
    table = read(tmp_path, f"%%MatrixMarket matrix coordinate pattern {shape}\n3 3 1\n2 1\n", EDGES)
    assert (table.lines, table.undirected) == ([3], shape == "symmetric")


def test_the_last_of_a_repeated_rating_wins_and_is_counted(tmp_path: Path) -> None:
    table = read(tmp_path, "user,item,rating\r\n1,2,2\n\n1,3,1\r1,2,2.5\n", RATINGS)
    assert table.columns == {"user": ["1", "1"], "item": ["3", "2"], "rating": [1, 2.5]}
    assert table.lines == [4, 5]
    assert table.dropped == {"repeated user and item": 1}


@pytest.mark.parametrize(
    ("content", "schema", "note"),
    [
        ("von,nach\n1,2\n", EDGES, "took 'von' as source, 'nach' as target"),
        (HEADED.encode("cp1252"), EDGES, "read as Windows-1252"),
        (f"Our graph\n{PLAIN}", EDGES, "taken for a title"),
        ("1,2\n2,3\n3,4\nAll,3\n", EDGES, "line 4: 'All' was read as the source"),
        ("from,to\na,b\nTotal,3\n", EDGES, "'Total' was read as a row, not as a total"),
        ("1,2\n2,nan\n3,4\n4,5\n", EDGES, "line 2: 'nan' was read as the target"),
        ("ann,bo\nAnn,ann\n", EDGES, "line 2: source 'Ann' is not spelled as 'ann' is"),
        ("1;4\xa0257\n", EDGES, "reformatted number"),
        ("% sym unweighted\n1 2\n", EDGES, "a friendship with --undirected"),
        ("0,1,2\n5,9,4\n", RATINGS, "delete it if it numbers columns"),
        ("9 12\n" + "1 2\n" * 12, EDGES, "delete it if it counts the rest"),
        ("".join(f"{n},7,8\n" for n in range(12)), EDGES, "though it counts the rows"),
        ("1.0,2.0\n", EDGES, "reformatted number"),
    ],
)
def test_assumptions_are_noted(
    tmp_path: Path, content: str | bytes, schema: Schema, note: str
) -> None:
    table = read(tmp_path, content, schema)
    assert note in table.notes[0]
    assert list(table.columns) == [column.name for column in schema.columns if column.required]


@pytest.mark.parametrize(
    "spelling",
    [
        "1335279900",
        "1335279900000",
        "2012-04-24T15:05:00Z",
        "2012-04-24 17:05:00+02:00",
        "2012-04-24 15:05:00 UTC",
        "2012/4/24 15:05",
        "20120424150500",
        "24.04.2012 15:05",
        "24/04/2012 15:05:00",
        "4/24/12 3:05 PM",
        "24-Apr-2012 15:05",
        "Tues, 24 Apr. 2012 17:05 GMT+0200",
        "2012Apr24 15:04:60 pm",
        "April 24th, 2012 at 3:05 pm",
        "Tue Apr 24 08:05:00 -0700 2012",
    ],
)
def test_spellings_of_one_moment(tmp_path: Path, spelling: str) -> None:
    assert rows(tmp_path, f"user;item;time\nu;i;{spelling}\n", SEQUENCES)[0][2] == 1335279900


@pytest.mark.parametrize(("other", "days"), [("13/01/1970", 31), ("01/13/1970", 1)])
def test_the_column_shows_whether_days_come_first(tmp_path: Path, other: str, days: int) -> None:
    table = read(tmp_path, f"user,item,date\nu,i,01/02/1970\nu,j,{other}\nu,k,\n", SEQUENCES)
    assert table.columns["time"] == [days * 86400, 12 * 86400, None]


@needs_public_data
@pytest.mark.parametrize(
    ("name", "schema", "count", "columns"),
    [
        ("graphs/email-eu-core/edges.txt", EDGES, 25_571, 2),
        ("graphs/email-eu-core/labels.txt", LABELS, 1_005, 2),
        ("graphs/lastfm-asia/edges.csv", EDGES, 27_806, 2),
        ("graphs/lastfm-asia/labels.csv", LABELS, 7_624, 2),
        ("graphs/slashdot/edges.txt.gz", EDGES, 948_464, 2),
        ("ratings/filmtrust/train.csv", RATINGS, 21_296, 3),
        ("ratings/filmtrust/trust.csv", schemas.FRIENDS, 1_853, 2),
        ("learning/mars-en/activity.csv", schemas.FEEDBACK, 14_984, 4),
        ("learning/mars-en/items.csv", ITEMS, 1_167, 2),
        ("sequences/beauty/test.csv.gz", SEQUENCES, 22_363, 3),
        ("explained/movielens/items.csv", ITEMS, 1_852, 21),
        ("explained/movielens/partner.csv", PARTNER, 542, 19),
    ],
)
def test_public_data(name: str, schema: Schema, count: int, columns: int) -> None:
    table = read_table(PUBLIC_DATA / name, schema)
    assert (len(table), len(table.columns), table.notes) == (count, columns, ())
