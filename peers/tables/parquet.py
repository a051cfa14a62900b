"""Parquet files. Only the columns that are needed are unpacked."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pyarrow
import pyarrow.parquet

from veilmesh.peers.tables import limits
from veilmesh.peers.tables.headers import ColumnSpec
from veilmesh.peers.tables.source import ParseError, RawTable, brief, show
from veilmesh.peers.tables.typed import UnnamedIndex, as_cells, read_typed
from veilmesh.protocols.core.tables import Column

_BATCH_ROWS = 1 << 16
_UNNAMED = "__index_level_0__"


@contextmanager
def _damage_reported() -> Iterator[None]:
    try:
        yield
    except ParseError:
        raise
    except Exception as error:  # pandas' metadata may hold any JSON at all
        cause = f"this Parquet file is cut off, damaged or of an unknown kind ({brief(error)})"
        raise ParseError(None, cause) from None


def read_parquet(data: bytes, spec: ColumnSpec) -> RawTable:
    with _damage_reported():
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data))
        metadata, fields = file.metadata, file.schema_arrow
        groups = [metadata.row_group(at) for at in range(metadata.num_row_groups)]
        rows = sum(group.num_rows for group in groups)
        limits.check_shape(rows, metadata.num_columns)
        limits.check_bytes(sum(group.total_byte_size for group in groups), "the unpacked file")
        # pandas stores its index as columns, or as a range that only its own metadata holds.
        index = (fields.pandas_metadata or {}).get("index_columns", [])
        levels = [level for level in index if isinstance(level, dict)]
        counted = [range(level["start"], level["stop"], level["step"]) for level in levels]
        ranges = {
            str(level["name"]): numbers
            for level, numbers in zip(levels, counted, strict=True)
            if level["name"] not in (None, *fields.names)
        }
        stored = [name for name in fields.names if not name.startswith("__index_level_")]
        names = [*ranges, *sorted(stored, key=lambda name: name not in index)]
        leaves = {metadata.schema.column(at).path: at for at in range(metadata.num_columns)}
        uses = Counter(names)
        coded = pyarrow.parquet.ParquetFile(
            pyarrow.BufferReader(data), metadata=metadata, read_dictionary=list(leaves.values())
        )

    def cells(name: str, column: Column) -> list[str]:
        with _damage_reported():
            if name in ranges:
                found = as_cells(ranges[name][: rows + 1], column)
            elif uses[name] > 1:
                raise ParseError(None, f"two columns are called {show(name)}; rename one")
            elif name not in leaves:
                raise ParseError(None, f"{show(name)} holds lists or records, not one value a row")
            else:
                kind = fields.field(name).type
                bits = kind.bit_width if pyarrow.types.is_floating(kind) else 64
                chunks = [group.column(leaves[name]) for group in groups]
                found = as_cells(_values(file, coded, leaves[name], chunks), column, bits)
            if len(found) != rows:
                raise ValueError(f"{name} has {len(found):,} of {rows:,} rows")
        return found

    unnamed = None
    if index == [_UNNAMED] and _UNNAMED in leaves:
        is_text = metadata.schema.column(leaves[_UNNAMED]).physical_type == "BYTE_ARRAY"
        unnamed = UnnamedIndex(partial(cells, _UNNAMED), is_text)
    elif counted and not ranges:
        unnamed = UnnamedIndex(partial(as_cells, counted[0][: rows + 1]), is_text=False)
    named = len(ranges) + sum(name in index for name in stored)
    return read_typed(
        names, rows, lambda at, column: cells(names[at], column), spec, unnamed, named
    )


def _values(file: Any, coded: Any, leaf: int, chunks: list[Any]) -> Iterator[object]:
    """A few bytes can repeat one long value for every row, so none is copied before it is sized.

    `coded` is `file`, opened to give text as a dictionary and indices.
    """
    stored = file.schema.column(leaf)
    shares_prefixes = any("DELTA_BYTE_ARRAY" in chunk.encodings for chunk in chunks)
    longest = max(stored.length, 1)
    if shares_prefixes:
        longest = max(longest, *(chunk.total_uncompressed_size for chunk in chunks))
    reader = file if shares_prefixes else coded  # pyarrow cannot make a dictionary of these
    batch_rows = max(1, min(_BATCH_ROWS, limits.MAX_BYTES // longest))
    limits.check_shape(sum(chunk.num_values for chunk in chunks), 1)
    for batch in reader.iter_batches(batch_rows, columns=[stored.path], use_threads=False):
        array = batch.column(0)
        if pyarrow.types.is_dictionary(array.type):
            used = array.indices.drop_null().unique()
            words = dict(zip(used.to_pylist(), _plain(array.dictionary.take(used)), strict=True))
            yield from map(words.get, array.indices.to_pylist())
        else:
            yield from _plain(array)


def _plain(array: Any) -> list[object]:
    kind = array.type
    if pyarrow.types.is_timestamp(kind):  # stored as UTC, whatever zone it is shown in
        array = array.cast(pyarrow.timestamp(kind.unit)).cast(pyarrow.string())
    elif pyarrow.types.is_float32(kind):  # 4.1 is 4.1, not 4.099999904632568
        array = array.cast(pyarrow.string()).cast(pyarrow.float64())
    elif pyarrow.types.is_binary(kind) or pyarrow.types.is_large_binary(kind):
        array = array.cast(pyarrow.large_string())  # as older writers store text
    values: list[object] = array.to_pylist()
    return values
