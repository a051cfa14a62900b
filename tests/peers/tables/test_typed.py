"""DataFrames, and the same frames saved as Parquet, give the clean file's result."""

import gzip
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from veilmesh.peers.tables import Source, limits, read_table
from veilmesh.peers.tables.source import ReadOptions
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.schemas import EDGES, LABELS, PARTNER, RATINGS, SEQUENCES
from veilmesh.protocols.core.tables import Schema, Table

Read = Callable[[Any, Schema], Table]

CLEAN = {"user": ["7", "8"], "item": ["007", "b"], "time": [86400, None], "rating": [4.1, 1.234]}
FRAME = pd.DataFrame(CLEAN | {"user": [7, 8]})
DAYS = pd.to_datetime(["1970-01-02", None])
SAME = {
    "integers": FRAME,
    "ids as floats": FRAME.astype({"user": float}),
    "nullable": FRAME.convert_dtypes(),
    "arrow": FRAME.convert_dtypes(dtype_backend="pyarrow"),
    "single precision": FRAME.astype({"user": "float32", "rating": "float32"}),
    "categories": FRAME.astype("category"),
    "objects": FRAME.astype(object).assign(
        user=pd.Series([np.int64(7), np.int64(8)], dtype=object)
    ),
    "datetimes": FRAME.assign(time=DAYS),
    "zoned": FRAME.assign(time=DAYS.tz_localize("UTC").tz_convert("Asia/Tokyo").as_unit("ns")),
    "dates": FRAME.assign(time=[DAYS[0].date(), None]),
    "index": FRAME.set_index("user"),
    "index as a range": FRAME.drop(columns="user").set_axis(pd.RangeIndex(7, 9, name="userId")),
    "two levels": FRAME.set_index(["item", "user"]),
    "index kept as a column": FRAME.set_index("user", drop=False),
    "filtered": FRAME.set_axis([30, 10]),
    "other columns": FRAME.assign(tags=[[1], [2, 3]]),
    "no names": pd.DataFrame({0: [7, 8], 1: ["007", "b"], 2: [4.1, 1.234], 3: DAYS}),
}


def in_memory(frame: Any, schema: Schema, **given: str) -> Table:
    return read_table(Source(frame, "it", ReadOptions(given)), schema)


@pytest.fixture(params=["frame", "parquet"])
def read(request: pytest.FixtureRequest, tmp_path: Path) -> Read:
    def saved(frame: Any, schema: Schema) -> Table:
        frame.to_parquet(tmp_path / "t")
        return read_table(tmp_path / "t", schema)

    return in_memory if request.param == "frame" else saved


@pytest.mark.parametrize("frame", SAME.values(), ids=SAME)
def test_the_same_table_however_it_is_typed(read: Read, frame: Any) -> None:
    before = frame.copy(deep=True)
    table = read(frame, SEQUENCES)
    guesses = 2 if list(frame.columns) == [0, 1, 2, 3] else 0  # the time and the rating
    assert (table.columns, len(table.notes)) == (CLEAN, guesses)
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"user": [1, np.nan]}, "row 2: the user is blank"),
        ({"rating": [1, np.nan]}, "row 2: the rating is blank"),
        ({"rating": [1, np.inf]}, "row 2: rating 'inf' is not a number"),
        ({"rating": ["1", "five"]}, "row 2: rating 'five' is not a number"),
        ({"user": [1, 2.0**53]}, "row 2: the user 9007199254740992 is a float too large"),
        ({"user": np.array([1, 2**24], "float32")}, "row 2: the user 16777216 is a float too"),
        ({"user": [[1], [2]]}, "list"),
        ({"user": pd.to_timedelta([1, 2], unit="s")}, "row 1: the user is of type .imedelta"),
    ],
)
def test_bad_values(read: Read, columns: dict[str, Any], cause: str) -> None:
    with pytest.raises(InputError, match=cause):
        read(FRAME.assign(**columns), RATINGS)


def test_large_ids_and_attributes_stay_exact(read: Read) -> None:
    frame = pd.DataFrame({"user": [2**62 + 1, 2], "age": [30, np.nan], "new": [True, False]})
    assert read(frame, PARTNER).columns == {
        "user": [str(2**62 + 1), "2"],
        "age": ["30", None],
        "new": ["True", "False"],
    }


def test_an_unnamed_index_is_an_id_only_if_it_is_text(read: Read) -> None:
    table = read(pd.DataFrame({"age": [30, 40]}, index=["ann", "bo"]), PARTNER)
    assert table.columns == {"user": ["ann", "bo"], "age": ["30", "40"]}
    assert "took the index as user" in table.notes[0]
    for schema in (PARTNER, LABELS):
        with pytest.raises(InputError, match="if the index holds it"):
            read(pd.DataFrame({"age": [30, 40]}, index=[5, 9]), schema)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (pd.DataFrame({"0": [1], "5": [2]}), "look like a row.*header=None"),
        (pd.DataFrame({"source;target": ["1;2"]}), "the right separator"),
        (pd.DataFrame([[1, 2]], columns=pd.MultiIndex.from_tuples(["ab", "ac"])), "levels"),
        (pd.DataFrame({"source": [], "target": []}), "has no rows"),
        (pd.DataFrame(), "no column for source or target"),
        (pd.DataFrame({"source": ["\ud800"], "target": ["a"]}, dtype=object), "not valid text"),
        (pd.Series([1]), "not pandas.Series; .reset_index"),
        ([(1, 2)], "a path, a pandas DataFrame or a networkx graph, not list"),
    ],
)
def test_what_is_no_table_of_edges(given: object, cause: str) -> None:
    with pytest.raises(InputError, match=cause):
        in_memory(given, EDGES)


def test_a_number_that_is_a_label_and_a_position_is_not_guessed() -> None:
    with pytest.raises(InputError, match="a label or a position"):
        in_memory(pd.DataFrame([[1, 2, 3]]), EDGES, source="1", target="2")


def test_damaged_parquet(tmp_path: Path) -> None:
    whole, path = FRAME.to_parquet(), tmp_path / "t"
    path.write_bytes(gzip.compress(whole))
    assert read_table(path, SEQUENCES).columns == CLEAN
    for damaged in (whole[:-20], whole[:5] + bytes(100) + whole[105:]):
        path.write_bytes(damaged)
        with pytest.raises(InputError, match="Parquet file is cut off, damaged"):
            read_table(path, SEQUENCES)


@pytest.mark.parametrize(
    "encoding",
    [
        {},
        {"use_dictionary": False},
        {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"},
    ],
)
def test_a_small_parquet_file_that_repeats_a_long_value(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, encoding: dict[str, Any]
) -> None:
    path, ids = tmp_path / "t", ["x" * 10_000] * 200
    pq.write_table(pa.table({"source": ids, "target": ids}), path, compression="zstd", **encoding)
    assert len(read_table(path, EDGES)) == 200
    monkeypatch.setattr(limits, "MAX_BYTES", 1 << 20)
    with pytest.raises(InputError, match=r"(unpacked file|source column) is larger than the limit"):
        read_table(path, EDGES)


def test_the_limit_on_rows(read: Read, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(limits, "MAX_ROWS", 1)
    with pytest.raises(InputError, match="has 2 rows, more than the limit of 1"):
        read(FRAME, RATINGS)
