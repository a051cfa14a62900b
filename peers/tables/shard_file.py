"""Shards: the tables that veilmesh writes for its hosts, typed so that nothing is parsed twice.

A file is `SHARD_MAGIC`, one byte for the format's version, the CRC-32 of the rest, and a msgpack
map from each column's name to its values.
"""

import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from veilmesh.peers.tables.headers import ColumnSpec, by_header
from veilmesh.peers.tables.source import ParseError, RawTable, ReadOptions
from veilmesh.protocols.core.tables import Column, Schema, Table
from veilmesh.protocols.runtime.folder import write_private

SHARD_SUFFIX = ".shard"
SHARD_MAGIC = b"\x89veilmesh shard\n"
_OPENING = SHARD_MAGIC + b"\x01"


def write_shard(path: Path, table: Table, schema: Schema) -> None:
    types = {column.name: _type_of(column) for column in schema.columns}
    columns = {
        name: _as(types.get(name, str), values)
        for name, values in table.columns.items()
        if name in types or schema.attributes
    }
    body = msgspec.msgpack.encode(columns)
    write_private(path, _OPENING + zlib.crc32(body).to_bytes(4) + body)


def _as(kind: type, values: Sequence[Any]) -> Sequence[Any]:
    if isinstance(values, list) and set(map(type, values)) == {kind}:
        return values
    return [value if value is None else kind(value) for value in values]


def read_shard(data: bytes, spec: ColumnSpec) -> RawTable:
    start = len(_OPENING) + 4
    damaged = ParseError(None, "this shard is empty, cut off or damaged; deal the data again")
    if len(data) <= start or not data.startswith(SHARD_MAGIC):
        raise damaged
    if not data.startswith(_OPENING):
        cause = f"this shard is in format {data[len(SHARD_MAGIC)]}, which needs a newer veilmesh"
        raise ParseError(None, cause)
    if zlib.crc32(data[start:]).to_bytes(4) != data[start - 4 : start]:
        raise damaged
    try:
        columns = msgspec.msgpack.decode(data[start:], type=dict[str, list[str | float | None]])
        (rows,) = set(map(len, columns.values()))
    except (msgspec.DecodeError, ValueError):
        raise damaged from None
    names = list(columns)

    def parsed(at: int, column: Column) -> list[Any]:
        values = columns[names[at]]
        if column.required and None in values:
            raise ParseError(values.index(None) + 1, f"the {column.name} is blank")
        if not set(map(type, values)) <= {_type_of(column), type(None)}:
            raise ParseError(None, f"{names[at]} was not dealt as a column of {column.kind}s")
        shared: dict[object, object] = {}  # equal ids become one object
        return list(map(shared.setdefault, values, values)) if column.kind == "id" else values

    positions, _ = by_header(names, None, ColumnSpec(spec.schema, ReadOptions()))
    return RawTable(names=names, positions=positions, parsed=parsed, lines=range(1, rows + 1))


def _type_of(column: Column) -> type:
    return float if column.kind in ("number", "time") else str
