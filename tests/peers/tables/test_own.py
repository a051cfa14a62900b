"""One user's table, with no column that names them."""

from collections import namedtuple
from contextlib import suppress

import pandas
import pytest

from veilmesh.peers.tables import ReadOptions, Source, read_own, read_table, snapshot
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.schemas import CHECKINS, EDGES, FEEDBACK, RATINGS, SEQUENCES, UNORDERED


@pytest.fixture
def read(tmp_path):
    def read(content, schema, user="me", known=(), **options):
        if isinstance(content, str):
            (tmp_path / "mine.csv").write_text(content)
            content = tmp_path / "mine.csv"
        source = Source(snapshot(content), "mine.csv", ReadOptions(has_catalogue=True, **options))
        read.source = source
        return read_own(source, schema, (schema.columns[0].name,), user, known)

    return read


RATED = {"item": ["a", "b", "c"], "rating": [4, 5, 4]}
LISTED = {"item": ["a", "b", "c"]}


@pytest.mark.parametrize(
    ("schema", "content", "expected"),
    [
        (RATINGS, "item,rating\na,4\nb,5\nc,4\n", RATED),
        (RATINGS, "Stars;Movie ID\n4;a\n5;b\n4;c\n", RATED),
        (RATINGS, "a,4\nb,5\nc,4\n", RATED),
        (RATINGS, "a 4 881250949\nb 5 881250950\nc 4 881250951\n", RATED),
        (RATINGS, "title,rating\na,4\nb,5\nc,4\n", RATED),
        (RATINGS, "item,title,rating\na,A,4\nb,B,5\nc,C,4\n", RATED),
        (RATINGS, "item,rating\na,1\na,4\nb,5\nc,4\n", RATED),
        (RATINGS, '{"item": "a", "rating": 4}\n', {"item": ["a"], "rating": [4]}),
        (RATINGS, "me,4\n7,3\n", {"item": ["me", "7"], "rating": [4, 3]}),
        (RATINGS, "item,rating\n", {"item": [], "rating": []}),
        (FEEDBACK, "a,4\nb,5\nc,4\n", RATED),
        (FEEDBACK, "me,4\n7,3\n", {"item": ["me", "7"], "rating": [4, 3]}),
        (FEEDBACK, "item,views\na,2\n", {"item": ["a"], "views": [2]}),
        (UNORDERED, "item\na\nb\nc\n", LISTED),
        (UNORDERED, "Items\na\nb\nc\n", LISTED),
        (UNORDERED, "a\nb\nc\n", LISTED),
        (UNORDERED, "alien\nbrazil\n", {"item": ["alien", "brazil"]}),
        (UNORDERED, "item\nThe Matrix\nToy Story\n", {"item": ["The Matrix", "Toy Story"]}),
        (UNORDERED, "Alien\nToy Story\nUp\n", {"item": ["Alien", "Toy Story", "Up"]}),
        (UNORDERED, ["The Matrix", "Toy Story"], {"item": ["The Matrix", "Toy Story"]}),
        (EDGES, "ann,\nbob,\ncy,\n", {"target": ["ann", "bob", "cy"]}),
        (UNORDERED, "007\n", {"item": ["007"]}),
        (UNORDERED, "a,4\nb,5\nc,4\n", LISTED),
        (SEQUENCES, "a,2024-01-01\n", {"item": ["a"], "time": [1704067200]}),
        (SEQUENCES, "a,4.5\n", {"item": ["a"], "rating": [4.5]}),
        (SEQUENCES, "a,1704067200\n", {"item": ["a"], "time": [1704067200]}),
        (CHECKINS, "place\na\nb\nc\n", LISTED),
        (CHECKINS, "a\na\n", {"item": ["a", "a"]}),
        (CHECKINS, "a,1.5,2.5\n", {"item": ["a"], "lat": [1.5], "lon": [2.5]}),
        (EDGES, "friend\nann\nbob\n", {"target": ["ann", "bob"]}),
        (EDGES, "ann\nbob\n", {"target": ["ann", "bob"]}),
        (EDGES, "friends\n3\n4\n", {"target": ["3", "4"]}),
        (UNORDERED, ["a", "b", "c"], LISTED),
        (UNORDERED, [1, 20], {"item": ["1", "20"]}),
        (RATINGS, RATED, RATED),
        (RATINGS, pandas.DataFrame(RATED), RATED),
        (RATINGS, {"a": 4, "b": 5, "c": 4}, RATED),
        (RATINGS, [("a", 4), ("b", 5), ("c", 4)], RATED),
        (RATINGS, [namedtuple("Row", "rating item")(4, "a")], {"item": ["a"], "rating": [4]}),
        (RATINGS, [{"item": "a", "rating": 4}], {"item": ["a"], "rating": [4]}),
        (RATINGS, [], {"item": [], "rating": []}),
    ],
)
def test_rows_with_no_user_column_are_the_users_own(read, schema, content, expected):
    table = read(content, schema)
    assert table.columns == {schema.columns[0].name: ["me"] * len(table), **expected}


@pytest.mark.parametrize(
    ("schema", "content"),
    [
        (RATINGS, "user,item,rating\nann,a,4\nbob,b,5\n"),
        (RATINGS, "who,item,rating\nann,a,4\nbob,b,5\n"),
        (RATINGS, "who,title,rating\nann,a,4\nbob,b,5\n"),
        (RATINGS, "1,3,4\n2,3,5\n3,4,1\n"),
        (RATINGS, pandas.DataFrame(RATED, index=["ann", "bob", "cy"])),
        (FEEDBACK, "me,4\n"),
        (FEEDBACK, "ann,a\nbob,b\n"),
        (UNORDERED, "1,10\n2,20\n3,30\n"),
        (UNORDERED, "1,1\n1,2\n2,1\n2,2\n"),
        (UNORDERED, "me,4\nb,5\nc,4\n"),
        (UNORDERED, "name,item\nann,a\n"),
        (SEQUENCES, "1,3,881250949\n1,4,881250950\n"),
        (CHECKINS, "1,2\n3,2\n4,2\n"),
        (EDGES, "1 2\n3 2\n4 2\n"),
        (EDGES, "ann bob\nbob cy\nann cy\n"),
        (UNORDERED, "u1 i1\nu2 i2\n"),
        (EDGES, "ann,bob\nbob,cy\n"),
        (EDGES, "source,target\n"),
    ],
)
def test_a_table_that_may_have_users_is_read_as_it_always_was(read, schema, content):
    table = read(content, schema)
    assert table.columns == read_table(read.source, schema, allow_empty=True).columns


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("user,item,rating\nann,a,good\n", "line 2: rating 'good'"),
        ("1,3,4\n1,4,5\n2,3,good\n", "line 3: rating 'good'"),
        ("1,3\n1,4\n2,3\n2,5\n", "rating is blank|too few columns|user,item,rating"),
        ("1,30,881250949\n2,40,881250950\n", "holds times.*--columns user="),
        ("who,item,rating,mood\nann,a,4,x\n", "no column for user.*--columns user="),
        ("item,rating\na,4\nb,good\n", "line 3: rating 'good'"),
        ("a\nb\n", "2 are needed"),
    ],
)
def test_a_bad_table_is_not_rescued_by_reading_it_another_way(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content, RATINGS)


@pytest.mark.parametrize("content", ["u1 u2\nu2 u3\nu4\n", "1 2 3\n2\n3\n"])
def test_ragged_lines_are_not_taken_for_a_list_of_friends(read, content):
    with pytest.raises(InputError, match="--columns source="):
        read(content, EDGES)


@pytest.mark.parametrize("user", ["me", "7"])
@pytest.mark.parametrize(
    ("schema", "content"),
    [
        # As Gowalla and Brightkite are published.
        (CHECKINS, "7\t2010-10-19T23:55:27Z\t30.2\t-97.7\t22847\n8\t2010-10-18\t30.3\t-97.8\t42\n"),
        (CHECKINS, "7,30.25,-97.75,51\n8,30.5,-97.5,52\n"),
        (SEQUENCES, "7,2024-01-01,a\n8,2024-01-02,b\n"),
        (SEQUENCES, "7,1704067200,51\n8,1704067300,52\n"),
        (SEQUENCES, "a,2024-01-01,ann\nb,2024-01-02,bob\n"),
        (RATINGS, "a,4.5,ann\nb,3,bob\n"),
        (RATINGS, "7,4.5,51\n8,3,52\n"),
        (UNORDERED, "7,,a\n8,,b\n"),
        (UNORDERED, "7,1.1\n7,1.2\n8,1.1\n8,2.1\n"),
    ],
)
def test_other_users_rows_are_not_ones_own_whatever_the_order_of_columns(
    read, schema, content, user
):
    with suppress(InputError):
        assert schema.columns[0].name in read(content, schema, user).taken


@pytest.mark.parametrize("last", ["Total,13", "Average,4.33", "Mean,4.3"])
@pytest.mark.parametrize("header", ["item,rating\n", ""])
def test_a_last_line_that_sums_up_the_ratings_is_no_item(read, header, last):
    table = read(f"{header}a,4\nb,5\nc,4\n{last}\n", RATINGS)
    assert table.columns == {"user": ["me"] * 3, **RATED}
    assert table.dropped == {"row of totals": 1}


def test_an_item_may_be_called_total(read):
    table = read("item,rating\na,4\nb,5\nTotal,2\n", RATINGS)
    assert table.columns["item"] == ["a", "b", "Total"]
    assert "not as a total" in table.warnings[0]


def test_a_header_between_spaces_still_names_the_user(read):
    with pytest.raises(InputError):
        read("user item rating\n1 280\n", SEQUENCES)


def test_a_list_of_names_with_spaces_is_settled_by_the_catalogue_or_the_owner(read):
    for settled in ({"known": {"The Matrix"}}, {"given": {"user": ""}}):
        table = read("The Matrix\nToy Story 2\n", UNORDERED, **settled)
        assert table.columns["item"] == ["The Matrix", "Toy Story 2"]


def test_a_doubt_is_told_and_can_be_settled(read):
    doubtful = "a,3\nb,5\n"
    assert "--columns user=" in read(doubtful, UNORDERED).warnings[-1]
    assert read(doubtful, UNORDERED, given={"user": ""}).columns["item"] == ["a", "b"]
    assert read(doubtful, UNORDERED, known={"a"}).columns["item"] == ["a", "b"]
    assert read(doubtful, UNORDERED, known={"3"}).columns["item"] == ["3", "5"]
    assert read("a,4\nb,5\nc,4\n", UNORDERED, given={"user": "1"}).columns["user"] == [*"abc"]


@pytest.mark.parametrize(
    "rows",
    [7, b"a", [("a", 4), ("b",)], ["a", ("b", 4)], {"item": ["a"], "rating": []}, {"item": "a"}],
)
def test_values_that_are_no_table_are_refused(rows):
    with pytest.raises(InputError, match="must"):
        snapshot(rows)
