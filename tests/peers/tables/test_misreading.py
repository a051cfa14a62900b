"""A file in another layout is read rightly, or refused, or warned about. Never misread silently."""

import json
import random
import re
import shlex
from pathlib import Path

import networkx
import pandas
import pytest

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.experiment.inputs import Inputs, split_in_memory
from veilmesh.sim.experiment.inspect import inspect_tables
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.options.resolve import resolve


def lines(*rows, between=None):
    return "".join(f"{between.join(map(str, row)) if between else row}\n" for row in rows)


def records(*rows):
    return lines(*map(json.dumps, rows))


VENUES = lines(
    *(
        (
            user,
            f"v{n}",
            f"kind{n % 2}",
            "Coffee Shop",
            f"40.7{n}",
            f"-74.0{n}",
            -240,
            f"Tue Apr 03 18:0{n}:09 +0000 2012",
        )
        for user, n in [(1, 1), (1, 2), (2, 2), (2, 3), (3, 4)]
    ),
    between="\t",
)
PLACES = "item,lat,lon\nx,48.1,11.5\ny,48.2,11.6\nz,48.3,11.7\n"
RING = "1 2\n2 3\n3 4\n4 5\n5 6\n6 1\n"
RATED = "user,item,rating\n1,21,4\n2,22,2\n2,21,5\n3,23,1\n"
MATRIX = ",0,1,2,3\n0,0,1,1,0\n1,1,0,1,0\n2,1,1,0,1\n3,0,0,1,0\n"
SHELVES = "7,21,22,23\n8,22\n9,24,21\n"
NEIGHBOURS = "1 2 3 4\n2 1 3 5\n3 4 5 1\n4 5 1 2\n5 2 3 4\n"
GRID = "3,1.5,99,-2.25,4\n2,99,0.5,99,7\n4,-3.5,2.5,8,1\n"
CAPTIONS = "Id,Label,side\n1,Io,l\n2,Kim,l\n3,Lu,l\n4,Mo,r\n5,Ned,r\n6,Oz,r\n"
GAP = "1\t2011-01-01T09:00:00Z\t48.1\t11.5\tx\n2\t\t\t\t\n2\t2011-01-02T09:00:00Z\t48.2\t11.6\ty\n"
GAP_COLUMNS = "--columns user=1,time=2,lat=3,lon=4,item=5"
DATED = "user,item,date\n1,a,03/04/2023\n1,b,04/03/2023\n2,a,05/05/2023\n"
FOREST = {
    "data": "user,item,rating\n"
    + lines(*((u, i, 5 - 3 * (i % 2)) for u in range(4) for i in range(10)), between=","),
    "items": "item,size\n" + lines(*((i, "sl"[i % 2] * 3) for i in range(10)), between=","),
    "partner": "user,age,zip\n"
    + lines(*((u, 30 + u, "V6B1A" if u == 5 else 20100 + u) for u in range(14)), between=","),
}
BANNER = "%%MatrixMarket matrix coordinate pattern"


@pytest.fixture
def inspect(tmp_path, monkeypatch):
    """Takes a protocol with its flags, and the data or each table by its option."""
    monkeypatch.chdir(tmp_path)

    def inspect(command, tables):
        name, *words = shlex.split(command)
        given = {"skip_bad_rows": "--skip-bad-rows" in words or None}
        words = [word for word in words if word != "--skip-bad-rows"]
        given |= {
            flag[2:].replace("-", "_"): value
            for flag, value in zip(words[::2], words[1::2], strict=True)
        }
        for option, table in (tables if isinstance(tables, dict) else {"data": tables}).items():
            if isinstance(table, str):
                Path(option).write_text(table)
            given[option] = Path(option) if isinstance(table, str) else table
        data, protocol = given.pop("data"), registry.find(name)
        given, in_memory = split_in_memory(given)
        options, settings = resolve(protocol, RunOptions, given)
        return inspect_tables(protocol, data, options, settings, Inputs(options, in_memory))

    return inspect


def figures(data):
    found = {"rows": data.rows, **data.counts, **data.dropped}
    return found | {
        f"{o}.{name}": n for o, side in data.side.items() for name, n in figures(side).items()
    }


READ = {
    "kinds of venue are no cities": (
        "cdmf --columns user=1,item=2,lat=5,lon=6,time=8",
        VENUES,
        {"rows": 5, "items": 4},
    ),
    "stray quotes between tabs": (
        "dp-cooccurrence",
        'user\titem\tsong\na\t1\t"Run\nb\t2\tSun\nc\t1\tDub 7"\nd\t2\t"Fog\n',
        {"rows": 4, "users": 4},
    ),
    "a quoted cell of two lines between tabs": (
        "dp-cooccurrence",
        'user\titem\tsong\na\t1\t"Run\non"\nb\t2\tSun\n',
        {"rows": 2},
    ),
    "backslashes before quotes": (
        "dp-bias",
        '"user";"item";"rating"\n"1";"LP 12\\"";"2"\n"2";"a\\";"4"\n"3";"LP 12\\"";"1"\n',
        {"rows": 3, "items": 2},
    ),
    "spaces and then a tab": (
        "dp-cooccurrence",
        "1 21 4\t70\n1 22 5\t71\n2 21 3\t72\n",
        {"users": 2, "items": 2},
    ),
    "Gephi's undirected edges": (
        "dgc-ldp",
        "Source,Target,Type\nIo,Lu,Undirected\nLu,Mo,Undirected\nMo,Oz,Undirected\n",
        {"friendships": 3},
    ),
    "nodes that only the sizes declare": (
        "dgc-ldp",
        f"{BANNER} symmetric\n7 7 3\n2 1\n3 2\n4 1\n",
        {"nodes": 7, "friendships": 3},
    ),
    "an indented banner": (
        "dgc-ldp",
        f"  {BANNER} symmetric\n 4 4 3\n 2 1\n 3 2\n 4 1\n",
        {"nodes": 4, "friendships": 3},
    ),
    "sizes in a comment": (
        "dgc-ldp",
        f"{BANNER} symmetric\n% 4 4 3\n2 1 1\n3 2 1\n4 1 1\n",
        {"nodes": 4, "friendships": 3},
    ),
    "hashtags": (
        "dgc-ldp",
        "Source,Target\n# tags\n#ski,#ice\n#ice,#fun\n#fun,#ski\n",
        {"nodes": 3, "arcs": 3},
    ),
    "a value that could be a header": (
        "dp-bias --columns items.item=1",
        {"data": RATED, "items": "21,Emma,book\n22,Yoyo,toy\n23,Pan,home\n"},
        {"items.items": 3},
    ),
    "such a value further down": (
        "dp-bias --columns items.item=1",
        {"data": RATED, "items": "22|Yoyo|toy\n23|Pan|home\n21|Emma|book\n"},
        {"items.items": 3},
    ),
    "coordinates only in the catalogue": (
        "cdmf",
        {"data": "user,item\n1,x\n1,y\n2,z\n", "items": PLACES},
        {"rows": 3, "users": 2, "items": 3},
    ),
    "the same with counts and no header": (
        "cdmf",
        {"data": "1\tx\t200\n1\ty\t1\n2\tz\t3\n", "items": PLACES},
        {"rows": 3},
    ),
    "dates that are ignored": ("dp-cooccurrence", DATED, {"rows": 3}),
    "ratings that are ignored": (
        "dp-cooccurrence",
        "user,item,rating\n1,a,meh\n2,b,fine\n",
        {"rows": 2},
    ),
    "attributes that are ignored": (
        "dp-bias",
        {"data": RATED, "items": "item,x,x\n21,a,b\n21,c,d\n22,,\n23,,\n"},
        {"items.items": 3},
    ),
    "a partner's column left out": (
        "mpa-frf --groups 2 --columns partner.zip=",
        FOREST,
        {"partner.users": 14},
    ),
    "lists": ("dp-cooccurrence --layout lists", SHELVES, {"rows": 6, "users": 3, "items": 4}),
    "lists with a test file of lists": (
        "dp-cooccurrence --layout lists",
        {"data": SHELVES.replace(",", " "), "test": "7 24\n8 21 23\n9 \n"},
        {"rows": 6, "test.rows": 3, "test.empty list": 1},
    ),
    "lists with a test table": (
        "dp-cooccurrence --layout lists",
        {"data": SHELVES, "test": "7,24,5\n8,21,4\n"},
        {"test.rows": 2},
    ),
    "lists below a header": (
        "dp-cooccurrence --layout lists",
        f"user,items\n{SHELVES}",
        {"rows": 6, "users": 3},
    ),
    "lists in a cell": (
        "dp-cooccurrence --layout lists",
        'user,items,age\n7,"[21, 22]",9\n8,22,9\n',
        {"rows": 3, "items": 2},
    ),
    "lists of titles": (
        "dp-cooccurrence --layout lists",
        "7,Toy Story 2,Up\n8,Up\n",
        {"rows": 3, "items": 2},
    ),
    "lists that start with their length": (
        "dp-cooccurrence --layout lists",
        "2 21 22\n1 22\n3 21 23 24\n",
        {"rows": 6, "users": 3},
    ),
    "lists in a DataFrame": (
        "dp-cooccurrence --layout lists",
        pandas.DataFrame({"user": [7, 8], "items": [[21, 22], [22]]}),
        {"rows": 3},
    ),
    "lists of places": (
        "cdmf --layout lists",
        {"data": "1 x y\n2 z\n", "items": PLACES},
        {"rows": 3},
    ),
    "an adjacency list": ("dgc-ldp --layout lists", NEIGHBOURS, {"nodes": 5, "arcs": 15}),
    "one with colons and a lone node": (
        "dgc-ldp --layout lists",
        "#make.py\n# GMT Mon\n1: 2, 3\n2: 3\n4:\n",
        {"nodes": 4, "arcs": 3},
    ),
    "METIS": (
        "dgc-ldp --layout lists",
        "% c\n4 3\n2 3\n1\n1 4\n3\n",
        {"nodes": 4, "friendships": 3},
    ),
    "communities": (
        "dgc-ldp --layout lists",
        {"data": RING, "labels": "1\t2\t3\n4\t5\t6\n"},
        {"arcs": 6, "labels.nodes": 6, "labels.labels": 2},
    ),
    "named communities": (
        "dgc-ldp --layout labels=lists",
        {"data": RING, "labels": "circle0 1 2 3 4\ncircle1 5 6\n"},
        {"labels.nodes": 6, "labels.labels": 2},
    ),
    "an adjacency list with a table of labels": (
        "dgc-ldp --layout lists",
        {"data": NEIGHBOURS, "labels": "1 0\n2 0\n3 1\n"},
        {"labels.nodes": 3, "labels.labels": 2},
    ),
    "a symmetric matrix": ("dgc-ldp --layout matrix", MATRIX, {"nodes": 4, "friendships": 4}),
    "a matrix without labels": (
        "dgc-ldp --layout matrix",
        "0 1 1\n0 0 1\n0 0 0\n",
        {"nodes": 3, "arcs": 3},
    ),
    "a matrix from R": (
        "dgc-ldp --layout matrix",
        '"a" "b" "c"\n"a" 0 1 0\n"b" 1 0 1\n"c" 0 1 0\n',
        {"nodes": 3, "friendships": 2},
    ),
    "a matrix in a DataFrame": (
        "dgc-ldp --layout matrix",
        networkx.to_pandas_adjacency(networkx.cycle_graph([5, 7, 9, 2])),
        {"nodes": 4, "friendships": 4},
    ),
    "a pivot table": (
        "dp-bias --layout matrix",
        "userId,21,22,23\n7,4,,1\n8,,2.5,\n",
        {"rows": 3, "users": 2, "items": 3},
    ),
    "a pivot table from a spreadsheet": (
        "dp-bias --layout matrix",
        (
            "Sum of stars,,,\n,,,\nRow Labels,Up,Jaws,Grand Total\n7,4,1,5\n8,,2,2\nGrand "
            "Total,4,3,7\n"
        ),
        {"rows": 3, "users": 2, "items": 2},
    ),
    "a grid with a named index": (
        "dp-bias --layout matrix",
        pandas.DataFrame([[1, 0], [2, 3]], index=[1, 2], columns=[10, 20]).rename_axis("who"),
        {"rows": 3, "users": 2, "items": 2},
    ),
    "a grid with its users last": (
        "dp-bias --layout matrix",
        "Up,Jaws,user\n4,1,7\n,2,8\n",
        {"rows": 3, "users": 2, "items": 2},
    ),
    "a grid with a bad row": (
        "dp-bias --layout matrix --skip-bad-rows",
        ",a,b\n" + lines(*(f"u{n},4,{n + 1}" for n in range(10)), "v,oops,1"),
        {"rows": 20, "row that cannot be read": 1},
    ),
    "JSON lines below a comment": (
        "dp-cooccurrence",
        "# dump\n" + records({"user": 1, "item": 2}, {"item": 3, "user": 1}),
        {"users": 1, "items": 2},
    ),
    "a grid with an empty row": (
        "dp-bias --layout matrix",
        "4,,1\n,,\n,2,\n,,\n",
        {"rows": 3, "users": 2},
    ),
    "a grid of ticks": (
        "dp-cooccurrence --layout matrix",
        ",tea,jam\nIo,x,\nLu,x,x\n",
        {"rows": 3, "items": 2},
    ),
    "Amazon's reviews": (
        "mirec",
        records(
            *(
                {
                    "reviewerID": "A1",
                    "asin": f"B{n}",
                    "helpful": [0, 1],
                    "overall": 5.0,
                    "unixReviewTime": 1400000000 + n,
                }
                for n in range(2)
            )
        ),
        {"rows": 2, "users": 1},
    ),
    "Yelp's reviews and businesses": (
        "cdmf",
        {
            "data": records(
                *(
                    {"review_id": n, "user_id": "u", "business_id": f"b{n}", "date": "?"}
                    for n in range(2)
                )
            ),
            "items": records(
                *(
                    {
                        "business_id": f"b{n}",
                        "latitude": 36.125,
                        "longitude": -115 + n,
                        "hours": {"Mon": None},
                    }
                    for n in range(3)
                )
            ),
        },
        {"rows": 2, "items.items": 3},
    ),
    "Yelp's friends": (
        "fesog --layout friends=lists",
        {
            "data": RATED,
            "friends": records(
                {"user_id": "1", "friends": "2, 3"}, {"user_id": "2", "friends": "None"}
            ),
        },
        {"friends.rows": 2},
    ),
    "weights on a tree": ("dgc-ldp", "5 1 2\n6 1 1\n7 5 2\n8 6 3\n", {"arcs": 4}),
    "weights and times": ("dgc-ldp", "1 2 1 1300000000\n2 3 1 1300000009\n", {"arcs": 2}),
}


@pytest.mark.parametrize(("command", "tables", "expected"), READ.values(), ids=READ)
def test_read_rightly_with_no_warning(inspect, command, tables, expected):
    found = inspect(command, tables)
    assert figures(found.data).items() >= expected.items()
    assert found.warnings == []
    assert "city" not in found.data.columns
    assert not {"self-loop", "repeated arc"} & found.data.dropped.keys()


WARNED = {
    "counts taken for ratings": (
        "mirec",
        "1\ta\t1\n1\tb\t9\n2\ta\t3\n",
        "column 3 as the rating is a guess",
        "--columns rating=",
    ),
    "a kind taken for a city": (
        "cdmf",
        "1,x,48.1,11.5,Bar\n2,y,48.2,11.6,Gym\n",
        "column 5 as the city is a guess",
        "--columns city=",
    ),
    "neighbours": ("dgc-ldp", NEIGHBOURS, "an adjacency list", "--layout lists"),
    "lists in a cell": (
        "dp-cooccurrence",
        "user,item\n1,21 22\n2,22 23 24\n",
        "several cells in one",
        "--layout lists",
    ),
    "a grid": ("dp-bias", "5,3,0,1\n4,0,0,1\n1,1,2,5\n", "like a grid", "--layout matrix"),
    "a grid of fractions": ("dp-bias", GRID, "like a grid", "--layout table"),
    "captions": (
        "dgc-ldp --columns labels.node=Id",
        {"data": RING, "labels": CAPTIONS},
        "a label of its own",
        "--columns labels.label=side",
    ),
    "features before the label": (
        "dgc-ldp",
        {"data": RING, "labels": "1 0 1 1 a\n2 0 0 1 a\n3 1 1 0 b\n"},
        "3 of its 5 columns",
        "--columns labels.node=1,labels.label=5",
    ),
    "a relation in the middle": (
        "dgc-ldp",
        "g1 pd g2\ng2 pd g3\ng3 pd g1\n",
        "the kind of each edge",
        "--columns source=1,target=3",
    ),
    "times first": (
        "dgc-ldp",
        "1500000000 7 8\n1500000020 8 9\n1500000020 9 7\n",
        "looks like times",
        "--columns source=2,target=3",
    ),
    "ticks of a clock first": (
        "dgc-ldp",
        "20 7 8\n40 8 9\n60 9 7\n60 7 9\n",
        "looks like times",
        "--columns source=2,target=3",
    ),
    "one value": (
        "dp-cooccurrence",
        "user,product,sku\n1,tea,a\n2,tea,b\n3,tea,a\n",
        "every row has the item 'tea'",
        "--columns item=sku",
    ),
    "orders taken for users": (
        "dp-cooccurrence",
        lines(*((900 + 7 * n, 10 + n % 4, n % 3) for n in range(30)), between=","),
        "nearly every row has a new user",
        "--columns user=2,item=3",
    ),
    "items before users": (
        "dp-cooccurrence",
        lines(*((f"B{n % 4}", f"A{n}", 1 + n % 5) for n in range(30)), between=","),
        "nearly every row has a new item",
        "--columns item=1,user=2",
    ),
    "baskets with no user": (
        "dp-cooccurrence",
        "tea,milk,jam\nmilk,jam,tea\njam,tea,rice\nrice,milk,tea\n",
        "a basket of items on each line",
        "--layout table",
    ),
    "times under another name": (
        "mirec",
        "seen_on,item,user\n2023-01-02,a,1\n2023-01-01,b,1\n",
        "'seen_on' looks like times",
        "--columns time=seen_on",
    ),
}


@pytest.mark.parametrize(("command", "tables", "doubt", "flag"), WARNED.values(), ids=WARNED)
def test_a_warning_names_the_flag_that_ends_it(inspect, command, tables, doubt, flag):
    found = inspect(command, tables)
    (warning,) = (text for text in found.warnings if doubt in text)
    assert warning in found.notes
    assert f"Warning: {warning}" in found.lines
    assert re.match(r"--columns [^=]+=|--layout \w+", flag)[0] in warning
    assert not any(doubt in text for text in inspect(f"{command} {flag}", tables).warnings)


@pytest.mark.parametrize(
    ("command", "tables", "doubt"),
    [
        (
            "dp-cooccurrence",
            'user,item,song\na,1,"Run\nb,2,Sun\nc,1,Dub 7"\nd,2,Fog\n',
            "lines 2 to 4: one cell holds",
        ),
        ("dgc-ldp", f"{BANNER} general\n3 4 3\n1 2\n2 4\n3 1\n", "3 by 4 is bipartite"),
        (
            "dgc-ldp",
            "San Jose Los Gatos\nSan Jose El Paso\nEl Paso San Jose\n",
            "names of several words",
        ),
        (
            "dgc-ldp",
            "Source,Target,Type\na,b,Undirected\nb,c,Directed\n",
            "mixes directed and undirected",
        ),
        ("dp-bias --layout matrix", GRID, "the commonest rating, 99"),
        (
            "dp-cooccurrence --layout lists",
            "tea,jam,bun\ntea,bun\njam,tea\ntea,egg\n",
            "many start alike",
        ),
        (
            "dgc-ldp --layout labels=lists",
            {"data": RING, "labels": "1 2 3 4\n4 5 6\n"},
            "1 of its 6 nodes are in several",
        ),
    ],
)
def test_warnings_that_only_another_file_settles(inspect, command, tables, doubt):
    assert any(doubt in text for text in inspect(command, tables).warnings)


@pytest.mark.parametrize("twin", ["io lu", "Io\xa0Lu"])
def test_two_spellings_in_two_columns_are_noted(inspect, twin):
    found = inspect("dgc-ldp", f"source,target\nIo Lu,Mo\nMo,Oz\nOz,{twin}\n")
    assert "line 4: target" in found.notes[0]
    assert "is not spelled as 'Io Lu' is" in found.notes[0]


REFUSED = {
    "a labelled matrix": ("dgc-ldp", MATRIX, "adjacency matrix; give --layout matrix"),
    "one with names": ("dgc-ldp", ",a,b,c\na,0,2,0\nb,2,0,5\nc,0,5,0\n", "adjacency matrix"),
    "one in a DataFrame": (
        "dgc-ldp",
        networkx.to_pandas_adjacency(networkx.path_graph(5)),
        "adjacency matrix",
    ),
    "one with names in a DataFrame": (
        "dgc-ldp",
        networkx.to_pandas_adjacency(networkx.path_graph("abcd")),
        "adjacency matrix",
    ),
    "lists, the longest first": (
        "dp-cooccurrence",
        SHELVES,
        "all their items on each line; give --layout lists",
    ),
    "lists between spaces": (
        "dp-cooccurrence",
        "7 21 22\n8 22\n9 24 21 23\n",
        "like lists; if they are, give --layout lists",
    ),
    "a pivot table": (
        "dp-bias",
        "user,Up,Jaws,Heat,Big\n7,4,,1,\n8,,1,,4\n9,1,4,4,1\n",
        "like a grid.*--layout matrix",
    ),
    "two lines of ends": ("dgc-ldp", "1 1 2 3 4 5\n2 3 3 4 5 1\n", "transpose it"),
    "communities": (
        "dgc-ldp",
        {"data": RING, "labels": "1\t2\t3\n4\t5\t6\n"},
        "one community to a line; give --layout labels=lists",
    ),
    "names with spaces": (
        "dgc-ldp",
        "Los Gatos San Jose {}\nSan Jose El Paso {}\n",
        "line 1: .*separate the nodes with tabs",
    ),
    "GDF": (
        "dgc-ldp",
        "nodedef>name VARCHAR\na\nb\nedgedef>node1 VARCHAR,node2 VARCHAR\na,b\n",
        "a GDF graph",
    ),
    "TGF": ("dgc-ldp", "1 Io\n2 Lu\n3 Mo\n#\n1 3\n3 2\n", "a TGF graph"),
    "Pajek after a comment": (
        "dgc-ldp",
        '% mine\n*Vertices 2\n1 "Io"\n2 "Lu"\n*Arcs\n1 2\n',
        "a Pajek graph",
    ),
    "Python's dicts": (
        "dp-cooccurrence",
        "{'user': 'a', 'item': '1'}\n{'user': 'b', 'item': '2'}\n",
        "this is JSON",
    ),
    "a JSON line that is cut off": (
        "dp-cooccurrence",
        '{"user": 1, "item": 2}\n\n{"user": 1, "it',
        "line 3: is not one whole JSON record",
    ),
    "columns in another order": (
        "cdmf",
        VENUES,
        "lat 'kind1' is not a number. There is no header.*--columns user=POSITION",
    ),
    "no coordinates": ("cdmf", "user,item\n1,x\n", "has no lat and lon.*--items"),
    "a blank row": (
        f"cdmf {GAP_COLUMNS}",
        GAP,
        "line 2: the item is blank. With --skip-bad-rows, 1 row of 3",
    ),
    "an ambiguous date": ("mirec", DATED, "line 2: .*--date-order dmy"),
    "a date in the other order": (
        "mirec --date-order dmy",
        DATED + "2,b,04/23/2023\n",
        "line 5: .*not a date in the order dmy",
    ),
    "postcodes": (
        "mpa-frf --groups 2",
        FOREST,
        "zip 'V6B1A' is not a number.*--columns partner.zip=",
    ),
    "a list without its id": (
        "dp-cooccurrence --layout lists",
        "7,21\n,22,23\n",
        "line 2: the user is blank",
    ),
    "a list or a comment": (
        "dp-cooccurrence --layout lists",
        "7 21\n#8 22 23\n",
        "line 2: .*may be a comment or a row",
    ),
    "lists without ratings": ("dp-bias --layout lists", SHELVES, "the layout lists has no rating"),
    "a matrix that is not square": (
        "dgc-ldp --layout matrix",
        "0 1 1\n1 0 0\n",
        "2 rows and 3 columns",
    ),
    "an unknown layout": ("dgc-ldp --layout grid", RING, "table, lists or matrix"),
    "a layout for no table": ("dgc-ldp --layout lables=lists", RING, "no table 'lables'"),
    "nothing but bad rows": (
        "dp-bias --skip-bad-rows",
        "user,item,rating\n1,2,good\n",
        "line 2: rating 'good'",
    ),
}


@pytest.mark.parametrize(("command", "tables", "cause"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_names_the_layout_or_the_way_out(inspect, command, tables, cause):
    with pytest.raises(InputError, match=cause):
        inspect(command, tables)


def test_a_table_that_only_looks_like_a_matrix_can_be_read(inspect):
    assert inspect("dgc-ldp --layout table", "0 1 1\n1 0 0\n0 1 0\n").data.rows == 2


def test_a_blank_row_is_dropped_and_counted(inspect):
    found = inspect(f"cdmf {GAP_COLUMNS} --skip-bad-rows", GAP)
    assert (found.data.rows, found.data.dropped) == (2, {"row that cannot be read": 1})
    assert "line 2: the item is blank" in found.notes[0]


BAD_ROWS = [
    "9,a",
    "9,a,4,4",
    "9,,4",
    "9,a,good",
    "9,a,1e999",
    '9,"a,4',
    '9,"a"b,"c,4',
    "#N/A,a,4",
    "1.2E+15,a,4",
    "#9,a,4",
    "9,\0,4",
]


@pytest.mark.parametrize("seed", range(20))
def test_skipping_keeps_every_good_row_and_counts_every_other(inspect, seed):
    draw = random.Random(seed)
    good = [f"{user},{item},{draw.randint(1, 5)}" for user in range(5) for item in "abcdef"]
    bad = draw.sample(BAD_ROWS, draw.randint(1, 4))
    mixed = list(good)
    for row in bad:
        mixed.insert(draw.randrange(len(mixed) + 1), row)
    text = lines("user,item,rating", *mixed)
    with pytest.raises(InputError, match=f"--skip-bad-rows, {len(bad)} rows? of {len(mixed)}"):
        inspect("dp-bias", text)
    found = inspect("dp-bias --skip-bad-rows", text).data
    assert (found.rows, found.dropped) == (len(good), {"row that cannot be read": len(bad)})


@pytest.mark.parametrize(("order", "first"), [("dmy", "2023-04-03"), ("mdy", "2023-03-04")])
def test_the_order_of_dates_can_be_given(inspect, order, first):
    shown = inspect(f"mirec --date-order {order}", DATED).lines
    assert f"    2     1     a     {first} 00:00:00 UTC" in shown


@pytest.mark.parametrize("seed", range(10))
def test_any_graph_is_the_same_in_each_layout(inspect, seed):
    graph = networkx.gnp_random_graph(9, 0.3, seed=seed, directed=True)
    graph = networkx.relabel_nodes(graph, lambda n: (n + 1, f"n{n}", "abcdefghi"[n] * 2)[seed % 3])
    matrix = networkx.to_pandas_adjacency(graph)
    saved = [
        ("lists", lines(*networkx.generate_adjlist(graph, " \t,;"[seed % 4]))),
        ("matrix", matrix.to_csv(sep="\t,;"[seed % 3])),
        ("matrix", matrix),
    ]
    for layout, table in saved:
        found = inspect(f"dgc-ldp --layout {layout}", table)
        assert found.data.counts == {"nodes": 9, "arcs": graph.number_of_edges()}
        shown = {tuple(line.split()[1:]) for line in found.lines[3:8]}
        assert shown <= {(str(tail), str(head)) for tail, head in graph.edges}
