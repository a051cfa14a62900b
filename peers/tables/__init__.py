"""The one table reader, and the writer of shards. Hosts import it, so it needs no NumPy.

`opening` picks the format's module, which gives a `RawTable` of cells as text, and `layouts` turns
lists or a matrix into one. `reader` then places the schema's columns with `headers`, parses those
that are needed with `cells`, and has `plausibility` say whether the table may have been misread.
"""

from veilmesh.peers.tables.memory import snapshot
from veilmesh.peers.tables.own import read_own
from veilmesh.peers.tables.reader import read_table
from veilmesh.peers.tables.shard_file import SHARD_SUFFIX, write_shard
from veilmesh.peers.tables.source import Readable, ReadOptions, Source
from veilmesh.peers.tables.summary import count_ids, describe, first_rows, remarks

__all__ = [
    "SHARD_SUFFIX",
    "ReadOptions",
    "Readable",
    "Source",
    "count_ids",
    "describe",
    "first_rows",
    "read_own",
    "read_table",
    "remarks",
    "snapshot",
    "write_shard",
]
