"""Bad or ambiguous files are refused, naming the line and the cause."""

import bz2
import contextlib
import gzip
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.peers.tables.samples import read
from veilmesh.peers.tables import limits, read_table
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.schemas import (
    CHECKINS,
    EDGES,
    FEEDBACK,
    LABELS,
    PARTNER,
    RATINGS,
    SCHEMAS,
    SEQUENCES,
)
from veilmesh.protocols.core.tables import Schema


@pytest.mark.parametrize(
    ("content", "schema", "line", "cause"),
    [
        ("user,item,rating\n1,2,3\n1,3", RATINGS, 3, "cut off"),
        ("user,item,lat,lon,city\nu,p,1,2,sf\nu,q,1,2", CHECKINS, 3, "cut off"),
        ("1 2\n3 4\n5", EDGES, 3, "cut off"),
        ('source,target\na,b\n"c,d\ne,f\n', EDGES, 3, "never closed"),
        ('source,target\n"a,b\n"c",d\n', EDGES, 2, "closing quote"),
        ("user,item,rating\n\n1,2,five\n", RATINGS, 3, "rating 'five' is not a number"),
        ("1,2,five\n1,3,4\n", RATINGS, 1, "'five' is not a number"),
        ("ann,Up,five\nann,Heat,4\n", RATINGS, 1, "'five' is not a number"),
        ('user,item,rating\n"a\nb",2,3\n1,2,nan\n', RATINGS, 4, "not a number"),
        ("1,2,1e999\n", RATINGS, 1, "too large"),
        ("user,item,lat,lon\nu,p,137,2\n", CHECKINS, 2, "lat '137' is outside -90 to 90"),
        ("source,target\na,\n", EDGES, 2, "the target is blank"),
        ("user,item,rating\n1,2,4,5\n", RATINGS, 2, "has 4 cells, but line 1 has 3"),
        ("a b\nb c\nNew York c\n", EDGES, 3, "has 3 cells"),
        ("1\n2\n", EDGES, 1, "2 are needed"),
        ("person,knows,since\n1,2,3\n", EDGES, 1, "no column for source or target"),
        ("user,item,timestamp\n1,2,3\n", RATINGS, 1, "no column for rating"),
        ("user,item,a,b\nu,p,1,2\n", CHECKINS, 1, "no column for lat or lon"),
        ("user,movie,book,rating\n1,2,3,4\n", RATINGS, 1, "could each be the item"),
        ("wer,wen\nann,bo\nbo,cy\n", EDGES, 1, "may be a header or a row"),
        ("up down\nin out\nfrom to\nto up\n", EDGES, 1, "may be a row or a title"),
        ("a b\n#x b\n", EDGES, 2, "may be a comment or a row"),
        ("#x b\na b\n", EDGES, 1, "may be a comment or a row"),
        ("a;b,c\nd;e,f\n", EDGES, 1, "may be separated by ';' or by ','"),
        ("0 2010-10-19T23:55:27Z 30.2 -97.7 22847\n", CHECKINS, 1, "column 2 holds times"),
        ("1,2,978300760\n", RATINGS, 1, "column 3 holds times"),
        ("user;item;views\n1;2;1.200\n", FEEDBACK, 2, "'1.200' is ambiguous"),
        ("user,item,views\n-,-,-\n1,2,3\n", FEEDBACK, 2, "row of units"),
        ("user,item,time\n1,2,01/02/2024\n", SEQUENCES, 2, "the day or the month first"),
        ("user,item,time\n1,2,41698\n", SEQUENCES, 2, "days or seconds"),
        ("user,item,time\n1,2,2024-02-30\n", SEQUENCES, 2, "is not a date"),
        ("user,item,time\n1,2,May 2024\n", SEQUENCES, 2, "is not a date"),
        ("user,item,time\n1,2,May 4 15:05\n", SEQUENCES, 2, "is not a date"),
        ("user,item,time\n1,2,4 May 2024 15:05 EST\n", SEQUENCES, 2, "is not a date"),
        ("user,item,time\n1,2,13/01/2024\n1,2,01/13/2024\n", SEQUENCES, 3, "has the month first"),
        ("1 a\n2 a\n1 b\n", LABELS, 3, "also on line 1, with another label"),
        ("user,age\na,1\na,2\n", PARTNER, 3, "also on line 2, with another age"),
        ("user,age,age\na,1,2\n", PARTNER, 1, "two columns are called 'age'"),
        ("1,0.5\n2,0.7\n", PARTNER, 1, "needs a header"),
        ("source,target\n1,2\n1.23E+15,2\n", EDGES, 3, "rounded by a spreadsheet"),
        ("source,target\n1,#N/A\n", EDGES, 2, "a spreadsheet's error"),
        ("source,target\n#REF!,1\n", EDGES, 2, "a spreadsheet's error"),
        (" from to\n4 5 6\n9 6 7\n", EDGES, 1, "one more cell than this header"),
        (b"PK\x03\x04\x14\x00[Content_Types].xml", EDGES, 1, "Excel workbook"),
        (bz2.compress(b"1 2"), EDGES, 1, "bzip2 archive; unpack it"),
        ('[\n  {\n    "source": 1'.encode("utf-16"), EDGES, 1, "this is JSON; export"),
        ('<?xml version="1.0"?>\n<gexf>', EDGES, 1, "GEXF graph; export it as GraphML"),
        ("<!DOCTYPE html>\n<p>a b", EDGES, 1, "a web page"),
        (b"PK\x03\x04\x14\x00", EDGES, 1, "workbook"),
        ("a,b\n".encode("utf-16-le"), EDGES, 1, "zero byte"),
    ],
)
def test_message_names_line_and_cause(
    tmp_path: Path, content: str | bytes, schema: Schema, line: int, cause: str
) -> None:
    with pytest.raises(InputError) as caught:
        read(tmp_path, content, schema)
    assert str(caught.value).startswith(f"{tmp_path / 'data.csv'}, line {line}: ")
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "has no rows"),
        ("0 1 1\n1 0 0\n1 0 0\n", "an adjacency matrix"),
        ("(0, 0) (0, 1) {}\n", "nodes are tuples"),
        ("%%MatrixMarket matrix coordinate real general\n3 3 5\n2 1 4\n", "may be cut off"),
        ("# nothing\n\n", "has no rows"),
        ("source,target\n", "has no rows"),
        (gzip.compress(b"1 2\n" * 100, mtime=0)[:-9], "cut off or damaged"),
        (b"\x81\x8d,\x90\n", "not text in a known encoding"),
    ],
)
def test_files_without_a_table(tmp_path: Path, content: str | bytes, cause: str) -> None:
    with pytest.raises(InputError, match=rf"data\.csv: .*{cause}"):
        read(tmp_path, content, EDGES)


def test_paths_that_cannot_be_read(tmp_path: Path) -> None:
    (tmp_path / "loop").symlink_to("loop")
    for name, cause in (("absent", "no such file"), ("", "a folder"), ("loop", "cannot be read")):
        with pytest.raises(InputError, match=cause):
            read_table(tmp_path / name, EDGES)


def test_size_limit_holds_before_and_after_decompression(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    fits = b"1 2\n" * 250
    assert len(read(tmp_path, gzip.compress(fits), EDGES)) == 250
    with pytest.raises(InputError, match="the file is larger than the limit"):
        read(tmp_path, fits + b"\n", EDGES)
    with pytest.raises(InputError, match="the decompressed file is larger than the limit"):
        read(tmp_path, gzip.compress(fits + b"\n"), EDGES)


@pytest.mark.parametrize(("limit", "most"), [("ROWS", 4), ("COLUMNS", 3), ("CELLS", 12)])
def test_limits_on_shape_count_the_cells_that_short_rows_leave_out(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, limit: str, most: int
) -> None:
    content = "source,target,weight\n" + "1,2\n" * 3
    monkeypatch.setattr(limits, f"MAX_{limit}", most)
    assert len(read(tmp_path, content, EDGES)) == 3
    monkeypatch.setattr(limits, f"MAX_{limit}", most - 1)
    with pytest.raises(InputError, match=f"has {most} {limit.lower()}, more than the limit"):
        read(tmp_path, content, EDGES)


def test_line_limit(tmp_path: Path) -> None:
    longest = "a," + "b" * (limits.MAX_LINE_BYTES - 2)
    assert len(read(tmp_path, f"source,target\n{longest}\n", EDGES)) == 1
    with pytest.raises(InputError, match="line 2: longer than the limit"):
        read(tmp_path, f"source,target\n{longest}b\n", EDGES)


FRAGMENTS = [
    *'\n\n\n\r,,,;\t  "#%-.@\0\x0c\xa0é²٣', "::", "1", "22", "1,234", "a", "user", "item", "time",
    "rating", "from", "to", "lat", "lon", "1/2/24", "9:99", "may", "sep=;", "user,item,time\n",
]  # fmt: skip


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(parts=st.lists(st.sampled_from(FRAGMENTS), max_size=25), schema=st.sampled_from(SCHEMAS))
def test_any_text_gives_a_table_or_an_input_error(
    tmp_path_factory: pytest.TempPathFactory, parts: list[str], schema: Schema
) -> None:
    with contextlib.suppress(InputError):
        table = read(tmp_path_factory.getbasetemp(), "".join(parts), schema)
        for column in schema.columns:
            if column.required:
                assert len(table.columns[column.name]) == len(table)
                assert None not in table.columns[column.name]
